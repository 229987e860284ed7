//! Tests of the plans that candidates get. `search` has its own tests.

use super::parts::PlanParts;
use super::search::Candidate;
use super::tools::CalledTools;
use crate::analysis::compare::tests::{conversation, recording_of};
use crate::analysis::model::CallId;
use crate::runner::replay::plan::{ReplayPlan, StepAction};

/// The positions of the groups, when no call is named as failing.
const ARGUMENTS: usize = 2;
const OVERLAPS: usize = 3;

fn with_parts(script: &str, allowed_tools: &[&str], test: impl FnOnce(&PlanParts)) {
    let recording = recording_of("old", script);
    let plan = ReplayPlan::for_session(&recording).unwrap();
    let mut tools = CalledTools::of(&recording, &plan);
    for tool in allowed_tools {
        tools.allow_removing_arguments(tool).unwrap();
    }
    test(&PlanParts::new(&recording, &plan, &tools));
}

fn without(parts: &PlanParts, calls: &[usize], group: Option<usize>) -> Candidate {
    let part_of = |call: &usize| parts.part_of(CallId::from_index(*call)).unwrap();
    let mut removed = Vec::from_iter(calls.iter().map(part_of));
    if let Some(group) = group {
        removed.extend(&parts.groups(None, &[])[group]);
    }
    parts.graph.without(&parts.graph.whole(), &removed)
}

/// For each request: the calls that it waits for, its pause in milliseconds, and its text.
fn requests(parts: &PlanParts, candidate: &Candidate) -> Vec<(Vec<usize>, u128, String)> {
    let mut requests = Vec::new();
    for step in parts.plan_for(candidate).unwrap().steps {
        if let StepAction::Send { body, .. } = step.action {
            let mut waits = Vec::from_iter(step.waits_for.iter().map(|(call, _)| *call));
            waits.sort_unstable();
            waits.dedup();
            requests.push((waits, step.pause.as_millis(), body));
        }
    }
    requests
}

#[test]
fn a_source_stays_until_the_argument_with_its_value_goes() {
    let script = conversation(
        r#"create {} => {"structuredContent":{"id":"8f3a2b1c"}}
        get {"id":"8f3a2b1c","options":{"dry_run":true,"n":1.0},"tags":[1,2]} => {}"#,
    );
    with_parts(&script, &["get"], |parts| {
        assert_eq!(parts.count(&without(parts, &[0], None)).calls, 2);
        let left = requests(parts, &without(parts, &[0], Some(ARGUMENTS)));
        assert_eq!(left.len(), 1);
        let arguments = r#""arguments":{"options":{"dry_run":true,"n":1.0}}"#;
        assert!(left[0].2.contains(arguments), "{left:?}");
        assert!(parts.plan_for(&without(parts, &[0, 1], None)).is_none());
    });
}

#[test]
fn required_arguments_and_those_of_a_tool_that_may_write_stay() {
    let script = r#"0 client ask 1 tools/list
        1 server result 1 {"tools":[{"name":"shred","annotations":{"destructiveHint":true}},{"name":"add","annotations":{"destructiveHint":false}},{"name":"get","annotations":{"readOnlyHint":true},"inputSchema":{"type":"object","required":["key"]}}]}
        2 client ask 2 tools/call {"name":"shred","arguments":{"only":"tmp"}}
        3 server result 2 {}
        4 client ask 3 tools/call {"name":"get","arguments":{"key":"a","tags":[1,2,3]}}
        5 server result 3 {}
        6 client ask 4 tools/call {"name":"run_query","arguments":{"where":"id=3"}}
        7 server result 4 {}
        8 client ask 5 tools/call {"name":"add","arguments":{"to":"me"}}
        9 server result 5 {}
        10 client ask 6 custom/run {"arguments":{"limit":1}}
        11 server result 6 {}"#;
    with_parts(script, &[], |parts| {
        let arguments = &parts.groups(None, &[])[ARGUMENTS];
        let [key, _tags, _first, second, _third] = arguments[..] else {
            panic!("{arguments:?}");
        };
        let whole = parts.graph.whole();
        let untried = Vec::from_iter(parts.tools_with_untried_arguments(&whole));
        assert_eq!(untried, ["add", "run_query", "shred"]);
        assert!(
            parts
                .plan_for(&parts.graph.without(&whole, &[key]))
                .is_none()
        );
        let left = requests(parts, &parts.graph.without(&whole, &[second]));
        assert!(
            left[2].2.contains(r#"{"key":"a","tags":[1,3]}"#),
            "{left:?}"
        );
    });
}

#[test]
fn overlap_and_pauses_outlive_a_removed_call_and_can_be_removed() {
    let script = "0 client call 1 a
        5 server result 1 {}
        25 client call 2 b
        30 server result 2 {}
        60 client call 3 c
        60 client call 4 d
        70 server result 3 {}
        70 server result 4 {}";
    with_parts(script, &[], |parts| {
        let timing = |candidate| {
            let requests = requests(parts, &candidate).into_iter();
            Vec::from_iter(requests.map(|(waits, pause, _)| (waits, pause)))
        };
        assert_eq!(
            timing(without(parts, &[1], None)),
            [(vec![], 0), (vec![0, 1], 50), (vec![], 0)]
        );
        assert_eq!(
            timing(without(parts, &[0, 1], Some(OVERLAPS)))[1],
            (vec![2], 0)
        );
    });
}
