//! Guessing why a recorded server did something that names no request, such as writing a log line.

/// The reason for an action of the server. A number is a position in the script's entries.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum ActionCause {
    /// The server started.
    #[default]
    Start,
    /// The client sent this message.
    Message(usize),
    /// The client cancelled this request.
    Cancel(usize),
    /// Stdin closed while this request was in flight.
    EofDuring(usize),
    /// Stdin closed.
    Eof,
}

/// What the server is doing for one connection, at the event that the builder has reached.
#[derive(Default)]
pub(super) struct ServerWorkload {
    /// The requests that have no response yet, oldest first.
    requests: Vec<OpenRecordedRequest>,
    /// The last thing that the client did.
    pub(super) last_cause: ActionCause,
}

/// A request that the server has received and has not answered so far.
pub(super) struct OpenRecordedRequest {
    /// The position of its entry in the script.
    pub(super) entry: usize,
    pub(super) is_handshake: bool,
    pub(super) is_listen: bool,
    pub(super) is_cancelled: bool,
    /// Whether a response comes later in the recording.
    pub(super) will_be_answered: bool,
}

impl ServerWorkload {
    /// Adds a request as the newest. If it was sent before, the older copy is removed.
    pub(super) fn insert(&mut self, request: OpenRecordedRequest) {
        self.remove(request.entry);
        self.requests.push(request);
    }

    pub(super) fn get(&self, entry: usize) -> Option<&OpenRecordedRequest> {
        self.requests.iter().find(|request| request.entry == entry)
    }

    pub(super) fn remove(&mut self, entry: usize) {
        self.requests.retain(|request| request.entry != entry);
    }

    pub(super) fn is_cancelled(&self, entry: usize) -> bool {
        self.get(entry).is_some_and(|request| request.is_cancelled)
    }

    /// Returns false, and changes nothing, if the request was already answered or cancelled.
    pub(super) fn cancel(&mut self, entry: usize) -> bool {
        for request in &mut self.requests {
            if request.entry == entry && !request.is_cancelled {
                request.is_cancelled = true;
                self.last_cause = ActionCause::Cancel(entry);
                return true;
            }
        }
        false
    }

    /// The request that the server is working on, or else the last thing that the client did.
    pub(super) fn likely_cause(&self, is_input_closed: bool) -> ActionCause {
        // Until it has answered a handshake, the server has not read the requests after it.
        if let Some(first) = self.requests.first()
            && first.is_handshake
            && first.will_be_answered
        {
            return ActionCause::Message(first.entry);
        }
        let is_worked_on = |request: &&OpenRecordedRequest| {
            let was_dropped = is_input_closed && !request.will_be_answered;
            !request.is_cancelled && !request.is_listen && !was_dropped
        };
        match self.requests.iter().rfind(is_worked_on) {
            Some(request) => ActionCause::Message(request.entry),
            None if is_input_closed => ActionCause::Eof,
            None => self.last_cause,
        }
    }

    /// Like [`Self::likely_cause`], for a line on stderr or a crash. A server often logs or
    /// crashes because of a cancel, so a cancel that came last is preferred.
    pub(super) fn likely_cause_of_failure(&self, is_input_closed: bool) -> ActionCause {
        match self.last_cause {
            ActionCause::Cancel(_) if !is_input_closed => self.last_cause,
            _ => self.likely_cause(is_input_closed),
        }
    }
}
