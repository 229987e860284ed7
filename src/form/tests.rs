use proptest::prelude::*;

use super::*;

const GENERATED: [&str; 2] = [
    include_str!("../../tests/samples/schemas/pydantic.json"),
    include_str!("../../tests/samples/schemas/zod.json"),
];

/// The schemas that Pydantic and Zod made, by name.
pub(crate) fn generated() -> serde_json::Map<String, Value> {
    let parse = |file| serde_json::from_str::<serde_json::Map<_, _>>(file).unwrap();
    GENERATED.into_iter().flat_map(parse).collect()
}

fn form_with(schema: &Value, json: &str) -> Form {
    let mut form = Form::new(schema).unwrap();
    form.load(Json::parse(json).unwrap()).unwrap();
    form
}

impl Form {
    fn at(&self, pointer: &str) -> usize {
        self.rows.iter().position(|row| row.pointer.as_deref() == Some(pointer)).expect(pointer)
    }

    fn variant_at(&self, pointer: &str) -> &str {
        &self.rows[self.at(pointer)].shape().name
    }

    fn problems(&self) -> Vec<String> {
        let problem = |row: &Row| Some(format!("{} {}", row.label, row.problem.as_ref()?));
        self.rows.iter().filter_map(problem).collect()
    }
}

#[test]
fn a_new_form_holds_only_what_leaves_no_choice() {
    let schema = json!({
        "properties": {
            "version": { "const": 2 },
            "unit": { "enum": ["c", "f"] },
            "days": { "type": "integer", "default": 3 },
            "size": { "type": "integer", "default": 5 },
            "tags": { "type": "array" },
        },
        "required": ["version", "unit", "size", "tags"],
    });
    let form = Form::new(&schema).unwrap();
    assert_eq!(form.json(), r#"{"version":2,"size":5,"tags":[]}"#);
    assert_eq!(form.problems(), ["unit required"]);
}

#[test]
fn variants_are_recognised_and_named() {
    let schemas = generated();
    let order = form_with(&schemas["order"], r#"{"id":"7","payment":{"kind":"invoice"}}"#);
    assert_eq!([order.variant_at("/id"), order.variant_at("/payment")], ["string", "Invoice"]);
    let search = form_with(&schemas["search"], r#"{"filter":{"of":[{"field":"a","value":true}]}}"#);
    let names = ["/filter", "/filter/of/0", "/filter/of/0/value"].map(|it| search.variant_at(it));
    assert_eq!(names, ["all", "equals", "boolean"]);
    let source = form_with(&schemas["source"], r#"{"retries":1}"#);
    assert_eq!(source.rows[0].variants(), (vec!["with path", "with url, retries"], 1));
}

#[test]
fn a_problem_inside_a_union_shows_at_its_field() {
    let given =
        r#"{"id":1.5,"address":{"city":"x"},"payment":{"kind":"invoice","days":0},"lines":[{}]}"#;
    let problems = form_with(&generated()["order"], given).problems();
    let fields: Vec<_> = problems.iter().filter_map(|it| it.split(' ').next()).collect();
    assert_eq!(fields, ["id", "city", "days", "sku"], "{problems:?}");
}

#[test]
fn all_of_is_merged_and_the_chosen_variant_is_the_one_blamed() {
    let schema = json!({
        "allOf": [{ "$ref": "#/definitions/a%20b" }, { "properties": { "n": { "maximum": 5 } } }],
        "oneOf": [{ "required": ["x"] }, { "required": ["y", "z"] }],
        "definitions": { "a b": { "properties": { "n": { "type": "integer" } } } },
    });
    let mut form = form_with(&schema, r#"{"n":6}"#);
    assert_eq!(form.rows[form.at("/n")].shape().kind, Kind::Number);
    form.edit(0, Edit::NextVariant);
    assert_eq!(form.problems()[1..], ["y required", "z required"]);
    assert_eq!(form.json(), r#"{"n":6}"#);
}

#[test]
fn looking_through_variants_loses_nothing() {
    let given = r#"{"kind":"card","number":"1234","note":"hi","other":1.0}"#;
    let mut form = form_with(&generated()["payment"], given);
    form.edit(0, Edit::NextVariant);
    assert_eq!(form.json(), r#"{"kind":"invoice","note":"hi","other":1.0}"#);
    form.edit(0, Edit::NextVariant);
    assert_eq!(form.json(), given);
}

#[test]
fn titled_constants_are_one_choice() {
    let options = json!([{ "const": "r", "title": "Red" }, { "const": "g", "title": "Green" }]);
    let form = Form::new(&json!({ "properties": { "c": { "oneOf": options } } })).unwrap();
    let labels: Vec<_> = form.rows[0].shape().choices.iter().map(|it| &it.label).collect();
    assert_eq!(labels, ["Red (r)", "Green (g)"]);
    assert!(!form.rows[0].is_union());
}

/// Forty definitions, each of which is `level` around a reference to the next.
fn chain(level: impl Fn(Value) -> Value) -> Value {
    let link = |n: usize| (n.to_string(), level(json!({ "$ref": format!("#/$defs/{}", n + 1) })));
    let definitions: Value = (0..40).map(link).chain([("40".to_owned(), json!({}))]).collect();
    json!({ "$ref": "#/$defs/0", "$defs": definitions })
}

#[test]
fn a_schema_without_a_form_says_why() {
    let why = |schema| Form::new(&schema).err().unwrap();
    let address = "https://schemas.invalid/a.json";
    let external = json!({ "properties": { "a": { "$ref": address } } });
    assert_eq!(why(external), NoForm::External(address.to_owned()));
    assert!(matches!(why(json!({ "type": "text" })), NoForm::Broken(_)));
    assert!(matches!(why(json!({ "$ref": "#/$defs/gone" })), NoForm::Broken(_)));
    assert_eq!(why(json!({ "anyOf": [{ "$ref": "#" }] })), NoForm::TooDeep);
    assert_eq!(why(chain(|next| json!({ "allOf": [next, next] }))), NoForm::TooDeep);
}

#[test]
fn a_schema_that_multiplies_stays_small() {
    let doubling =
        chain(|next| json!({ "properties": { "a": next, "b": next }, "required": ["a", "b"] }));
    assert!(Form::new(&doubling).unwrap().rows.len() < 100);

    let names: Vec<_> = (0..1000).map(|n| n.to_string()).collect();
    let properties: Value = names.iter().map(|it| (it.clone(), json!({ "$ref": "#" }))).collect();
    let mut form = Form::new(&json!({ "properties": properties, "required": names })).unwrap();
    assert_eq!(form.rows.len(), 1000);
    form.edit(0, Edit::Open);
    assert_eq!(form.rows.len(), 2000);
}

#[test]
fn what_cannot_be_taken_apart_is_kept_whole() {
    let deep = format!("{}{}", "[".repeat(5000), "]".repeat(5000));
    let given = format!(r#"{{"twice":{{"a":1,"a":2}},"deep":{deep}}}"#);
    let mut form = form_with(&json!({}), &given);
    assert_eq!(form.json(), given);
    assert_eq!(form.load(Json::parse(r#"{"a":1,"a":2}"#).unwrap()), Err(NoForm::OddKeys));
    assert_eq!(form.load(Json::parse("[]").unwrap()), Err(NoForm::NoObject));
}

const SCALARS: &[&str] = &[
    "null",
    "true",
    "9007199254740993",
    "123456789012345678901234567890",
    "1.0",
    "-0",
    "1E+2",
    r#""""#,
    r#""card""#,
    r#""all""#,
    r#""null""#,
    r#""\u00e9\n\u001b界""#,
    r#""\ud800""#,
];
const KEYS: &[&str] = &[
    "id", "address", "payment", "kind", "lines", "labels", "name", "children", "twin", "filter",
    "op", "of", "value", "mode", "url", "", "a/b~",
];

fn objects(values: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    prop::collection::btree_map(prop::sample::select(KEYS), values, 0..5).prop_map(|members| {
        let members: Vec<_> = members.iter().map(|(key, it)| format!("\"{key}\":{it}")).collect();
        format!("{{{}}}", members.join(","))
    })
}

fn values() -> impl Strategy<Value = String> {
    prop::sample::select(SCALARS).prop_map(str::to_owned).prop_recursive(4, 30, 4, |inner| {
        let lists = prop::collection::vec(inner.clone(), 0..3);
        prop_oneof![lists.prop_map(|items| format!("[{}]", items.join(","))), objects(inner)]
    })
}

fn edits() -> impl Strategy<Value = Edit<'static>> {
    use Edit::*;
    let plain = vec![Unset, Clear, Empty, Null, Default, NextVariant, MoveUp, MoveDown, Undo];
    let typed = prop::sample::select([SCALARS, &["1e", "{", "", "[1, 2]"]].concat());
    prop_oneof![
        3 => prop::sample::select(plain),
        2 => Just(Open),
        1 => (0..2_usize).prop_map(Choose),
        1 => prop::sample::select(KEYS).prop_map(AddKey),
        3 => (prop::sample::select(vec![Entry::Text, Entry::Json]), typed)
            .prop_map(|(entry, text)| Type(entry, text)),
    ]
}

/// What a form shows, but for the fields that hold nothing.
fn filled(form: &Form) -> Vec<(&str, &Content)> {
    let rows = form.rows.iter().filter(|row| row.content != Content::Unset);
    rows.filter_map(|row| Some((row.pointer.as_deref()?, &row.content))).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, ..crate::testing::seeded() })]

    #[test]
    fn form_to_json_to_form_loses_nothing(
        schema in prop::sample::select(generated().into_iter().map(|it| it.1).collect::<Vec<_>>()),
        given in objects(values()),
        edits in prop::collection::vec((any::<prop::sample::Index>(), edits()), 0..25),
    ) {
        let mut form = form_with(&schema, &given);
        prop_assert_eq!(form.json(), given);
        for (row, edit) in edits {
            form.edit(row.index(form.rows.len()), edit);
        }
        let again = form_with(&schema, &Json::parse(&form.json()).unwrap().pretty());
        prop_assert_eq!(again.json(), form.json());
        // JSON that was typed into one field comes back as several, so there may be more.
        let shown = filled(&again);
        for (pointer, content) in filled(&form) {
            let is_typed_whole = matches!(content, Content::Value(it) if it.starts_with('['));
            prop_assert!(is_typed_whole || shown.contains(&(pointer, content)), "{pointer}");
        }
    }
}
