//! Finding secrets in JSON by their keys, token by token, so that no depth can overflow the stack.

use std::borrow::Cow;

use super::search::{Hit, Place, Search};
use crate::text::offset;
use crate::wire::{Json, Token, meta};

/// Members whose own keys are names that a peer chose for schemas or questions.
const NAMING: &[&str] = &[
    "$defs",
    "definitions",
    "dependentRequired",
    "dependentSchemas",
    "inputRequests",
    "inputResponses",
    "patternProperties",
    "properties",
];
/// Where such a schema or answer holds a value.
const VALUES: &[&str] = &["const", "content", "default", "examples"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Holds {
    Anything,
    Secrets,
    /// The schema of a secret, or the question for one.
    Description,
}

/// An object or array that is open.
struct Level<'a> {
    is_object: bool,
    holds: Holds,
    /// The key of the current member.
    key: Option<Cow<'a, str>>,
    /// A string before the current value has named a secret.
    is_announced: bool,
}

impl Search {
    /// The secrets in `json`, which is the value of `key`, if that is given.
    pub(super) fn in_json(&self, json: Json, key: Option<&str>, place: Place) -> Vec<Hit> {
        let level = |is_object, holds, key| Level { is_object, holds, key, is_announced: false };
        let mut open = vec![level(key.is_some(), Holds::Anything, key.map(Cow::Borrowed))];
        let mut hits = Vec::new();
        for (token, text) in json.tokens() {
            let at = offset(json.text(), text);
            let is_key = open.last().is_some_and(|it| it.is_object && it.key.is_none());
            match token {
                Token::Open => open.push(level(text == "{", self.holds(&open, true), None)),
                Token::Close => _ = open.pop(),
                Token::Comma => open.last_mut().into_iter().for_each(|level| level.key = None),
                Token::String => {
                    let string = Json::parse(text).ok().and_then(Json::string).unwrap_or_default();
                    let found = self.in_string(&string, &open, is_key, place);
                    hits.extend(escaped(found, text).map(|hit| hit.shifted(at)));
                    let announces = !is_key && self.announces(&open, &string);
                    let Some(level) = open.last_mut() else { continue };
                    if is_key {
                        level.key = Some(string);
                    } else {
                        level.is_announced = announces || (level.is_announced && level.is_object);
                    }
                }
                Token::Number
                    if !is_protocol(&open, place) && self.is_secret_number(text, &open) =>
                {
                    hits.push(
                        Hit { quote: "\"".into(), ..Hit::at(text, 0..text.len()) }.shifted(at),
                    )
                }
                Token::Number | Token::Keyword | Token::Colon => {}
            }
        }
        hits
    }

    fn in_string(&self, string: &str, open: &[Level], is_key: bool, place: Place) -> Vec<Hit> {
        let inside = Place::Nested(if let Place::Nested(depth) = place { depth + 1 } else { 1 });
        match is_key {
            // The keys of a message, and of its params or result, are the protocol's.
            true if place == Place::Payload && open.len() <= 3 && is_message(open) => Vec::new(),
            false if is_protocol(open, place) => Vec::new(),
            false if self.holds(open, false) == Holds::Secrets => self.whole(string),
            _ => self.hits(string, inside),
        }
    }

    /// A small number under a well-known key is a count or a switch.
    fn is_secret_number(&self, number: &str, open: &[Level]) -> bool {
        let mut keys = open.iter().rev().take(8).filter_map(|level| level.key.as_deref());
        self.holds(open, false) == Holds::Secrets
            && (number.len() >= 4 || keys.any(|key| self.is_users_key(key)))
    }

    /// What the value holds that comes next.
    fn holds(&self, open: &[Level], is_container: bool) -> Holds {
        let Some((level, outer)) = open.split_last() else { return Holds::Anything };
        let key = level.key.as_deref();
        let is_named = key_of(outer).is_some_and(|key| NAMING.contains(&key));
        match (level.holds, key) {
            (Holds::Secrets, Some(key @ ("type" | "scheme"))) if !self.is_users_key(key) => {
                Holds::Anything
            }
            (Holds::Secrets, _) => Holds::Secrets,
            (Holds::Description, Some(key)) if VALUES.contains(&key) => Holds::Secrets,
            (_, None | Some("value")) if level.is_announced => Holds::Secrets,
            (_, Some(key)) if self.is_secret_key(key) => {
                if is_container && is_named {
                    Holds::Description
                } else {
                    Holds::Secrets
                }
            }
            _ => Holds::Anything,
        }
    }

    /// Whether `string` names a secret that follows: `{"name":"API_KEY","value":…}`,
    /// `["--token",…]`, or a header's pair.
    fn announces(&self, open: &[Level], string: &str) -> bool {
        let is_name = match open {
            [.., Level { key: Some(key), .. }] => matches!(&**key, "name" | "key"),
            [outer @ .., _, _] if key_of(outer) == Some("headers") => true,
            _ => string.starts_with("--") && !string.starts_with("--no-") && !string.contains('='),
        };
        is_name && self.is_secret_key(string)
    }
}

fn key_of<'a>(open: &'a [Level]) -> Option<&'a str> {
    open.last()?.key.as_deref()
}

fn is_message(open: &[Level]) -> bool {
    let first = open.iter().take(3).find_map(|level| level.key.as_deref());
    first.is_some_and(|key| matches!(key, "params" | "result" | "error"))
}

/// Whether the next value is one by which messages are paired and paged.
fn is_protocol(open: &[Level], place: Place) -> bool {
    if place != Place::Payload || open.len() > 5 {
        return false;
    }
    let path: Vec<&str> = open.iter().filter_map(|level| level.key.as_deref()).collect();
    matches!(
        path[..],
        ["jsonrpc" | "id" | "method"]
            | ["error", "code"]
            | ["params", "cursor" | "requestId" | "taskId" | meta::PROGRESS_TOKEN]
            | ["result", "nextCursor" | "taskId" | "resultType" | "protocolVersion"]
            | ["result", "task", "taskId"]
            | [_, "_meta", meta::PROGRESS_TOKEN | meta::SUBSCRIPTION_ID | meta::PROTOCOL_VERSION]
    )
}

/// Moves hits in a string's text to where they lie in `literal`, its spelling in JSON.
fn escaped(mut hits: Vec<Hit>, literal: &str) -> impl Iterator<Item = Hit> {
    let ranges = hits.iter_mut().map(|hit| &mut hit.range);
    let mut edges: Vec<_> = ranges.flat_map(|range| [&mut range.start, &mut range.end]).collect();
    edges.sort_unstable();
    let (mut decoded, mut at) = (0, 1);
    for edge in edges {
        while decoded < *edge && at + 1 < literal.len() {
            let (spelled, meant) = next_unit(&literal.as_bytes()[at..]);
            (at, decoded) = (at + spelled, decoded + meant);
        }
        *edge = at;
    }
    hits.into_iter()
        .map(|hit| Hit { quote: hit.quote.replace('\\', r"\\").replace('"', r#"\""#), ..hit })
}

/// The length of the byte or escape that `rest` starts with, and of what [`Json::string`] makes of it.
fn next_unit(rest: &[u8]) -> (usize, usize) {
    let unit = |at: usize| {
        let digits = rest.get(at..at + 6)?.strip_prefix(br"\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    match (unit(0), unit(6)) {
        (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (12, 4),
        // Each of a lone surrogate's three bytes becomes U+FFFD.
        (Some(unit), _) => (6, char::from_u32(unit.into()).map_or(9, char::len_utf8)),
        _ if rest.starts_with(b"\\") => (2, 1),
        _ => (1, 1),
    }
}
