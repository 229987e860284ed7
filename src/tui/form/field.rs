//! What a schema says about one value. It is worked out when a row first needs it.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::limits;
use crate::protocol::Json;
use crate::protocol::schema::{
    Alternative, ExactValue, MergedSchema, alternatives, is_same_value, pointer_to,
};
use crate::text;

/// A field that is read from its subschemas on first use, because a schema may be recursive.
/// Without any subschema, it allows every value.
#[derive(Default)]
pub(super) struct LazyField {
    /// The JSON Pointers of the subschemas that apply.
    subschemas: Vec<String>,
    field: OnceLock<Arc<FormField>>,
}

/// All that a schema allows at one place in a value.
pub(super) struct FormField {
    /// There is at least one. Null is not a variant, because the user can make any field null.
    pub(super) variants: Vec<FieldVariant>,
    pub(super) is_nullable: bool,
    pub(super) title: Option<String>,
}

/// The kind of value that a variant holds, which decides how it is edited.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::tui) enum ValueKind {
    #[default]
    Any,
    Text,
    Number,
    /// An enum, a constant or a boolean.
    Choice,
    List,
    Object,
}

/// One branch of a union, or the whole field if it is not a union.
#[derive(Default)]
pub(in crate::tui) struct FieldVariant {
    pub(in crate::tui) kind: ValueKind,
    /// A short name that tells the variant from the field's other variants.
    pub(in crate::tui) name: String,
    pub(in crate::tui) description: String,
    /// Phrases such as "at most 5".
    pub(in crate::tui) limits: Vec<String>,
    /// The default as JSON text.
    pub(in crate::tui) default: Option<String>,
    pub(in crate::tui) choices: Vec<FieldChoice>,
    /// Read on first use, because an object may have thousands of properties, and each may be a
    /// large object too.
    properties: OnceLock<Vec<ObjectProperty>>,
    /// Whether the form offers to add keys that are not properties.
    pub(super) is_map: bool,
    /// The field of each such key.
    pub(super) map_values: LazyField,
    /// The fields of a list's first items.
    pub(super) prefix_items: Vec<LazyField>,
    /// The field of a list's other items.
    pub(super) items: LazyField,
    pub(super) max_items: Option<u64>,
    /// The subschemas that the variant was made from.
    pub(super) subschemas: Alternative,
}

/// One allowed value of an enum, a constant or a boolean.
pub(in crate::tui) struct FieldChoice {
    pub(in crate::tui) json: String,
    /// The value without quotes, after its title if it has one.
    pub(in crate::tui) label: String,
    /// The value without quotes, and without its title.
    unquoted: String,
}

/// A member that an object's schema describes or requires.
pub(super) struct ObjectProperty {
    pub(super) name: String,
    pub(super) is_required: bool,
    /// The only allowed value as JSON text, if there is only one. Tags tell variants apart.
    pub(super) tag: Option<String>,
    pub(super) field: LazyField,
}

impl LazyField {
    /// The field of a schema's top level.
    pub(super) fn root() -> Self {
        Self::new(vec![String::new()])
    }

    fn new(subschemas: Vec<String>) -> Self {
        Self {
            subschemas,
            field: OnceLock::new(),
        }
    }

    pub(super) fn get(&self, root: &ExactValue) -> &Arc<FormField> {
        self.field
            .get_or_init(|| Arc::new(FormField::read(&self.subschemas, root)))
    }
}

impl FormField {
    fn read(subschemas: &[String], root: &ExactValue) -> Self {
        let all = alternatives(subschemas, root);
        let mut uses = HashMap::<&str, usize>::new();
        for pointer in all.iter().flatten() {
            *uses.entry(pointer).or_default() += 1;
        }
        let mut variants = Vec::<FieldVariant>::new();
        let mut is_nullable = false;
        for alternative in &all {
            let merged = MergedSchema::new(alternative, root);
            let unshared = alternative
                .iter()
                .filter(|pointer| uses[pointer.as_str()] < all.len());
            let unshared = MergedSchema::new(unshared, root);
            for type_name in merged.types() {
                if type_name == "null" {
                    is_nullable = true;
                    continue;
                }
                let variant = FieldVariant {
                    subschemas: alternative.clone(),
                    ..FieldVariant::read(type_name, &merged, &unshared)
                };
                // A union of constants is one list to choose from.
                match variants
                    .iter_mut()
                    .find(|earlier| earlier.kind == ValueKind::Choice)
                {
                    Some(earlier) if variant.kind == ValueKind::Choice => {
                        earlier.choices.extend(variant.choices);
                        earlier.name = "choice".to_owned();
                    }
                    _ => variants.push(variant),
                }
            }
        }
        if variants.is_empty() {
            variants.push(FieldVariant {
                name: "any JSON".to_owned(),
                ..FieldVariant::default()
            });
        }
        if variants.len() > 1 {
            name_objects_by_tag(&mut variants, root);
            make_names_distinct(&mut variants, root);
        }
        let title = MergedSchema::new(subschemas, root)
            .string("title")
            .filter(|title| !title.trim().is_empty());
        Self {
            variants,
            is_nullable,
            title: title.map(|title| text::shorten(title, 200).into()),
        }
    }

    /// The title, unless it only spells `key` differently, as the titles that Pydantic generates do.
    pub(super) fn title_unlike(&self, key: &str) -> Option<&str> {
        let letters = |name: &str| name.to_lowercase().replace(['_', '-', ' '], "");
        self.title
            .as_deref()
            .filter(|title| letters(title) != letters(key))
    }
}

/// Names each object that has no name of its own after the value of its tag.
fn name_objects_by_tag(variants: &mut [FieldVariant], root: &ExactValue) {
    for variant in variants
        .iter_mut()
        .filter(|variant| variant.name == "object")
    {
        let tag = variant
            .properties(root)
            .iter()
            .find_map(|property| property.tag.as_deref());
        if let Some(tag) = tag {
            variant.name = text::shorten(tag.trim_matches('"'), 40).into();
        }
    }
}

/// Renames variants that have the same name, after the properties that not all variants have.
fn make_names_distinct(variants: &mut [FieldVariant], root: &ExactValue) {
    let mut name_counts = HashMap::<_, usize>::new();
    let mut property_counts = HashMap::<_, usize>::new();
    let key_of = |property: &ObjectProperty| (property.name.clone(), property.is_required);
    for variant in &*variants {
        *name_counts.entry(variant.name.clone()).or_default() += 1;
        for property in variant.properties(root) {
            *property_counts.entry(key_of(property)).or_default() += 1;
        }
    }
    let variant_count = variants.len();
    for (position, variant) in variants.iter_mut().enumerate() {
        if name_counts[&variant.name] == 1 {
            continue;
        }
        let mut unshared: Vec<_> = variant.properties(root).iter().collect();
        unshared.retain(|property| property_counts[&key_of(property)] < variant_count);
        if unshared.iter().any(|property| property.is_required) {
            unshared.retain(|property| property.is_required);
        }
        let keys: Vec<_> = unshared
            .iter()
            .take(3)
            .map(|property| property.name.as_str())
            .collect();
        let keys = keys.join(", ");
        variant.name = if keys.is_empty() {
            format!("{} {}", variant.name, position + 1)
        } else {
            format!("with {keys}")
        };
    }
}

impl FieldVariant {
    /// `unshared` holds those subschemas of `merged` that some other variant lacks.
    fn read(type_name: &str, merged: &MergedSchema, unshared: &MergedSchema) -> Self {
        let mut variant = Self {
            name: type_name.to_owned(),
            description: merged.string("description").unwrap_or_default().to_owned(),
            limits: limits::describe(|keyword| Some(unquote(&merged.json(keyword)?))),
            default: merged.json("default"),
            choices: read_choices(type_name, merged, unshared),
            ..Self::default()
        };
        variant.kind = match type_name {
            _ if !variant.choices.is_empty() => ValueKind::Choice,
            "string" => ValueKind::Text,
            "number" | "integer" => ValueKind::Number,
            "array" => ValueKind::List,
            "object" => ValueKind::Object,
            _ => ValueKind::Any,
        };
        match variant.kind {
            ValueKind::Choice if variant.choices.len() == 1 => variant.name = "constant".to_owned(),
            ValueKind::Choice if type_name != "boolean" => variant.name = "choice".to_owned(),
            ValueKind::List => variant.read_list(merged),
            ValueKind::Object => variant.read_object(merged, unshared),
            _ => {}
        }
        variant
    }

    fn read_list(&mut self, merged: &MergedSchema) {
        // Before JSON Schema 2020-12, a tuple was a list under `items`.
        let mut candidates = merged.all("prefixItems").chain(merged.all("items"));
        let tuple =
            candidates.find_map(|(pointer, value)| Some((pointer, value.as_array()?.len())));
        if let Some((pointer, count)) = tuple {
            self.prefix_items = (0..count)
                .map(|index| LazyField::new(vec![format!("{pointer}/{index}")]))
                .collect();
        }
        self.items = field_under("items", merged);
        let items = merged.first("items");
        self.max_items = merged.first("maxItems").and_then(Value::as_u64);
        if self.max_items.is_none() && items == Some(&Value::Bool(false)) {
            self.max_items = Some(self.prefix_items.len() as u64);
        }
        self.name = match items.and_then(|items| items["type"].as_str()) {
            Some(item_type) => format!("list of {item_type}s"),
            None => "list".to_owned(),
        };
    }

    fn read_object(&mut self, merged: &MergedSchema, unshared: &MergedSchema) {
        let first_pattern = merged
            .all("patternProperties")
            .find_map(|(pointer, patterns)| {
                Some(pointer_to(&pointer, patterns.as_object()?.keys().next()?))
            });
        let has_properties = merged.first("properties").is_some();
        let allows_other_keys = match merged.first("additionalProperties") {
            Some(others) => others != false,
            None => !has_properties,
        };
        self.is_map = first_pattern.is_some() || allows_other_keys;
        self.map_values = field_under("additionalProperties", merged);
        if self.map_values.subschemas.is_empty()
            && let Some(pointer) = first_pattern
        {
            self.map_values.subschemas.push(pointer);
        }

        // Zod gives names such as `__schema0` to definitions that have none.
        let definition = definition_name(unshared).filter(|name| !name.starts_with("__"));
        let is_only_map = self.is_map && !has_properties && merged.first("required").is_none();
        let name = match unshared.string("title").or(definition) {
            Some(name) => name,
            None if is_only_map => "map",
            None => "object",
        };
        self.name = text::shorten(name, 40).into();
    }

    /// An object's properties in the schema's order, and then those that are only required.
    pub(super) fn properties(&self, root: &ExactValue) -> &[ObjectProperty] {
        if self.kind != ValueKind::Object {
            return &[];
        }
        self.properties
            .get_or_init(|| read_properties(&MergedSchema::new(&self.subschemas, root)))
    }

    /// The field of a list's item at `index`.
    pub(super) fn item_field(&self, index: usize) -> &LazyField {
        self.prefix_items.get(index).unwrap_or(&self.items)
    }

    pub(in crate::tui) fn choice_labels(&self) -> Vec<&str> {
        self.choices
            .iter()
            .map(|choice| choice.label.as_str())
            .collect()
    }

    /// How to show the value `json`: with its title if it is a choice that has one.
    pub(in crate::tui) fn label_of<'a>(&'a self, json: &'a str) -> &'a str {
        match self.choice_of(json).map(|index| &self.choices[index]) {
            Some(choice) if choice.label != choice.unquoted => &choice.label,
            _ => json,
        }
    }

    /// The index of the choice that is spelled `json`, or else of one with the same value.
    pub(super) fn choice_of(&self, json: &str) -> Option<usize> {
        self.find_choice(|choice| choice.json == json)
            .or_else(|| self.find_choice(|choice| is_same_value(&choice.json, json)))
    }

    /// The index of the choice that the user means by `name`, which is a value or else a title.
    pub(in crate::tui) fn choice_named(&self, name: &str) -> Option<usize> {
        let matches_in_any_case = |choice: &FieldChoice| {
            let title = choice
                .label
                .strip_suffix(&format!(" ({})", choice.unquoted))
                .unwrap_or_default();
            [&*choice.unquoted, &*choice.label, title]
                .iter()
                .any(|known| known.eq_ignore_ascii_case(name))
        };
        self.find_choice(|choice| choice.json == name)
            .or_else(|| self.find_choice(|choice| choice.unquoted == name))
            .or_else(|| self.choice_of(name))
            .or_else(|| self.find_choice(matches_in_any_case))
    }

    fn find_choice(&self, is_wanted: impl Fn(&FieldChoice) -> bool) -> Option<usize> {
        self.choices.iter().position(is_wanted)
    }
}

fn read_properties(merged: &MergedSchema) -> Vec<ObjectProperty> {
    let lists = merged
        .all("required")
        .filter_map(|(_, names)| names.as_array());
    let required_in_order: Vec<_> = lists.flatten().filter_map(Value::as_str).collect();
    let required: HashSet<_> = required_in_order.iter().copied().collect();

    let mut named = merged.properties();
    let mut seen: HashSet<_> = named.iter().map(|(name, _)| *name).collect();
    for name in required_in_order {
        if seen.insert(name) {
            named.push((name, Vec::new()));
        }
    }
    let property = |(name, subschemas): (&str, Vec<String>)| ObjectProperty {
        name: name.to_owned(),
        is_required: required.contains(name),
        tag: subschemas
            .iter()
            .rev()
            .find_map(|pointer| only_value(pointer, merged.root)),
        field: LazyField::new(subschemas),
    };
    named.into_iter().map(property).collect()
}

/// The value as JSON text, if the subschema at `pointer` allows only one.
fn only_value(pointer: &str, root: &ExactValue) -> Option<String> {
    match &allowed_values(pointer, root.pointer(pointer)?)?[..] {
        [only] => root.json_at(only),
        _ => None,
    }
}

/// The field whose subschemas are the values of `keyword`.
fn field_under(keyword: &'static str, merged: &MergedSchema) -> LazyField {
    let subschemas = merged.all(keyword).filter(|(_, value)| value.is_object());
    LazyField::new(subschemas.map(|(pointer, _)| pointer).collect())
}

/// The name under which one of the subschemas is defined in `$defs` or `definitions`.
fn definition_name<'a>(merged: &MergedSchema<'a>) -> Option<&'a str> {
    merged
        .parts
        .iter()
        .find_map(|(pointer, _)| match pointer.rsplit_once('/')? {
            ("/$defs" | "/definitions", name) => Some(name),
            _ => None,
        })
}

fn read_choices(
    type_name: &str,
    merged: &MergedSchema,
    unshared: &MergedSchema,
) -> Vec<FieldChoice> {
    let lists = merged
        .parts
        .iter()
        .filter_map(|(pointer, schema)| allowed_values(pointer, schema));
    let values: Vec<_> = match lists.min_by_key(Vec::len) {
        Some(pointers) => pointers
            .iter()
            .filter_map(|pointer| merged.root.json_at(pointer))
            .collect(),
        None if type_name == "boolean" => vec!["true".to_owned(), "false".to_owned()],
        None => Vec::new(),
    };
    let constant_title = if values.len() == 1 {
        unshared.string("title")
    } else {
        None
    };
    let mut choices = Vec::new();
    for (index, json) in values.into_iter().enumerate() {
        let enum_title = merged
            .first("enumNames")
            .and_then(|names| names[index].as_str());
        let unquoted = unquote(&json);
        let label = match enum_title.or(constant_title) {
            Some(title) => format!("{title} ({unquoted})"),
            None => unquoted.clone(),
        };
        choices.push(FieldChoice {
            json,
            label,
            unquoted,
        });
    }
    choices
}

/// The pointers of the values in the `const` or `enum` of `schema`, which is at `pointer`.
fn allowed_values(pointer: &str, schema: &Value) -> Option<Vec<String>> {
    if schema.get("const").is_some() {
        return Some(vec![format!("{pointer}/const")]);
    }
    let count = schema["enum"].as_array()?.len();
    Some(
        (0..count)
            .map(|index| format!("{pointer}/enum/{index}"))
            .collect(),
    )
}

/// The content of a string that is not empty, and any other JSON as it is.
fn unquote(json: &str) -> String {
    match Json::parse(json).ok().and_then(Json::string) {
        Some(string) if !string.is_empty() => string.into_owned(),
        _ => json.to_owned(),
    }
}
