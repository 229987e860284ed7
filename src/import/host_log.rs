//! What the logs of hosts have in common: servers that are started and stopped, in one file.

use std::collections::{HashMap, HashSet};

use regex::Regex;

use super::abridged;
use super::draft::{Draft, Item, Role, Stamp};
use crate::recording::{Exit, Marker, Source, TransportKind};
use crate::redact;
use crate::wire::{CANCELLED, INITIALIZE, Id, Json, LISTEN};

pub(super) fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// The lines of a text with their numbers.
pub(super) fn lines(text: &str) -> impl Iterator<Item = (u32, &str)> {
    (1..).zip(text.lines().map(|line| line.trim_start_matches('\u{feff}').trim_end_matches('\r')))
}

pub(super) struct HostLog<'a> {
    source: &'static str,
    transport: TransportKind,
    runs: Vec<Run<'a>>,
    /// Each server's runs, as positions in `runs`.
    servers: HashMap<&'a str, Vec<usize>>,
}

/// One server from its start to its end.
pub(super) struct Run<'a> {
    pub(super) draft: Draft<'a>,
    /// Whether the host has begun to stop it, so that its end is no crash.
    is_stopping: bool,
    /// Whether no answer can come any more, so that later times are no part of a wait.
    is_closed: bool,
    has_greeted: bool,
    /// Its requests that have had no response.
    asked: HashSet<(Source, Id)>,
    /// The last sign that the host was still logging.
    seen: Option<Stamp>,
    /// Where in its items the log says that it died.
    death: Option<usize>,
}

impl<'a> HostLog<'a> {
    pub(super) fn new(source: &'static str, transport: TransportKind) -> Self {
        Self { source, transport, runs: Vec::new(), servers: HashMap::new() }
    }

    pub(super) fn start(&mut self, server: &'a str, at: Stamp) -> &mut Run<'a> {
        if self.servers.contains_key(server) {
            self.run(server).see(at);
        }
        let run = self.begin(server);
        run.draft.push(at, Source::Server, Marker::Spawn { pid: None });
        run
    }

    fn begin(&mut self, server: &'a str) -> &mut Run<'a> {
        let mut draft = Draft::new(self.source, self.transport);
        draft.header.name = (!server.is_empty()).then(|| server.into());
        let position = self.runs.len();
        self.servers.entry(server).or_default().push(position);
        self.runs.push(Run {
            draft,
            is_stopping: false,
            is_closed: false,
            has_greeted: false,
            asked: HashSet::new(),
            seen: None,
            death: None,
        });
        &mut self.runs[position]
    }

    /// A server's latest run. A log may start in the middle of one.
    pub(super) fn run(&mut self, server: &'a str) -> &mut Run<'a> {
        match self.servers.get(server).and_then(|runs| runs.last()) {
            Some(&position) => &mut self.runs[position],
            None => self.begin(server),
        }
    }

    pub(super) fn message(&mut self, server: &'a str, at: Stamp, from: Source, text: &'a str) {
        let Some(message) = abridged::read(text) else {
            return self.run(server).draft.push(at, Source::Recorder, Marker::Gap);
        };
        let run = match Role::of(&message) {
            Some(Role::Request(id, method)) => {
                let is_greeting = method == INITIALIZE && from == Source::Client;
                let is_anew = is_greeting && self.run(server).has_greeted;
                let run = if is_anew { self.begin(server) } else { self.run(server) };
                run.has_greeted |= is_greeting;
                // A host that still asks was stopping an earlier process.
                run.is_stopping &= from != Source::Client;
                run.asked.insert((from, id));
                run
            }
            Some(Role::Response(id)) => self.answered_in(server, (from.peer(), id)),
            _ => self.run(server),
        };
        if from == Source::Server {
            run.survive();
        }
        run.draft.push(at, from, message);
    }

    /// A host may start a server again while the last process is still answering.
    fn answered_in(&mut self, server: &'a str, request: (Source, Id)) -> &mut Run<'a> {
        let mut recent = self.servers.get(server).into_iter().flatten().rev().take(2).copied();
        match recent.find(|position| self.runs[*position].asked.remove(&request)) {
            Some(position) => &mut self.runs[position],
            None => self.run(server),
        }
    }

    pub(super) fn finish(self) -> Vec<Draft<'a>> {
        let finish = |Run { mut draft, seen, .. }| {
            seen.into_iter().for_each(|at| draft.push(at, Source::Recorder, Marker::Alive));
            name_cancels(&mut draft);
            draft
        };
        self.runs.into_iter().map(finish).collect()
    }
}

impl Run<'_> {
    /// Notes that an answer would have been logged until now.
    pub(super) fn see(&mut self, at: Stamp) {
        if !self.is_closed {
            self.seen = Some(at);
        }
    }

    /// The connection is over, whoever ended it.
    pub(super) fn close(&mut self) {
        self.is_closed = true;
    }

    /// The host has had enough of it.
    pub(super) fn stop(&mut self) {
        self.is_stopping = true;
        self.close();
    }

    pub(super) fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// The process has ended, which is news only if nobody asked it to.
    pub(super) fn die(&mut self, at: Stamp, code: Option<i32>) {
        if !self.is_stopping && self.death.is_none() {
            self.death = Some(self.draft.items.len());
            self.draft.push(at, Source::Server, Marker::Exit(Exit { code, signal: None }));
        }
        self.close();
    }

    /// It has spoken, so any end that was logged was that of an earlier process.
    fn survive(&mut self) {
        if let Some(death) = self.death.take() {
            self.draft.items.remove(death);
        }
        self.is_closed = false;
    }

    /// Starting or reaching the server failed.
    pub(super) fn fail(&mut self, at: Stamp, words: &str) {
        if self.is_stopping || self.is_closed {
            return;
        }
        if words.starts_with("spawn ") {
            self.draft.header.transport = TransportKind::Stdio;
            self.draft.items.retain(|item| !matches!(item.marker(), Some(Marker::Spawn { .. })));
        }
        let message = redact::command(words.split(' ')).join(" ");
        self.draft.push(at, Source::Server, Marker::Error { message });
        self.stop();
    }
}

/// Says which requests the cancels without an id were for, where only one set of requests fits.
///
/// Of several that are never answered, the oldest is taken to have been cancelled first. One that is
/// answered in the end was cancelled only if nothing else was open.
fn name_cancels(draft: &mut Draft) {
    let is_nameless = |item: &Item| {
        let text =
            item.sent().filter(|it| it.is_partial).and_then(|it| str::from_utf8(&it.bytes).ok());
        text.and_then(|text| Json::parse(text).ok())
            .is_some_and(|json| json.get("params").is_none())
    };
    let (mut unanswered, mut cancels) = (HashMap::new(), Vec::new());
    // For a cancel's position, the requests that were answered after it.
    let mut overtaken = HashMap::<usize, Vec<Id>>::new();
    for (position, item) in draft.items.iter().enumerate() {
        match (item.role(), item.from) {
            (Some(Role::Request(id, method)), Source::Client) if method != LISTEN => {
                unanswered.insert(id, position);
            }
            (Some(Role::Response(id)), Source::Server) => {
                let Some(asked) = unanswered.remove(&id) else { continue };
                for cancel in cancels.iter().rev().take_while(|cancel| **cancel > asked) {
                    overtaken.entry(*cancel).or_default().push(id.clone());
                }
            }
            (Some(Role::Notification(method)), Source::Client)
                if method == CANCELLED && is_nameless(item) =>
            {
                cancels.push(position);
            }
            _ => {}
        }
    }
    let mut unanswered: Vec<_> = unanswered.into_iter().collect();
    unanswered.sort_by_key(|(_, position)| *position);
    let (mut named, mut waiting, mut settled) = (HashMap::new(), Vec::new(), 0);
    for cancel in cancels {
        let open = &unanswered[settled..unanswered.partition_point(|(_, asked)| *asked < cancel)];
        if let ([], Some([late])) = (open, overtaken.get(&cancel).map(Vec::as_slice)) {
            named.insert(cancel, late.clone());
        } else if waiting.len() < open.len() {
            waiting.push(cancel);
        }
        if waiting.len() == open.len() {
            named.extend(waiting.drain(..).zip(open.iter().map(|(id, _)| id.clone())));
            settled += open.len();
        }
    }
    for (position, item) in std::mem::take(&mut draft.items).into_iter().enumerate() {
        let at = item.at;
        draft.items.push(item);
        if let Some(id) = named.remove(&position) {
            draft.push(at, Source::Client, Marker::Cancel { id });
        }
    }
}
