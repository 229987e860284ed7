//! Tests of the model, and the helpers that they share. Recordings are written as [`script`]s.

mod batches;
mod calls;
mod connections;
mod first_turn;
mod http;
mod statistics;
mod stderr;
mod stops;

use std::time::Duration;

use proptest::prelude::*;

use super::*;
use crate::protocol::ListKind;
use crate::recording::{Event, Header, LineLocation, RecordingMode, TransportKind};
use crate::testing::script;

fn fold_into(mut session: Session, script: &str) -> Session {
    for line in script::events(script).lines() {
        let event = Event::decode(line.as_bytes()).expect(line);
        session.push(LineLocation::default(), Some(&event));
    }
    session
}

/// The session of a script, as a proxy would have recorded it.
fn fold(script: &str) -> Session {
    fold_into(Session::default(), script)
}

/// The session of a script, as mcptick's own HTTP client would have recorded it.
fn fold_as_own_client(script: &str) -> Session {
    let header = Header::new(RecordingMode::Client, TransportKind::Http);
    fold_into(Session::new(header), script)
}

/// The session at a time, while it is still live.
fn at(session: &Session, millis: u64) -> SessionView<'_> {
    let now = Duration::from_millis(millis);
    session.at(Cursor {
        next_event: session.first_event_after(now),
        now,
        is_final: false,
    })
}

fn outcomes(view: SessionView) -> Vec<&'static str> {
    view.next_call()
        .all_before()
        .filter(|request| view.session().call_of(*request) == *request)
        .map(|call| view.status(call).outcome.name())
        .collect()
}

fn events_of(messages: Vec<MessageId>) -> Vec<EventId> {
    messages.iter().map(|message| message.event).collect()
}

fn final_outcomes(script: &str) -> Vec<&'static str> {
    outcomes(at(&fold(script), 1_000_000))
}

#[test]
fn a_call_passes_through_pending_cancelled_and_late() {
    let session = fold(
        r#"1000 client call 7 slow
           1000 client deadline "id":7,"ms":30000
           2000 server progress 7 3
           3000 client cancel 7
           4000 server result 7 {}"#,
    );
    let pending = at(&session, 2500).status(CallId::FIRST);
    assert_eq!(
        (pending.outcome, pending.took().as_millis()),
        (Outcome::Pending, 1500)
    );
    assert_eq!(pending.progress.unwrap().to_string(), "3/5");
    assert_eq!(pending.deadline, Some(Duration::from_secs(31)));
    assert_eq!(at(&session, 1500).status(CallId::FIRST).progress, None);
    assert_eq!(outcomes(at(&session, 3500)), ["cancelled"]);

    let late = at(&session, 9000).status(CallId::FIRST);
    assert_eq!((late.outcome, late.took().as_secs()), (Outcome::Late, 3));
    assert_eq!(
        late.lateness(),
        Some((Duration::from_secs(1), StopCause::Cancel))
    );
    assert_eq!(
        at(&session, 9000).rows().len(),
        1,
        "progress and the cancel belong to the row of the call"
    );
}

#[test]
fn every_kind_of_answer_has_its_outcome() {
    let script = r#"0 client call 1 a
        0 client call 2 a
        0 client call 3 a
        0 client call 4 a
        0 client ask 5 subscriptions/listen
        1 server result 1 {"isError":true}
        1 server error 2
        1 server result 3 {"resultType":"input_required"}
        2 client deadline-expired "id":4
        2 client cancel 4"#;
    let expected = [
        "tool-error",
        "error",
        "input-required",
        "timed-out",
        "streaming",
    ];
    assert_eq!(final_outcomes(script), expected);
}

#[test]
fn ids_are_told_apart_by_direction_type_and_process() {
    let script = r#"0 client call 1 a
        0 client call "1" a
        0 server ask 1 roots/list
        1 server error "1"
        2 client result 1 {}
        3 server exit "code":1
        4 server spawn
        5 client call 1 a
        6 server result 1 {}"#;
    assert_eq!(final_outcomes(script), ["unanswered", "error", "ok", "ok"]);
}

#[test]
fn an_id_of_another_type_is_paired_and_a_second_response_is_not() {
    let session = fold(
        r#"0 client call 0 a
           0 client call 1 a
           1 server result 0.0 {}
           1 server result "1" {}
           2 server error 1"#,
    );
    assert_eq!(outcomes(at(&session, 9)), ["ok", "ok"]);
    assert_eq!(
        at(&session, 9).rows().last(),
        Some(&TimelineRow {
            event: EventId::from_index(4),
            kind: RowKind::Event
        })
    );
}

#[test]
fn a_batch_is_taken_apart() {
    let script = r#"0 client raw "msg":[{"jsonrpc":"2.0","id":1,"method":"a"},{"jsonrpc":"2.0","id":2,"method":"b"}]
                    1 server raw "msg":[{"jsonrpc":"2.0","id":2,"result":{}}]"#;
    assert_eq!(final_outcomes(script), ["pending", "ok"]);
}

#[test]
fn a_crash_lists_the_calls_in_flight_and_a_shutdown_is_not_a_crash() {
    let crash = fold("0 server spawn\n1 client call 1 a\n2 server exit \"signal\":9");
    let process = at(&crash, 9).process().unwrap();
    assert!(process.has_crashed());
    assert_eq!(process.orphans, [CallId::FIRST]);
    let shutdown = fold("0 server spawn\n1 client eof\n2 server exit \"code\":0");
    assert!(!at(&shutdown, 9).process().unwrap().has_crashed());
}

#[test]
fn each_gap_shows_who_was_being_waited_for() {
    let session = fold(
        r#"0 client ask 1 subscriptions/listen
           0 server notify subscriptions/acknowledged {"_meta":{"io.modelcontextprotocol/subscriptionId":1}}
           1000 recorder alive
           15000 client call 2 a
           20000 server ask 0 roots/list
           25000 recorder end"#,
    );
    let view = at(&session, 30_000);
    let gaps = view.rows().iter().filter(|row| row.kind == RowKind::Gap);
    let gaps: Vec<_> = gaps.map(|row| view.before(row.event)).collect();
    assert_eq!(
        gaps.iter()
            .map(|gap| gap.silence().as_secs())
            .collect::<Vec<_>>(),
        [15, 5, 5]
    );
    let expected = [
        WaitingOn::Nobody { listens: 1 },
        WaitingOn::Server(vec![CallId::from_index(1)]),
        WaitingOn::Client(vec![CallId::from_index(2)]),
    ];
    assert_eq!(
        gaps.iter().map(SessionView::waiting_on).collect::<Vec<_>>(),
        expected
    );
}

#[test]
fn slow_progress_reports_do_not_make_gaps() {
    let session = fold("0 client call 1 a\n5000 server progress 1 1\n10000 server progress 1 2");
    assert_eq!(at(&session, 10_000).rows().len(), 1);
}

#[test]
fn a_listing_begins_at_the_last_request_without_a_cursor() {
    let session = fold(
        r#"0 client ask 1 tools/list
           1 server result 1 {"tools":[],"nextCursor":""}
           2 client ask 2 tools/list {"cursor":""}
           3 server result 2 {"tools":[]}
           4 client ask 3 tools/list
           5 server result 3 {"tools":[]}"#,
    );
    assert_eq!(
        events_of(at(&session, 4).listing(ListKind::Tools)),
        [1, 3].map(EventId::from_index)
    );
    assert_eq!(
        events_of(at(&session, 5).listing(ListKind::Tools)),
        [EventId::from_index(5)]
    );
}

#[test]
fn an_old_call_stays_in_flight_across_checkpoints() {
    let quick = (1..1000).map(|n| format!("{n} client call {n} a\n{n} server result {n} {{}}\n"));
    let session = fold(&format!(
        "0 client call 0 hang\n{}",
        quick.collect::<String>()
    ));
    for events in 1..session.next_event().index() {
        let open = session
            .at(Cursor {
                next_event: EventId::from_index(events),
                ..Cursor::default()
            })
            .open_calls();
        let open: Vec<_> = open.into_iter().map(CallId::index).collect();
        assert_eq!(
            open,
            if events % 2 == 0 {
                vec![0, events / 2]
            } else {
                vec![0]
            }
        );
    }
}

/// Random scripts, as lists of lines. Few ids are used, so that the events often refer to each other.
pub(crate) fn scripts() -> impl Strategy<Value = Vec<String>> {
    let events = [
        "client call # a",
        "client call # b",
        "server ask # ping",
        "client result # {}",
        "server result # {}",
        "server error #",
        "client cancel #",
        "server progress # 1",
        r#"client deadline "id":#,"ms":50"#,
        r#"client deadline-expired "id":#"#,
        "client ask # subscriptions/listen",
        "client ask # tools/list",
        "server cancel #",
        "stderr text x",
        "stderr raw \"text\":\"␣␣late\"",
        "server text x",
        "server spawn",
        "client eof",
        "server exit",
        "recorder alive",
        r##"server result # {"resultType":"input_required","requestState":"#"}"##,
        r##"client ask # tools/call {"name":"a","requestState":"#"}"##,
        r#"server result # {"resultType":"task","taskId":"t","status":"working"}"#,
        r#"client ask # tasks/get {"taskId":"t"}"#,
        r#"server result # {"taskId":"t","status":"completed","result":{}}"#,
        r#"client awaiting-user "id":#"#,
        r#"client@# http "method":"POST""#,
        "client@# call # a",
        r#"server@# http "status":307"#,
        r#"server@# http "status":502"#,
        "server@# text x",
        "server@# close",
    ];
    let line = (0..3000_u64, prop::sample::select(events.to_vec()), 0..3_u8);
    prop::collection::vec(line, 1..60).prop_map(|lines| {
        let mut millis = 0;
        let mut script = Vec::new();
        for (delay, event, id) in lines {
            millis += delay;
            script.push(format!("{millis} {}", event.replace('#', &id.to_string())));
        }
        script
    })
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn a_view_of_the_past_equals_the_live_view_at_that_time(script in scripts(), cut in any::<prop::sample::Index>()) {
        let events = cut.index(script.len() + 1);
        let whole = fold(&script.join("\n"));
        let live = fold(&script[..events].join("\n"));
        let cursor = Cursor { next_event: live.next_event(), now: live.last_time_before(live.next_event()), is_final: false };
        let describe = |view: SessionView| {
            let calls = view.next_call().all_before().map(|call| (view.status(call), view.events_of(call)));
            let recently_stopped: Vec<_> = view.recently_stopped(GAP).collect();
            let timeline = (view.rows(), calls.collect::<Vec<_>>(), view.waiting_on(), recently_stopped);
            let peers = (view.process(), view.identity(), view.listing(ListKind::Tools), view.stderr());
            format!("{timeline:?} {peers:?} {:?}", (view.silence(), view.last_heard()))
        };
        prop_assert_eq!(describe(whole.at(cursor)), describe(live.at(cursor)));
    }
}
