//! The sentences about a launch's first turn. All are escaped.

use super::lane::{Lane, LaneState, TurnProblem, deciding_step};
use super::member::MAX_NAME;
use super::overview::Launch;
use super::turn::TurnFacts;
use crate::analysis::hosts::FirstTurnWait;
use crate::analysis::model::Outcome;
use crate::recording::StartTime;
use crate::text;

/// The most servers that one sentence names.
const MAX_LISTED: usize = 3;

impl Launch {
    /// The host's name, or else what the client calls itself.
    pub(crate) fn host_name(&self) -> String {
        match (self.host, &self.client) {
            (Some(host), _) => host.name.to_owned(),
            (None, Some(client)) => text::escape(&text::shorten(client, MAX_NAME)).into_owned(),
            (None, None) => "the host".to_owned(),
        }
    }

    /// The host, the number of servers and the start, as a heading.
    pub(crate) fn title(&self) -> String {
        let mut parts = vec![self.host_name(), text::count(self.lanes.len(), "server")];
        parts.extend(StartTime::at(self.start).format("%F %T UTC"));
        parts.join(" · ")
    }

    /// One sentence on who is holding the first turn, or who held or missed it.
    pub(crate) fn sentence(&self) -> String {
        if self
            .lanes
            .iter()
            .all(|lane| lane.state == LaneState::Unused)
        {
            return if self.is_final {
                "No server was asked anything.".to_owned()
            } else {
                "No server has been asked anything yet.".to_owned()
            };
        }
        let starting = self.starting();
        let Some(turn) = self.turn else {
            return match starting.first() {
                Some(lane) => self.still_starting(&starting, lane),
                None => format!("The startup is over: {}.", self.readiness()),
            };
        };
        if let Some(lane) = starting.first()
            && starting.iter().all(|lane| turn.may_await_prompt(lane))
        {
            return self.still_starting(&starting, lane);
        }
        let (late, awaited): (Vec<&Lane>, Vec<&Lane>) = starting
            .into_iter()
            .partition(|lane| turn.is_too_late(lane));
        let with_problem = |problem| -> Vec<&Lane> {
            let lanes = self.lanes.iter();
            lanes.filter(|lane| lane.problem == Some(problem)).collect()
        };
        let held = with_problem(TurnProblem::Held);
        let missed = with_problem(TurnProblem::Missed);

        if let Some(lane) = awaited.first() {
            self.holding(&awaited, lane)
        } else if let Some(lane) = late.first() {
            format!(
                "{} too late for the first turn: {} has waited {} for {}{}.",
                names_and_verb(&late, "is", "are"),
                self.host_name(),
                text::timer(lane.waited),
                awaited_answer(lane),
                self.limit_clause(lane),
            )
        } else if let Some(lane) = held.iter().max_by_key(|lane| lane.waited) {
            let others = if missed.is_empty() {
                self.others_clause()
            } else {
                format!(
                    ", and {} missed it{}",
                    names(&missed),
                    self.failures_clause()
                )
            };
            let waited = text::duration(lane.waited);
            format!("{} held the first turn for {waited}{others}.", names(&held))
        } else if let Some(lane) = missed.first() {
            let (doubt, verb) = if turn.has_call_during(lane) || lane.prompt_at_start == Some(true)
            {
                ("", "went")
            } else {
                (", unless the prompt came later", "goes")
            };
            format!(
                "{} missed the first turn{doubt}: {} {verb} on without {} tools after about {}{}.",
                names(&missed),
                self.host_name(),
                if missed.len() == 1 { "its" } else { "their" },
                text::duration(turn.wait_end(lane)),
                self.failures_clause(),
            )
        } else {
            self.without_problem(turn)
        }
    }

    /// The sentence for servers whose effect on the first turn is not known. `lane` has waited longest.
    fn still_starting(&self, lanes: &[&Lane], lane: &Lane) -> String {
        format!(
            "{} still starting: {} has waited {} for {}{}.",
            names_and_verb(lanes, "is", "are"),
            self.host_name(),
            text::timer(lane.waited),
            awaited_answer(lane),
            self.limit_clause(lane),
        )
    }

    /// The sentence for the servers that the host is waiting for. `lane` has waited longest.
    fn holding(&self, lanes: &[&Lane], lane: &Lane) -> String {
        let countdown = match self.time_to_deadline(lane) {
            Some(left) => format!(", and goes on without the answer in {}", text::timer(left)),
            None => self.limit_clause(lane),
        };
        format!(
            "{} holding the first turn: {} has waited {} for {}{countdown}.",
            names_and_verb(lanes, "is", "are"),
            self.host_name(),
            text::timer(lane.waited),
            awaited_answer(lane),
        )
    }

    /// The sentence for a launch in which no server held or missed the first turn.
    fn without_problem(&self, turn: TurnFacts) -> String {
        let is_late = |lane: &&Lane| {
            matches!(lane.state, LaneState::Ready(_))
                && turn.is_in_first_turn(lane)
                && turn.is_too_late(lane)
        };
        let late: Vec<_> = self.lanes.iter().filter(is_late).collect();
        let doubt = if late.is_empty() {
            String::new()
        } else if late.iter().all(|lane| turn.may_await_prompt(lane)) {
            format!(
                "; only an earlier prompt would have missed {}",
                names(&late)
            )
        } else {
            format!(", which may have been too late for {}", names(&late))
        };
        format!(
            "No server held up the first turn: {}{doubt}.",
            self.readiness()
        )
    }

    /// The end of a sentence that says when the host gives up. Empty if that is not known.
    fn limit_clause(&self, lane: &Lane) -> String {
        match self.time_to_limit(lane) {
            Some(left) if lane.start_limit.is_some() => {
                format!(", and gives up in {}", text::timer(left))
            }
            Some(left) => format!(", and by default gives up in {}", text::timer(left)),
            None => String::new(),
        }
    }

    fn lanes_without_problem(&self) -> Vec<&Lane> {
        let lanes = self.lanes.iter();
        lanes.filter(|lane| lane.problem.is_none()).collect()
    }

    /// What became of the servers without a problem.
    fn others_clause(&self) -> String {
        let others = self.lanes_without_problem();
        let mut parts = failures(&others);
        parts.extend(self.ready_clause(&others));
        after_semicolon(&parts)
    }

    /// Which of the servers without a problem did not get ready.
    fn failures_clause(&self) -> String {
        after_semicolon(&failures(&self.lanes_without_problem()))
    }

    /// Which servers did not get ready, and when the others did.
    fn readiness(&self) -> String {
        let lanes: Vec<_> = self.lanes.iter().collect();
        let mut parts = failures(&lanes);
        parts.extend(self.ready_clause(&lanes));
        if parts.is_empty() {
            return "no server is ready".to_owned();
        }
        parts.join(", and ")
    }

    /// Which of `lanes` are ready, and when the last of them was.
    fn ready_clause(&self, lanes: &[&Lane]) -> Option<String> {
        let mut ready = lanes.to_vec();
        ready.retain(|lane| matches!(lane.state, LaneState::Ready(_)));
        let time = ready.iter().filter_map(|lane| lane.state.end()).max()?;
        let names = if ready.len() == self.lanes.len() && ready.len() > MAX_LISTED {
            format!("all {} servers were", ready.len())
        } else {
            names_and_verb(&ready, "was", "were")
        };
        Some(format!("{names} ready after {}", text::duration(time)))
    }

    /// The host's rule that the judgement rests on, with its source.
    pub(crate) fn rule(&self) -> Option<String> {
        let host = self.host?;
        let fact = host.first_turn.as_ref()?;
        let longer = match fact.value.longer {
            Some((setting, wait)) => format!(", or {} with {setting}", how_long(wait)),
            None => String::new(),
        };
        let users_wait = match self.lanes.iter().find_map(|lane| lane.first_turn_wait) {
            Some(wait) => format!(" Here that wait was set to {}.", text::duration(wait)),
            None => String::new(),
        };
        Some(format!(
            "Before its first model request, {} waits {}{longer} ({}).{users_wait}",
            host.name,
            how_long(fact.value.wait),
            fact.source,
        ))
    }

    /// What a reader should know besides the sentence: the rule, and the servers without a lane.
    pub(crate) fn notes(&self) -> Vec<String> {
        let mut notes = Vec::from_iter(self.rule());
        if !self.direct.is_empty() {
            let names = text::join_with_and(self.direct.iter().map(|name| text::escape(name)));
            notes.push(format!(
                "The launch does not show {names}, which ran without a proxy."
            ));
        }
        notes
    }

    /// The message of the finding about a lane's problem.
    pub(crate) fn problem_message(&self, lane: &Lane) -> Option<String> {
        let turn = self.turn?;
        let step = lane.slowest_step()?;
        let host = self.host_name();
        let waited = text::duration(lane.waited);
        let request = &step.label;
        let startup = match lane.state {
            LaneState::Ready(_) if step.took() > lane.waited.mul_f64(0.9) => {
                format!("took {waited} to get ready, nearly all of that for {request}")
            }
            LaneState::Ready(_) => format!(
                "took {waited} to get ready, {} of that for {request}",
                text::duration(step.took())
            ),
            LaneState::Starting => {
                format!("is not ready after {waited}, with {request} unanswered")
            }
            _ => {
                let last = deciding_step(lane.startup())?;
                let ending = if last.outcome == Outcome::Error {
                    "refused"
                } else {
                    "unanswered"
                };
                format!("was not ready after {waited}, with {} {ending}", last.label)
            }
        };
        let effect = match (lane.problem?, turn.setting_for(lane)) {
            (TurnProblem::Held, Some(_)) if lane.waits_longer.is_none() => format!(
                "{host} made its first call just afterwards, so it seems to have held its first \
                 turn for that long."
            ),
            (TurnProblem::Held, _) if lane.state == LaneState::Starting => {
                format!("{host} is holding its first turn meanwhile.")
            }
            (TurnProblem::Held, _) => format!("{host} held its first turn for that long."),
            (TurnProblem::Missed, _) if turn.has_call_during(lane) => {
                format!(
                    "{host} made its first call before that, so its first turn began without this \
                     server's tools."
                )
            }
            (TurnProblem::Missed, _) if lane.prompt_at_start == Some(true) => format!(
                "{host} had its prompt from the start, so it began its first turn without this \
                 server's tools."
            ),
            (TurnProblem::Missed, _) => format!(
                "If {host} had its prompt from the start, it began its first turn without this \
                 server's tools."
            ),
        };
        Some(format!("The server {startup}. {effect} {}", self.rule()?))
    }

    /// The setting that would make the host wait for a lane's server, unless it is in use.
    pub(crate) fn unused_setting(&self, lane: &Lane) -> Option<&'static str> {
        let turn = self.turn?;
        if turn.setting_for(lane).is_some() {
            return None;
        }
        turn.rule.longer.map(|(setting, _)| setting)
    }

    /// The few lines that sum up a launch: the sentence, and the rule if a server has a problem.
    pub(crate) fn closing_lines(&self) -> Vec<String> {
        let mut lines = vec![self.sentence()];
        if self.lanes.iter().any(|lane| lane.problem.is_some()) {
            lines.extend(self.rule());
        }
        lines
    }
}

fn how_long(wait: FirstTurnWait) -> String {
    match wait {
        FirstTurnWait::AtMost(wait) => {
            format!("about {} at most", humantime::format_duration(wait))
        }
        FirstTurnWait::UntilReady => "until each server is ready".to_owned(),
    }
}

fn awaited_answer(lane: &Lane) -> String {
    match lane.slowest_step() {
        Some(step) => format!("the answer to {}", step.label),
        None => "an answer".to_owned(),
    }
}

/// A clause for those of `lanes` that failed, and a clause for those that the host gave up on.
fn failures(lanes: &[&Lane]) -> Vec<String> {
    let clause = |words: &str, has_state: fn(LaneState) -> bool| {
        let mut lanes = lanes.to_vec();
        lanes.retain(|lane| has_state(lane.state));
        if lanes.is_empty() {
            return None;
        }
        Some(format!("{} {words}", names(&lanes)))
    };
    let failed = clause("failed to start", |state| {
        matches!(state, LaneState::Failed(_))
    });
    let given_up = clause("never got ready", |state| {
        matches!(state, LaneState::GivenUp(_))
    });
    failed.into_iter().chain(given_up).collect()
}

fn after_semicolon(clauses: &[String]) -> String {
    if clauses.is_empty() {
        String::new()
    } else {
        format!("; {}", clauses.join(", and "))
    }
}

/// The servers' names, as in `a and b` or `a, b and 5 more`.
fn names(lanes: &[&Lane]) -> String {
    let mut names: Vec<_> = lanes.iter().map(|lane| lane.name.clone()).collect();
    if names.len() > MAX_LISTED {
        names.truncate(MAX_LISTED - 1);
        names.push(format!("{} more", lanes.len() - names.len()));
    }
    text::join_with_and(names)
}

fn names_and_verb(lanes: &[&Lane], singular: &str, plural: &str) -> String {
    let verb = if lanes.len() == 1 { singular } else { plural };
    format!("{} {verb}", names(lanes))
}
