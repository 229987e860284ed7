//! The command palette, and the contexts whose keys it lists.

use std::collections::HashMap;

use super::*;

#[test]
fn the_palette_runs_what_a_few_letters_find() {
    let mut screen = Screen::saved(SESSION);
    screen
        .press(":")
        .shows("timeline.follow")
        .write("srvr tab")
        .shows("▶ 6 ");
    screen
        .press("enter")
        .hides("Actions")
        .shows("warming cache")
        .shows("Capabilities");
    screen
        .press(":")
        .write("qqqq")
        .shows("Nothing here matches")
        .press("enter esc");
    assert_eq!(screen.hides("Actions").navigation, None);
}

#[test]
fn the_palette_has_only_what_applies() {
    Screen::connected(SESSION)
        .press(":")
        .write("cancel")
        .shows("calls.cancel");
    Screen::saved(SESSION)
        .press(":")
        .write("cancel")
        .hides("calls.cancel");
    Screen::saved(SESSION)
        .press("/")
        .write("id:3")
        .hides("Actions")
        .shows("id:3");
}

#[test]
fn the_palette_opens_over_a_form_and_a_colon_stays_text_there() {
    let properties = serde_json::json!({ "a": { "type": "string" }, "b": { "type": "boolean" } });
    let mut screen = forms::with_properties(&properties);
    screen
        .shows("ctrl-p all")
        .write("x:y")
        .hides("Actions")
        .press("ctrl-p")
        .hides("form.toggle");
    screen
        .write("next field")
        .press("enter :")
        .write("toggle")
        .shows("▶ space")
        .press("enter");
    screen.sends(r#"{"a":"x:y","b":true}"#);
}

#[test]
fn the_palette_answers_a_question() {
    let mut screen = Screen::connected(SESSION);
    let mut answer = screen.ask(crate::client::QuestionKind::Url, r#"{"message":"Go"}"#);
    screen.press(":").write("decline").press("enter");
    assert!(matches!(
        answer.try_recv(),
        Ok(crate::client::Answer::Decline)
    ));
}

#[test]
fn the_contexts_in_force_are_among_those_checked_for_collisions() {
    let named: HashMap<_, _> = keys::nameable_keys().collect();
    let sets = keys::context_sets(BINDINGS);
    for tab in ["1", "2", "3", "5", "6"] {
        for mut screen in [Screen::saved(SESSION), Screen::connected(SESSION)] {
            for binding in BINDINGS {
                // The screen is not drawn, because there are thousands of cases.
                for name in ["esc", "esc", tab, binding.keys[0]] {
                    screen.deliver(Event::Key(named[name]));
                }
                let contexts = screen.app.ui.key_contexts();
                let is_known = sets
                    .iter()
                    .any(|set| contexts.iter().all(|context| set.contains(context)));
                assert!(is_known, "`keys::context_sets` lacks {contexts:?}");
                assert!(
                    contexts.contains(&keys::KeyContext::Always),
                    "no palette in {contexts:?}"
                );
            }
        }
    }
}
