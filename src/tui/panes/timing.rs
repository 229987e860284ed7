//! The Timing part of the detail pane: how a call ended, and when each of its events happened.

use super::causes;
use crate::analysis::model::{CallId, CallStatus, EventId, EventKind};
use crate::analysis::timeline;
use crate::recording::RecordingMode;
use crate::text;
use crate::tui::pager::document::StyledText;
use crate::tui::scene::Scene;
use crate::tui::theme::StyleRole;
use crate::tui::widgets;

/// A call with many events lists only this many at its start, and as many at its end.
const EVENTS_AT_EACH_END: usize = 5;

pub(super) fn document(call: CallId, scene: &Scene) -> StyledText {
    let view = &scene.view;
    let session = view.session();
    let status = view.status(call);
    let mut document = StyledText::default();

    let mut outcome = widgets::outcome_label(&status, view.cursor().now);
    if let Some(lateness) = timeline::lateness(&status) {
        outcome += &format!(", {lateness}");
    }
    document.field("outcome", StyleRole::of_outcome(status.outcome), &outcome);

    let took = widgets::took(&status);
    if !session.is_timed() {
        document.field("took", StyleRole::Strong, &took);
        return document;
    }
    let start = text::seconds(status.start);
    document.field("took", StyleRole::Strong, &format!("{took}, from {start}s"));
    // A call that waited for input shows how its time divides between the two sides.
    if status.state.last_input_wait.is_some() {
        let input_giver = if session.header().mode == RecordingMode::Client {
            "  user"
        } else {
            "  client"
        };
        document.field(
            "  server",
            StyleRole::Text,
            &text::duration(status.time_at_receiver()),
        );
        document.field(
            input_giver,
            StyleRole::Stream,
            &text::duration(status.input_time()),
        );
    }
    if status.deadline.is_some()
        && let Some(limit) = session.call(call).limit()
    {
        document.field("deadline", StyleRole::Text, &text::duration(limit));
    }
    if let Some((_, summary)) = status.state.task {
        document.field("task", StyleRole::Text, summary);
    }
    if let Some(cause) = causes::to_explain(call, view) {
        causes::add_explanation(&cause, document.newline());
    }
    document.newline();
    list_events(call, &status, &mut document, scene);
    document
}

/// Adds a line for each event of the call, with its time since the request.
fn list_events(call: CallId, status: &CallStatus, document: &mut StyledText, scene: &Scene) {
    let session = scene.view.session();
    let mut events = scene.view.events_of(call);
    events.retain(|event| session.event(*event).kind != EventKind::Bookkeeping);
    let hidden = EVENTS_AT_EACH_END..events.len().saturating_sub(EVENTS_AT_EACH_END);
    for (position, event) in events.iter().enumerate() {
        // Hiding a single event would save no line.
        if hidden.len() < 2 || !hidden.contains(&position) {
            let offset = session.event(*event).time().saturating_sub(status.start);
            let (role, description) = describe_event(call, *event, scene);
            document.field(&format!("+{}", text::duration(offset)), role, &description);
        } else if position == hidden.start {
            document.field("", StyleRole::Dim, &format!("… {} more", hidden.len()));
        }
    }
}

fn describe_event(call: CallId, event: EventId, scene: &Scene) -> (StyleRole, String) {
    let session = scene.view.session();
    let indexed = session.event(event);
    let noun = match indexed.kind {
        EventKind::Request => "request",
        EventKind::Response => "response",
        _ => {
            let summary = scene.summary(event);
            let title = summary.title.trim_start_matches("notifications/");
            return (summary.tone.into(), title.to_owned());
        }
    };
    // A batch may also hold the messages of other calls.
    let request = session
        .messages_in(event)
        .filter_map(|message| message.call)
        .find(|request| session.call_of(*request) == call)
        .or(indexed.call);
    let follow_up = match request {
        Some(request) if session.call_of(request) != request => {
            let record = session.call(request);
            format!(" {} (id {})", record.method, record.id)
        }
        _ => String::new(),
    };
    let size = text::size(indexed.size.into());
    (StyleRole::Text, format!("{noun}{follow_up}, {size}"))
}
