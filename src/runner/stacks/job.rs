//! Takes the stacks of a server's processes once.

use std::sync::Arc;
use std::time::Instant;

use tiny_sort::stable::sort_by_key;

use super::limits::{self, MAX_PROCESSES, TIME_LIMIT};
use super::programs::ServerProgram;
use super::server_root::ServerRoot;
use super::{go, java, node, python};
use crate::analysis::model::SessionView;
use crate::platform::{dump_signal, signal};
use crate::recording::redact::Redactor;
use crate::recording::{
    EventBody, EventSource, LineStore, Marker, ProcessStacks, Recorder, StackAction, StackRuntime,
    Stacks,
};
use crate::text;

/// All that another thread needs to take the stacks of a live session's server.
#[derive(Clone)]
pub(crate) struct StackJob {
    root: ServerRoot,
    /// The session's recording, in which the server's stderr appears.
    store: LineStore,
    redactor: Option<Arc<Redactor>>,
}

impl StackJob {
    /// `view` must be at the end of a live session. An error says why there is nothing to look at.
    pub(crate) fn new(view: SessionView, store: LineStore) -> Result<Self, String> {
        Ok(Self {
            root: ServerRoot::of(view)?,
            store,
            redactor: None,
        })
    }

    /// The same job for a recording that is redacted while it is written.
    pub(super) fn redacted_by(self, redactor: Option<Arc<Redactor>>) -> Self {
        Self { redactor, ..self }
    }

    /// Takes the stacks for a recording that another process writes. This blocks for up to several
    /// seconds. `consent` has the actions that the user has agreed to.
    pub(crate) fn take(&self, consent: &[StackAction]) -> Stacks {
        self.take_all(consent, None)
    }

    /// Like [`Self::take`] for this process's own recording, to which the stacks are added.
    pub(crate) fn record(&self, recorder: &Recorder, consent: &[StackAction]) -> Stacks {
        // SIGQUIT ends the server, and the server's exit can end the recording.
        let _end_delay = recorder.delay_end();
        let stacks = self.take_all(consent, Some(recorder));
        let mut body = EventBody::from(Marker::Stacks(Box::new(stacks.clone())));
        if let Some(redactor) = &self.redactor {
            redactor.body(EventSource::Recorder, &mut body);
        }
        recorder.record(EventSource::Recorder, body);
        stacks
    }

    fn take_all(&self, consent: &[StackAction], recorder: Option<&Recorder>) -> Stacks {
        let started = Instant::now();
        let tree = match self.root.programs(recorder.is_none()) {
            Ok(tree) => tree,
            Err(note) => return Stacks::none_because(note),
        };
        let mut readable = Vec::new();
        for program in &tree {
            match program.runtime() {
                Some(StackRuntime::Node | StackRuntime::Go) if !program.is_server(&tree) => {}
                Some(runtime) => readable.push((program, runtime)),
                None => {}
            }
        }
        if readable.is_empty() {
            return Stacks::none_because(no_runtime_note(&tree));
        }
        let mut stacks = Stacks::default();
        if readable.len() > MAX_PROCESSES {
            let count = readable.len();
            stacks.note = Some(format!(
                "Only {MAX_PROCESSES} of {count} processes were read."
            ));
            readable.truncate(MAX_PROCESSES);
        }
        // Go comes last, because the other processes may end with it.
        sort_by_key(&mut readable, |(_, runtime)| *runtime == StackRuntime::Go);
        for (program, runtime) in readable {
            let mut process = ProcessStacks {
                pid: program.pid,
                runtime,
                ..ProcessStacks::default()
            };
            let deadline = started + TIME_LIMIT;
            if let Err(note) = self.read_threads(&mut process, program, consent, recorder, deadline)
            {
                process.note = Some(note);
            }
            limits::sort_and_trim(&mut process);
            stacks.processes.push(process);
        }
        // Processes that run the user's own code come first, and those without threads come last.
        sort_by_key(&mut stacks.processes, |process| {
            let first = process.threads.first();
            (
                first.is_none(),
                first.is_none_or(|thread| thread.top_own_frame().is_none()),
            )
        });
        stacks.took_ms = started.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
        stacks
    }

    /// Reads the threads of one process. An error is a note for the user.
    fn read_threads(
        &self,
        process: &mut ProcessStacks,
        program: &ServerProgram,
        consent: &[StackAction],
        recorder: Option<&Recorder>,
        deadline: Instant,
    ) -> Result<(), String> {
        if Instant::now() >= deadline {
            let limit = text::duration(TIME_LIMIT);
            return Err(format!(
                "The other processes used up the time limit of {limit}."
            ));
        }
        match process.runtime {
            StackRuntime::Python => process.threads = python::take(program.pid, deadline)?,
            StackRuntime::Java => process.threads = java::take(program, deadline)?,
            StackRuntime::Node => {
                self.check_action(StackAction::NodeInspector, consent, process)?;
                process.threads = vec![node::take(program, &self.store)?];
            }
            StackRuntime::Go => {
                self.check_action(StackAction::GoQuit, consent, process)?;
                // Without this event, the exit would look like a crash.
                if let Some(recorder) = recorder {
                    let signal = signal::QUIT;
                    recorder.record(EventSource::Recorder, Marker::Signal { signal });
                }
                process.threads = go::take(program.pid, &self.store, deadline)?;
                process.note = Some("mcptick sent SIGQUIT to get these stacks.".to_owned());
            }
            StackRuntime::Unknown => {}
        }
        Ok(())
    }

    /// Fails unless `action` can work and the user has agreed to it.
    fn check_action(
        &self,
        action: StackAction,
        consent: &[StackAction],
        process: &mut ProcessStacks,
    ) -> Result<(), String> {
        let runtime = process.runtime.name();
        if !dump_signal::IS_SUPPORTED {
            return Err(format!(
                "{runtime}'s stacks need a signal, which this system lacks."
            ));
        }
        if !self.root.is_spawned || dump_signal::has_redirected_stderr(process.pid) {
            return Err(format!(
                "{runtime} answers on stderr, and mcptick does not get the stderr of this process."
            ));
        }
        if !consent.contains(&action) {
            process.needs = Some(action);
            let warning = action.warning();
            return Err(format!(
                "{warning} To agree, pass --stacks={}.",
                action.name()
            ));
        }
        Ok(())
    }
}

fn no_runtime_note(tree: &[ServerProgram]) -> String {
    const MAX_NAMES: usize = 5;
    let mut names = Vec::new();
    for name in tree.iter().map(ServerProgram::name) {
        if names.len() < MAX_NAMES && !names.contains(&name) {
            names.push(name);
        }
    }
    format!(
        "mcptick reads the stacks of Python, Node, Go and Java on this machine, and found no such \
         server among these processes: {}.",
        names.join(", ")
    )
}
