//! Filling in forms from the keyboard.

use serde_json::{Value, json};

use super::*;
use crate::client::{Answer, QuestionKind};
use crate::tui::form::tests::generated;

impl Screen {
    fn with_tool(tool: &Value) -> Self {
        // A script's words are separated by spaces.
        let tools = json!({ "tools": [tool] })
            .to_string()
            .replace(' ', r"\u0020");
        Self::connected(&format!(
            "0 client ask 1 tools/list\n1 server result 1 {tools}"
        ))
    }

    /// The editor of a tool with this schema.
    pub(super) fn with_form(schema: &Value) -> Self {
        let mut screen = Self::with_tool(&json!({ "name": "t", "inputSchema": schema }));
        screen.press("2 enter");
        screen
    }

    /// Types `script`, in which key names stand between angle brackets.
    pub(super) fn fill(&mut self, script: &str) -> &mut Self {
        for (position, part) in script.split(['<', '>']).enumerate() {
            _ = if position % 2 == 0 {
                self.write(part)
            } else {
                self.press(part)
            };
        }
        self
    }

    #[track_caller]
    pub(super) fn sends(&mut self, arguments: &str) {
        self.press("ctrl-s").hides("Arguments for");
        let expected = format!(r#"send tools/call {{"name":"t","arguments":{arguments}}}"#);
        assert_eq!(self.command(), expected);
    }

    #[track_caller]
    pub(super) fn shows_row(&mut self, words: &[&str]) -> &mut Self {
        let text = self.text();
        let has_all = |line: &str| words.iter().all(|word| line.contains(word));
        assert!(
            text.lines().any(has_all),
            "no line with {words:?} on\n{text}"
        );
        self
    }
}

pub(super) fn with_properties(properties: &Value) -> Screen {
    Screen::with_form(&json!({ "type": "object", "properties": properties }))
}

#[test]
fn unset_empty_and_null_differ_and_a_default_is_sent_only_if_taken() {
    let text = json!({ "type": "string", "default": "x" });
    let mut screen =
        with_properties(&json!({ "a": text, "b": text, "c": text, "d": text, "e": text }));
    screen.fill("<ctrl-q tab ctrl-l tab>gone<ctrl-u tab → tab>");
    screen
        .shows_row(&[" a ", r#""""#])
        .shows_row(&[" b ", "null"]);
    screen.shows_row(&[" c ", "unset", r#"default "x""#]);
    screen.press("ctrl-s").sends(r#"{"a":"","b":null,"d":"x"}"#);
}

#[test]
fn a_default_and_a_constant_are_sent_as_the_server_wrote_them() {
    let schema = r#"{"properties":{"a":{"default":123456789012345678901234567890},"b":{"const":1.10}},"required":["b"]}"#;
    let tools = format!(r#"{{"tools":[{{"name":"t","inputSchema":{schema}}}]}}"#);
    let mut screen = Screen::connected(&format!(
        "0 client ask 1 tools/list\n1 server result 1 {tools}"
    ));
    screen
        .press("2 enter →")
        .sends(r#"{"a":123456789012345678901234567890,"b":1.10}"#);
}

#[test]
fn a_problem_shows_at_its_field_while_typing_and_can_be_sent_anyway() {
    let mut screen = with_properties(&json!({ "n": { "type": "integer", "maximum": 10 } }));
    screen
        .write("1")
        .shows("✓ valid")
        .write("1")
        .shows_row(&["▶ n", "✗ 11 is greater"]);
    screen
        .write("x")
        .press("ctrl-s")
        .shows("ctrl-s again sends it anyway");
    screen.write("y").press("ctrl-s").sends(r#"{"n":"11xy"}"#);
}

#[test]
fn a_pydantic_model_with_nesting_and_unions_is_filled_in() {
    let mut screen = Screen::with_form(&generated()["order"]);
    screen.fill("<ctrl-y>7<tab tab>Oslo<tab enter>59.90<tab>1.0<tab → tab tab>30<tab tab tab>");
    screen
        .fill("a<tab tab enter>b<tab>9007199254740993<ctrl-k>")
        .shows("Invoice 2/2");
    screen
        .fill("<tab tab tab tab tab enter>x<enter>1<tab tab>h<tab space>")
        .shows("✓ valid");
    screen.sends(concat!(
        r#"{"id":"7","address":{"city":"Oslo","position":[59.90,1.0]},"#,
        r#""payment":{"kind":"invoice","days":30},"#,
        r#""lines":[{"sku":"b","count":9007199254740993},{"sku":"a"}],"labels":{"x":1},"priority":"high","gift":true}"#,
    ));
}

#[test]
fn a_recursive_pydantic_model_unfolds_on_demand() {
    let mut screen = Screen::with_form(&generated()["tree"]);
    screen
        .fill("a<enter enter>b<enter enter>c<tab tab enter>d")
        .shows("✓ valid");
    screen.sends(
        r#"{"name":"a","children":[{"name":"b","children":[{"name":"c","twin":{"name":"d"}}]}]}"#,
    );
}

#[test]
fn a_recursive_zod_union_is_filled_in_whichever_the_draft() {
    for name in ["search", "search-draft-7"] {
        let mut screen = Screen::with_form(&generated()[name]);
        screen
            .fill("<→ tab tab tab enter enter>age<tab ctrl-y>4.0")
            .shows("✓ valid");
        screen.sends(r#"{"filter":{"op":"all","of":[{"op":"equals","field":"age","value":4.0}]}}"#);
    }
}

#[test]
fn a_union_at_the_root_has_a_row_to_choose_it() {
    let mut screen = Screen::with_form(&generated()["source"]);
    screen.shows("with path 1/2").fill("<→ tab>w<tab>u<tab>2");
    screen.sends(r#"{"mode":"write","url":"u","retries":2}"#);
    let mut screen = Screen::with_form(&generated()["payment"]);
    screen
        .shows("Card 1/2")
        .fill("<tab tab>1234")
        .sends(r#"{"kind":"card","number":"1234"}"#);
}

#[test]
fn items_are_added_moved_and_removed_and_that_is_undone() {
    let mut screen = with_properties(&json!({ "l": { "items": { "type": "string" } } }));
    screen.fill("a<enter>b<enter>c<ctrl-k ctrl-k ↓ ctrl-u ctrl-u ctrl-z>");
    screen.sends(r#"{"l":["c","b"]}"#);
}

#[test]
fn nothing_is_lost_between_form_and_json() {
    let mut screen = with_properties(&json!({ "n": { "type": "number" } }));
    screen
        .fill("1.0<ctrl-t>")
        .shows(r#""n": 1.0"#)
        .fill(r#", "extra": [tru<ctrl-t>"#);
    screen
        .shows("Not JSON")
        .shows("[tru")
        .fill("<↑ end>e]<ctrl-t>")
        .shows_row(&["extra", "1 item"]);
    screen.sends(r#"{"n":1.0,"extra":[true]}"#);
}

#[test]
fn text_of_several_lines_is_typed_pasted_or_handed_to_the_editor() {
    let mut screen = with_properties(&json!({ "text": { "type": "string" } }));
    screen.fill("a<ctrl-g>");
    assert_eq!(
        screen.external_draft,
        Some(ExternalDraft::Json("{\n  \"text\": \"a\"\n}".into()))
    );
    screen
        .press("ctrl-o")
        .input(Event::Paste("b\r\"c\"".into()));
    screen.fill("<enter>d<ctrl-g>");
    assert_eq!(
        screen.external_draft,
        Some(ExternalDraft::Text("a\nb\n\"c\"\nd".into()))
    );
    screen
        .app
        .ui
        .on_external_edit(Ok(ExternalDraft::Text("\u{1b}\n".into())));
    screen
        .shows(r#""\u001b\n""#)
        .sends(r#"{"text":"\u001b\n"}"#);
}

#[test]
fn a_schema_without_a_form_leaves_json_and_the_reason() {
    let mut screen = with_properties(&json!({ "a": { "$ref": "https://schemas.invalid/a" } }));
    screen.shows("No form: the schema refers to https://schemas.invalid/a");
    screen.write(r#""a":1"#).sends(r#"{"a":1}"#);
}

#[test]
fn a_destructive_tool_is_labelled_in_the_list_and_the_editor() {
    let mut screen =
        Screen::with_tool(&json!({ "name": "t", "annotations": { "destructiveHint": true } }));
    screen
        .press("2")
        .shows("▶ t ! destructive")
        .press("enter")
        .shows("for t ! destructive");
    Screen::with_tool(&json!({ "name": "t" }))
        .press("2")
        .hides("destructive");
}

#[test]
fn an_elicitation_is_a_form_too() {
    let schema = json!({ "properties": {
        "age": { "type": "integer", "minimum": 18 },
        "pets": { "type": "array", "items": { "anyOf": [{ "const": "c", "title": "Cat" }, { "const": "d" }] } },
    } });
    let mut screen = Screen::connected(SESSION);
    let params = json!({ "message": "Who?", "requestedSchema": schema }).to_string();
    let mut answer = screen.ask(QuestionKind::Form, &params);
    screen
        .fill("2<tab enter space>")
        .shows("Cat (c)")
        .press("ctrl-s")
        .shows("sends it anyway");
    screen.fill("1<ctrl-s>");
    assert_eq!(
        accepted(answer.try_recv().unwrap()),
        r#"{"age":21,"pets":["c"]}"#
    );
}

pub(super) fn accepted(answer: Answer) -> String {
    let Answer::Accept(fields) = answer else {
        panic!("{answer:?}")
    };
    fields.view().compact()
}

#[test]
fn an_elicitation_shows_titles_and_keeps_its_numbers() {
    let schema = json!({ "properties": {
        "n": { "type": "number", "title": "Your share" },
        "c": { "enum": ["r", "g"], "enumNames": ["Red", "Green"], "default": "g" },
    } });
    let mut screen = Screen::connected(SESSION);
    let params = json!({ "message": "Who?", "requestedSchema": schema }).to_string();
    let mut answer = screen.ask(QuestionKind::Form, &params);
    screen
        .shows("▶ Your share")
        .shows("default Green (g)")
        .fill("9007199254740993.10<ctrl-s>");
    assert_eq!(
        accepted(answer.try_recv().unwrap()),
        r#"{"n":9007199254740993.10}"#
    );
}

#[test]
fn the_shell_s_keys_for_start_and_end_move_in_text() {
    let mut screen = with_properties(&json!({ "s": { "type": "string", "title": "Street" } }));
    screen
        .shows("Street · string")
        .fill("b<ctrl-a>a<ctrl-e>c")
        .sends(r#"{"s":"abc"}"#);
}

#[test]
fn a_choice_takes_its_default_or_what_is_pasted() {
    let colour = json!({ "enum": ["red", "green"], "default": "green" });
    let flag = json!({ "type": "boolean", "default": false });
    let mut screen = with_properties(&json!({ "a": flag, "b": colour, "c": colour }));
    screen
        .press("→ tab → tab")
        .input(Event::Paste("pink".into()));
    screen
        .shows_row(&["▶ c", "pink", "✗"])
        .input(Event::Paste("Red\n".into()));
    screen.sends(r#"{"a":false,"b":"green","c":"red"}"#);
}

#[test]
fn a_map_s_key_is_renamed_in_its_place_unless_the_name_is_taken() {
    let map = json!({ "type": "object", "additionalProperties": { "type": "number" } });
    let mut screen = Screen::with_form(&map);
    screen
        .fill("a<enter>1.0<tab>b<enter>2<↑ f2 backspace>b<enter>")
        .shows("that key is taken");
    screen
        .fill("x<esc>")
        .shows_row(&["▶ a ", "1.0"])
        .fill("<f2>x<enter>")
        .shows("▶ ax ");
    screen
        .fill("<f2>y<enter ctrl-z>")
        .sends(r#"{"ax":1.0,"b":2}"#);
}

#[test]
fn a_value_stays_in_its_column_when_it_gets_the_focus() {
    let mut screen =
        with_properties(&json!({ "a": { "type": "string" }, "b": { "type": "boolean" } }));
    let columns = |screen: &mut Screen| {
        let text = screen.text();
        let rows = text.lines().filter(|line| !line.contains("ctrl-u"));
        rows.filter_map(|line| Some(line[..line.find("unset")?].chars().count()))
            .collect::<Vec<_>>()
    };
    let before = columns(&mut screen);
    assert_eq!(before, [before[0]; 2]);
    assert_eq!(columns(screen.press("tab")), before);
}

#[test]
fn a_dialog_draws_at_every_size() {
    let message = "Long. ".repeat(400);
    let params = json!({ "message": message, "url": "https://example.com", "requestedSchema": generated()["order"] });
    for kind in [
        QuestionKind::Form,
        QuestionKind::Url,
        QuestionKind::Sampling,
    ] {
        let mut screen = Screen::connected(SESSION);
        let _answer = screen.ask(kind, &params.to_string());
        for (width, height) in [(40, 14), (80, 24), (200, 60)] {
            screen.terminal.backend_mut().resize(width, height);
            screen.shows("[ accept ]").shows("reports");
        }
    }
}

#[test]
fn a_short_question_takes_only_its_line() {
    let mut screen = Screen::connected(SESSION);
    let _answer = screen.ask(
        QuestionKind::Form,
        r#"{"message":"Who?","requestedSchema":{}}"#,
    );
    assert_eq!(screen.find("Your answer").1, screen.find("Who?").1 + 2);
}

#[test]
fn the_row_of_the_top_level_offers_only_keys_that_work_there() {
    let mut screen = Screen::with_form(&generated()["payment"]);
    screen.hides("ctrl-u").press("tab").shows("ctrl-u");
}

#[test]
fn the_summary_names_every_type_of_an_argument() {
    let schema = json!({ "properties": {
        "u": { "anyOf": [{ "type": "integer" }, { "type": "string" }] },
        "s": { "type": ["string", "null"] },
    } });
    let mut screen = Screen::with_tool(&json!({ "name": "t", "inputSchema": schema }));
    screen
        .press("2")
        .shows("u  integer | string")
        .shows("s  string | null");
}

#[test]
fn a_template_needs_the_variables_of_its_path() {
    let variables = crate::tui::panes::subject::variables("a://{x}/{+y,z:2}{/p*}{?q,r}{&s}");
    let needed: Vec<_> = variables
        .iter()
        .filter(|(_, is_needed)| *is_needed)
        .map(|(name, _)| *name)
        .collect();
    assert_eq!(needed, ["x", "y", "z", "p"]);

    let listed = r#"{"resourceTemplates":[{"uriTemplate":"note://{name}{?page}"}]}"#;
    let mut screen = Screen::connected(&format!(
        "0 client ask 1 resources/templates/list\n1 server result 1 {listed}"
    ));
    screen
        .press("3 enter")
        .shows_row(&["name*", "required"])
        .write("a")
        .shows("✓ valid");
    screen.press("ctrl-q").shows("✗ 1 problem");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, ..crate::testing::seeded() })]

    #[test]
    fn no_keys_or_size_bring_a_form_to_panic_or_show_a_control_character(
        keys in prop::collection::vec(prop::sample::select(vec![
            "enter", "enter", "tab", "tab", "↑", "←", "→", "pgdn", "end", "界", "1", "ctrl-t",
            "ctrl-u", "ctrl-q", "ctrl-l", "ctrl-y", "ctrl-j", "ctrl-k", "ctrl-z", "ctrl-o",
            "f2", "space", "backspace",
        ]), 40),
        size in (36..130_u16, 12..30_u16),
    ) {
        let hostile = r"\u001b]0;x\u0007\u202e界";
        let schema = ["city", "low", "Card", "Where"]
            .iter()
            .fold(generated()["order"].to_string(), |all, word| all.replace(&format!("\"{word}\""), &format!("\"{hostile}\"")));
        let mut screen = Screen::with_form(&serde_json::from_str(&schema).unwrap());
        screen.terminal.backend_mut().resize(size.0, size.1);
        for key in keys {
            let text = if key == "界" { screen.write(key) } else { screen.press(key) }.text();
            prop_assert_eq!(&crate::text::escape_block(&text), &text);
        }
    }
}
