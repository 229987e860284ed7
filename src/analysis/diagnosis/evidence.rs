//! What the server's stderr and progress show about one request that got no answer.

use std::fmt::{self, Display};
use std::time::Duration;

use super::phrases::{FIND_THE_WAIT, mentions, quoted, time_if_known};
use super::server_state::ServerProcessState;
use super::startup::cause_of_error;
use super::stderr::{StderrLine, StderrQuote};
use crate::analysis::model::{CallId, Session, SessionView};
use crate::protocol;

/// A request of this many bytes may reach the server in several reads.
const LARGE_REQUEST: u32 = 4096;

/// The evidence on a request of the client. It displays as sentences that each begin with a space.
pub(super) struct WaitEvidence<'a> {
    view: SessionView<'a>,
    call: CallId,
    server: &'a ServerProcessState,
    pub(super) stderr: StderrQuote<'a>,
    /// What the error on stderr means, and what to do about it.
    cause: Option<(String, &'static str)>,
}

impl<'a> WaitEvidence<'a> {
    pub(super) fn new(view: SessionView<'a>, server: &'a ServerProcessState, call: CallId) -> Self {
        let stderr = server.stderr.about_call(view, call);
        let mut cause = None;
        if let Some(error) = stderr.error {
            cause = unreadable_input(view.session(), error).or_else(|| {
                let known = cause_of_error(&error.text)?;
                Some((known.summary, known.advice))
            });
        }
        if let Some(unfinished) = server.unfinished_line
            && unfinished > view.session().call(call).request
        {
            cause = Some((
                "The server wrote a part of a line to stdout, and no newline ended that line."
                    .to_owned(),
                "End each message with a newline, and flush stdout. A client reads whole lines.",
            ));
        }
        Self {
            view,
            call,
            server,
            stderr,
            cause,
        }
    }

    /// Whether the advice follows from the evidence, so that no guess should replace the advice.
    pub(super) fn is_conclusive(&self) -> bool {
        self.cause.is_some() || self.recent_progress().is_some()
    }

    /// Whether the evidence shows an error, or a known cause of the wait.
    pub(super) fn names_cause(&self) -> bool {
        self.cause.is_some() || self.stderr.error.is_some()
    }

    /// The time since the last progress, if progress was still coming at the end of the wait.
    pub(super) fn recent_progress(&self) -> Option<Duration> {
        let age = self.view.since(self.view.last_progress(self.call)?);
        let is_in_last_third = age < self.view.status(self.call).took() / 3;
        if is_in_last_third { Some(age) } else { None }
    }

    /// What to try if the work was not advancing.
    pub(super) fn advice(&self) -> &'static str {
        let record = self.view.session().call(self.call);
        let has_sent_nothing = self.server.first_message.is_none();
        if let Some((_, advice)) = self.cause {
            advice
        } else if self.stderr.error.is_some() && has_sent_nothing {
            "Fix that error first. A server that cannot start should exit, so that its client \
             stops waiting."
        } else if self.stderr.error.is_some() {
            "Fix that error first. A handler that fails must still answer, with an error."
        } else if has_sent_nothing && self.server.spawned.is_some() {
            "The server never sent a message. Check that it speaks MCP on stdio, reads one \
             message from each line (with no Content-Length header), ends each message with a \
             newline and flushes its output."
        } else if has_sent_nothing && !protocol::is_call(&record.method) {
            "The server never sent a message. Check that it speaks MCP on this transport, and \
             that nothing holds back its output."
        } else if protocol::is_call(&record.method) {
            FIND_THE_WAIT
        } else {
            "Every request needs an answer. For a method that the server lacks, that is error \
             -32601."
        }
    }
}

impl Display for WaitEvidence<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(event) = self.view.last_progress(self.call)
            && let Some(progress) = self.view.status(self.call).progress
        {
            write!(
                f,
                " Its last progress was {} before the end, at {}.",
                time_if_known(self.view.session(), self.view.since(event)),
                quoted(&progress.to_string())
            )?;
        }
        self.stderr.fmt(f)?;
        match &self.cause {
            Some((summary, _)) => write!(f, " {summary}"),
            None => Ok(()),
        }
    }
}

/// The summary and the advice, if `error` says that the server could not read its latest request.
///
/// A handler can fail with the same words. So the request must also be of a kind that explains the
/// error, such as a very large request.
pub(super) fn unreadable_input(
    session: &Session,
    error: &StderrLine,
) -> Option<(String, &'static str)> {
    let says = |words: &[&str]| mentions(&error.text, words);
    let request = error.after_request;
    let is_handshake =
        request.is_none_or(|sent| !protocol::is_call(&session.call(sent.call).method));
    let size = request.map_or(0, |sent| {
        session.event(session.call(sent.call).request).size
    });
    let (summary, advice) = if is_handshake && says(&["content-length", "content length"]) {
        (
            "The server expects a Content-Length header, as in the Language Server Protocol.",
            "MCP on stdio has one message on each line, and no headers. Read stdin by lines.",
        )
    } else if request.is_some_and(|sent| !sent.is_ascii)
        && says(&[
            "can't decode",
            "unicodedecode",
            "surrogates not",
            "malformedinput",
            "invalid byte",
        ])
    {
        (
            "The request has characters outside ASCII, and the server does not decode its stdin \
             as UTF-8.",
            "Set the encoding of stdin and stdout to UTF-8. For Python, set PYTHONUTF8=1 or call \
             sys.stdin.reconfigure(encoding=\"utf-8\").",
        )
    } else if says(&["codec can't encode"]) {
        (
            "The server writes text in an encoding that is not UTF-8.",
            "Set the encoding of stdout and of files to UTF-8. For Python, set PYTHONUTF8=1.",
        )
    } else if size > LARGE_REQUEST
        && says(&[
            "too long",
            "than limit",
            "exceed the limit",
            "unterminated",
            "unexpected end",
            "in json",
        ])
    {
        (
            "The request is large, and the server read only a part of its line.",
            "Collect the input until a newline comes, and raise the reader's limit for a line. \
             One read is not always one message.",
        )
    } else if is_handshake && request.is_some() && says(&["extra data", "character after json"]) {
        (
            "The server parsed two lines of stdin as one message.",
            "Split the input at each newline. One read can hold several messages.",
        )
    } else {
        return None;
    };
    Some((summary.to_owned(), advice))
}
