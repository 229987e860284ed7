//! One place at which two JSON values differ, and how it is written as text and as JSON.

use serde::ser::{Error as _, Serialize, SerializeMap as _, Serializer};
use serde_json::value::RawValue;

use super::ignore::IgnoredPaths;
use super::text_changes;
use super::walk::{self, ValueRelation, WalkEvent};
use crate::analysis::links::differ_in_generated_values;
use crate::protocol::{Json, JsonBuf, JsonPath};
use crate::recording::redact;
use crate::text;

/// Two values of up to this many bytes each are shown on one line.
const MAX_INLINE_BYTES: usize = 48;
/// How many characters of a value are shown.
const MAX_SHOWN_CHARS: usize = 200;
/// How many differences of one call or definition the text report shows. JSON has them all.
const MAX_LISTED: usize = 20;

/// The values that A and B have at one path.
#[derive(Clone, Debug)]
pub(crate) struct JsonDifference {
    /// If a string holds JSON, the path goes on into that JSON.
    pub(crate) path: JsonPath,
    /// `None` if that run has no value there.
    pub(super) a: Option<JsonBuf>,
    pub(super) b: Option<JsonBuf>,
    /// For each object or array on the path, in A and in B: the name of a secret, if the object is
    /// a pair like `{"name":"API_KEY","value":…}`. Redaction needs that name later.
    pub(super) secret_names: Vec<[Option<String>; 2]>,
    /// The values differ only in generated ids or timestamps.
    pub(super) is_generated: bool,
}

impl JsonDifference {
    /// All differences between two values, except those at the paths to `ignore`.
    pub(super) fn between(a: Json, b: Json, ignore: &IgnoredPaths) -> Vec<Self> {
        let mut differences = Vec::new();
        let mut secret_names = Vec::new();
        walk::walk_differences(a, b, ignore, &mut |path, event| match event {
            WalkEvent::Enter(_, both) => secret_names.push(both.map(redact::secret_name_in)),
            WalkEvent::Leave(_) => {
                secret_names.pop();
            }
            WalkEvent::Leaf([a, b], ValueRelation::Different) => differences.push(Self {
                path: path.clone(),
                a: a.map(JsonBuf::from),
                b: b.map(JsonBuf::from),
                secret_names: secret_names.clone(),
                is_generated: a
                    .zip(b)
                    .is_some_and(|(a, b)| differ_in_generated_values(path, a, b)),
            }),
            WalkEvent::Leaf(..) => {}
        });
        differences
    }

    /// Escaped lines for the text report, without indentation.
    pub(super) fn describe_all(differences: &[Self]) -> Vec<String> {
        let mut lines: Vec<_> = differences
            .iter()
            .take(MAX_LISTED)
            .flat_map(Self::lines)
            .collect();
        if differences.len() > MAX_LISTED {
            lines.push(format!("… and {} more", differences.len() - MAX_LISTED));
        }
        lines
    }

    /// Such as `1 → 2`, if both runs have a value and both values are short.
    pub(super) fn inline_text(&self) -> Option<String> {
        let a = self.a.as_ref()?.view();
        let b = self.b.as_ref()?.view();
        let is_short =
            |json: Json| json.text().len() <= MAX_INLINE_BYTES && !json.text().contains("\\n");
        if is_short(a) && is_short(b) {
            Some(format!("{} → {}", show(a), show(b)))
        } else {
            None
        }
    }

    fn lines(&self) -> Vec<String> {
        let path = &self.path;
        if let Some(values) = self.inline_text() {
            return vec![format!("~ {path}: {values}")];
        }
        let [a, b] = match (&self.a, &self.b) {
            (Some(a), Some(b)) => [a.view(), b.view()],
            (Some(a), None) => return vec![format!("- {path}: {}", show(a.view()))],
            (None, Some(b)) => return vec![format!("+ {path}: {}", show(b.view()))],
            (None, None) => return Vec::new(),
        };
        let details = match (a.string(), b.string()) {
            (Some(a), Some(b)) => text_changes::describe(&a, &b),
            _ => vec![format!("- {}", show(a)), format!("+ {}", show(b))],
        };
        let mut lines = vec![format!("~ {path}:")];
        lines.extend(details.iter().map(|line| format!("    {line}")));
        lines
    }
}

/// A value as one escaped line of limited length.
pub(super) fn show(json: Json) -> String {
    text::escape(&text::shorten(&json.compact(), MAX_SHOWN_CHARS)).into_owned()
}

/// `{"path":…,"a":…,"b":…}`, with the values as the peers wrote them. A missing value has no key.
impl Serialize for JsonDifference {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(None)?;
        object.serialize_entry("path", &self.path.to_string())?;
        for (key, value) in [("a", &self.a), ("b", &self.b)] {
            if let Some(value) = value {
                let raw =
                    RawValue::from_string(value.view().compact()).map_err(S::Error::custom)?;
                object.serialize_entry(key, &raw)?;
            }
        }
        object.end()
    }
}
