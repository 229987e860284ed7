//! Tests of reading test files, and of their checks.

use super::*;
use crate::protocol::Json;

fn variables() -> Variables {
    let pairs = [("id", "17"), ("word", "a \"b\".")];
    let entry = |(name, text): (&str, &str)| (name.to_owned(), untyped_value(text).unwrap());
    pairs.into_iter().map(entry).collect()
}

fn parse(steps: &str) -> Result<TestFile, Vec<Mistake>> {
    TestFile::parse(&format!("version = 1\n[[step]]\n{steps}"), &variables())
}

#[test]
fn a_placeholder_is_text_inside_quotes_and_a_value_outside() {
    let arguments =
        r#"{"a":{{id}},"b":"\"{{ id }}","c":{{word}},"d":"<{{word}}>","e":"{{!x}}","f":1.10}"#;
    let file = parse(&format!("tool = 't'\narguments = '{arguments}'")).unwrap();
    let params = file.steps[0].params(&variables()).unwrap();
    assert_eq!(
        params.get("arguments").unwrap().text(),
        r#"{"a":17,"b":"\"17","c":"a \"b\".","d":"<a \"b\".>","e":"{{x}}","f":1.10}"#
    );
    assert_eq!(escape_placeholders("{{a}} {{! b }}"), "{{!a}} {{!! b }}");
}

#[test]
fn each_check_accepts_the_right_values_only() {
    let result = r#"{"n":17,"big":9007199254740993,"none":null,"s":"order 17 is open",
        "list":[{"a":1,"b":2},{"a":3}],"text":"{\"x\":[1,2]}"}"#;
    let result = Json::parse(result).unwrap();
    for (path, check, is_met) in [
        ("n", "equals = 17.0", true),
        ("n", "equals = '17'", false),
        ("n", "equals = '{{id}}'", true),
        ("big", "equals = 9007199254740992", false),
        ("none", "equals_json = 'null'", true),
        ("none", "exists = true", true),
        ("other", "exists = false", true),
        ("other", "equals_json = 'null'", false),
        ("s", "contains = 'order {{id}}'", true),
        ("s", "contains = 'closed'", false),
        ("s", r"matches = '^order {{id}} is \w+$'", true),
        ("s", "matches = '^is'", false),
        ("list", "contains = { a = 1 }", true),
        ("list", "contains = { a = 2 }", false),
        ("list", "equals = [{ b = 2, a = 1 }, { a = 3 }]", true),
        ("list", "equals = [{ a = 1, b = 2 }]", false),
        ("list[0]", "equals = { a = 1 }", false),
        ("list[*].a", "equals = 3", true),
        ("text.x[1]", "equals = 2", true),
        ("text", "equals = { x = [1, 2] }", true),
    ] {
        let step = format!("tool = 't'\nexpect = [{{ path = 'result.{path}', {check} }}]");
        let file = parse(&step).unwrap();
        let expectation = &file.steps[0].expectations[0];
        let values = values_at(&expectation.path, Ok(result));
        let found = expectation.is_met(&values, &variables());
        assert_eq!(found, Some(is_met), "{path} {check}");
    }
}

#[test]
fn a_step_waits_for_the_one_before_it_and_for_its_values() {
    let file = parse(
        "tool = 'a'\nname = 'a'\nbackground = true\n\
         [[step]]\ntool = 'b'\nbackground = true\ncapture.x = 'result.x'\n\
         [[step]]\ntool = 'c'\n\
         [[step]]\ntool = 'd'\nafter = 'a'\narguments = '{\"x\": {{x}}}'",
    );
    let steps = file.unwrap().steps;
    let waits: Vec<_> = steps.iter().map(|step| step.waits_for.clone()).collect();
    assert_eq!(waits, [vec![], vec![], vec![], vec![0, 2, 1]]);
}

#[test]
fn a_mistake_has_its_line_and_a_way_out() {
    for (steps, line, phrase) in [
        ("tol = 't'", 3, "did you mean"),
        ("name = 'x'", 2, "needs tool"),
        ("tool = 't'\ncommand = 'rm'", 4, "names no server"),
        ("tool = 't'\nwithin = 5", 4, "like \"500ms\""),
        (
            "tool = 't'\narguments = '''\n{\n\"a\": 1,\n}\n'''",
            7,
            "not valid JSON",
        ),
        (
            "tool = 't'\narguments = '{\"a\": \"{{wrd}}\"}'",
            4,
            "--var wrd=VALUE",
        ),
        ("tool = 't'\noutcome = 'fine'", 4, "tool-error"),
        ("tool = 't'\noutcome = []", 4, "the list is empty"),
        (
            "tool = 't'\nfindings = 'stdout-nois'",
            4,
            "\"stdout-noise\"",
        ),
        ("tool = 't'\nafter = 'later'", 4, "no earlier step"),
        (
            "tool = 't'\ncapture.id = 'result.id'",
            4,
            "already has a value",
        ),
        (
            "tool = 't'\ncapture.x = 'content[0]'",
            4,
            "result.content[0]",
        ),
        (
            "tool = 't'\nexpect = [\n{ path = 'result' },\n]",
            5,
            "say what to expect",
        ),
        (
            "tool = 't'\n[[step.expect]]\npath = 'result'\nmatches = '('",
            6,
            "unclosed group",
        ),
        ("method = 'initialize'", 3, "handshake"),
        ("tool = 't", 3, "not valid TOML"),
    ] {
        let mistakes = parse(steps).unwrap_err();
        let is_right = mistakes[0].line == line && mistakes[0].message.contains(phrase);
        assert!(mistakes.len() == 1 && is_right, "{steps}: {mistakes:?}");
    }
    for (text, phrase) in [
        ("", "version = 1"),
        ("version = 2\nnew = 1", "upgrade"),
        ("version = 1", "no step"),
    ] {
        let mistakes = TestFile::parse(text, &variables()).unwrap_err();
        assert!(mistakes.len() == 1 && mistakes[0].message.contains(phrase));
    }
}
