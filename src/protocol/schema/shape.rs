//! A small language for the structure of the protocol's own messages, and its checker.
//!
//! The checker reads the sender's text in place, so every result of a long recording can be checked.
//! [`super::results`] has the shapes themselves.

use std::fmt::{self, Display};

use smallvec::SmallVec;

use crate::protocol::{Json, JsonPath, PathStep, Revision};
use crate::text;

/// What a JSON value must look like.
#[derive(Clone, Copy)]
pub(super) enum JsonShape {
    String,
    Base64,
    Boolean,
    Integer,
    /// An integer that is not negative.
    Count,
    /// A number from 0 to 1.
    Fraction,
    /// One of these strings.
    OneOf(&'static [&'static str]),
    Nullable(&'static JsonShape),
    Array(&'static JsonShape),
    /// One value, or an array of such values.
    OneOrMany(&'static JsonShape),
    /// An object whose values all have one shape.
    Map(&'static JsonShape),
    /// An object with these fields. Other keys are legal.
    Object(&'static [FieldShape]),
    /// An object whose `type` names one of these fields, which gives its shape.
    Tagged(&'static [FieldShape]),
    /// An object that has the first shape if it has this key, and otherwise the second.
    IfKey(&'static str, &'static JsonShape, &'static JsonShape),
}

/// A member of an object, and the revisions that define it.
#[derive(Clone, Copy)]
pub(super) struct FieldShape {
    name: &'static str,
    shape: JsonShape,
    is_required: bool,
    /// The first revision that has the field, unless it has been there from the start.
    first: Option<Revision>,
    /// The last revision that has the field, if a later one removed it.
    last: Option<Revision>,
}

pub(super) const fn required(name: &'static str, shape: JsonShape) -> FieldShape {
    FieldShape {
        name,
        shape,
        is_required: true,
        first: None,
        last: None,
    }
}

pub(super) const fn optional(name: &'static str, shape: JsonShape) -> FieldShape {
    FieldShape {
        is_required: false,
        ..required(name, shape)
    }
}

impl FieldShape {
    pub(super) const fn since(self, first: Revision) -> Self {
        Self {
            first: Some(first),
            ..self
        }
    }

    pub(super) const fn until(self, last: Revision) -> Self {
        Self {
            last: Some(last),
            ..self
        }
    }

    /// Whether the revision defines this field. If the revision is unknown, the result is true only
    /// for a field that all revisions define.
    fn is_in(&self, revision: Option<Revision>) -> bool {
        match revision {
            Some(revision) => {
                self.first.is_none_or(|first| first <= revision)
                    && self.last.is_none_or(|last| revision <= last)
            }
            None => self.first.is_none() && self.last.is_none(),
        }
    }
}

/// The first place at which a value does not have its shape.
#[derive(Debug)]
pub(crate) struct ShapeMismatch {
    /// The path to that place, the innermost step first.
    steps: Vec<PathStep>,
    /// Descriptions of the value found and the value expected, or `None` if a required field is missing.
    wrong_value: Option<(String, String)>,
}

impl ShapeMismatch {
    fn wrong(value: Json, expected: impl Display) -> Self {
        let found = match value.text().as_bytes().first() {
            Some(b'{') => "an object".to_owned(),
            Some(b'[') => "an array".to_owned(),
            _ => text::shorten(value.text(), 60).into_owned(),
        };
        Self {
            steps: Vec::new(),
            wrong_value: Some((found, expected.to_string())),
        }
    }

    fn missing(key: &str) -> Self {
        Self {
            steps: Vec::new(),
            wrong_value: None,
        }
        .under_key(key)
    }

    /// The same mismatch, as seen from the object in which the value is the member `key`.
    fn under_key(mut self, key: &str) -> Self {
        self.steps
            .push(PathStep::Key(text::shorten(key, 60).into_owned()));
        self
    }

    fn under_index(mut self, index: usize) -> Self {
        self.steps.push(PathStep::Index(index));
        self
    }

    /// Whether the problem is that a required field is missing.
    pub(crate) fn is_missing(&self) -> bool {
        self.wrong_value.is_none()
    }

    /// Whether the wrong value is `null`.
    pub(crate) fn is_null(&self) -> bool {
        self.wrong_value
            .as_ref()
            .is_some_and(|(found, _)| found == "null")
    }

    /// The keys that lead to the place, the innermost first and without the array indices.
    pub(crate) fn keys(&self) -> Vec<&str> {
        let mut keys = Vec::new();
        for step in &self.steps {
            if let PathStep::Key(key) = step {
                keys.push(key.as_str());
            }
        }
        keys
    }
}

impl Display for ShapeMismatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let path: JsonPath = self.steps.iter().rev().cloned().collect();
        write!(f, "{path}")?;
        match &self.wrong_value {
            Some((found, expected)) => write!(f, " is {found}, but must be {expected}"),
            None => f.write_str(" is missing"),
        }
    }
}

impl JsonShape {
    /// Checks `value`. If `revision` is unknown, only what is wrong in every revision is a mismatch.
    pub(super) fn check(
        &self,
        value: Json,
        revision: Option<Revision>,
    ) -> Result<(), ShapeMismatch> {
        let expect = |is_right: bool, expected: &str| {
            if is_right {
                Ok(())
            } else {
                Err(ShapeMismatch::wrong(value, expected))
            }
        };
        let is_array = value.text().starts_with('[');
        let integer = || value.number::<f64>().filter(|number| number.fract() == 0.0);
        match *self {
            Self::String => expect(value.text().starts_with('"'), "a string"),
            Self::Base64 => expect(
                value.string().is_some_and(|text| is_base64(&text)),
                "base64",
            ),
            Self::Boolean => expect(matches!(value.text(), "true" | "false"), "true or false"),
            Self::Integer => expect(integer().is_some(), "an integer"),
            Self::Count => expect(
                integer().is_some_and(|number| number >= 0.0),
                "an integer from 0 up",
            ),
            Self::Fraction => {
                let is_fraction = value
                    .number()
                    .is_some_and(|number| (0.0..=1.0).contains(&number));
                expect(is_fraction, "a number from 0 to 1")
            }
            Self::OneOf(names) => match value.string() {
                Some(name) if names.contains(&&*name) => Ok(()),
                _ => Err(ShapeMismatch::wrong(value, describe_choices(names))),
            },
            Self::Nullable(_) if value.is_null() => Ok(()),
            Self::Nullable(shape) => shape.check(value, revision),
            Self::OneOrMany(shape) if !is_array => shape.check(value, revision),
            Self::Array(shape) | Self::OneOrMany(shape) => {
                expect(is_array, "an array")?;
                for (index, item) in value.items().enumerate() {
                    shape
                        .check(item, revision)
                        .map_err(|inner| inner.under_index(index))?;
                }
                Ok(())
            }
            Self::Map(shape) => {
                expect(value.is_object(), "an object")?;
                for (key, member) in value.members() {
                    shape
                        .check(member, revision)
                        .map_err(|inner| inner.under_key(&key))?;
                }
                Ok(())
            }
            Self::Object(fields) => {
                expect(value.is_object(), "an object")?;
                check_fields(fields, value, revision)
            }
            Self::Tagged(variants) => {
                expect(value.is_object(), "an object")?;
                variant_of(variants, value, revision)?.check(value, revision)
            }
            Self::IfKey(key, with, _) if value.get(key).is_some_and(|member| !member.is_null()) => {
                with.check(value, revision)
            }
            Self::IfKey(_, _, without) => without.check(value, revision),
        }
    }
}

fn check_fields(
    fields: &[FieldShape],
    object: Json,
    revision: Option<Revision>,
) -> Result<(), ShapeMismatch> {
    if fields.is_empty() {
        return Ok(());
    }
    // Of duplicate keys the last counts, as in every SDK.
    let mut values: SmallVec<[Option<Json>; 12]> = SmallVec::from_elem(None, fields.len());
    for (key, member) in object.members() {
        if let Some(position) = fields.iter().position(|field| field.name == key) {
            values[position] = Some(member);
        }
    }
    for (field, value) in fields.iter().zip(&values) {
        match *value {
            _ if !field.is_in(revision) => {}
            Some(value) => field
                .shape
                .check(value, revision)
                .map_err(|inner| inner.under_key(field.name))?,
            None if field.is_required => return Err(ShapeMismatch::missing(field.name)),
            None => {}
        }
    }
    Ok(())
}

/// The shape that the `type` member of `object` selects from `variants`.
fn variant_of(
    variants: &[FieldShape],
    object: Json,
    revision: Option<Revision>,
) -> Result<JsonShape, ShapeMismatch> {
    let tag = object
        .get("type")
        .ok_or_else(|| ShapeMismatch::missing("type"))?;
    let name = tag.string();
    let allowed = || {
        variants
            .iter()
            .filter(|variant| revision.is_none() || variant.is_in(revision))
    };
    match allowed().find(|variant| name.as_deref() == Some(variant.name)) {
        Some(variant) => Ok(variant.shape),
        None => {
            let names: Vec<_> = allowed().map(|variant| variant.name).collect();
            Err(ShapeMismatch::wrong(tag, describe_choices(&names)).under_key("type"))
        }
    }
}

/// `"a"`, or `one of "a", "b"`.
fn describe_choices(names: &[&str]) -> String {
    let list = format!("\"{}\"", names.join("\", \""));
    if names.len() == 1 {
        list
    } else {
        format!("one of {list}")
    }
}

/// Checks only the alphabet, since decoders accept line breaks and missing padding.
fn is_base64(text: &str) -> bool {
    text.bytes().all(|byte| {
        byte.is_ascii_alphanumeric() || b"+/=".contains(&byte) || byte.is_ascii_whitespace()
    })
}
