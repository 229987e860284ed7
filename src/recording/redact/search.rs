//! Finding secrets in text. The search reports where they are, so that all other bytes can stay.
//!
//! This file searches prose, logs and source code. `json.rs` searches JSON by its keys.

use std::ops::Range;
use std::sync::LazyLock;

use parking_lot::RwLock;
use regex::Regex;

use super::hit::SecretHit;
use super::known::{KnownSecrets, SecretCertainty, certainty_of};
use super::syntax::quoted_value;
use super::{logins, names, sql};
use crate::protocol::{Json, mirrored};
use crate::text;

/// JSON inside a JSON string is parsed to this depth, and searched as plain text below it.
const MAX_NESTING: usize = 8;

/// Secrets that are known by their shape. In each pattern, the one group is the secret. The first
/// pattern also accepts an escape such as `\n` before a token, because that is not a word boundary.
static SHAPES: LazyLock<[Regex; 9]> = LazyLock::new(|| {
    [
        r"(?x-u) (?: \b | _ | \\[nrt] | %[[:xdigit:]]{2} ) (
            (?: gh[opsur]_ | github_pat_ | hf_ | npm_ | ntn_ | sbp_ | whsec_ | [sr]k_(?:live|test)_ ) \w{20,}
          | (?: glpat- | pypi-AgE | xox[abeprs]- | xapp- | ya29\. ) [\w-]{16,}
          | sk- (?: (?: ant | proj | or | svcacct | admin ) - [\w-]{20,} | [[:alnum:]]{20,} )
          | A[KS]IA [0-9A-Z]{16} \b
          | AIza [\w-]{35}
          | SG\. [\w-]{16,} \. [\w-]{16,}
          | eyJ [\w-]{8,} \. [\w-]{8,} \. [\w-]*
        )",
        r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----\s*(\S.*?)\s*(?:-----END|…|\z)",
        r#"://[^\s:/@"]*:([^\s/"]+)@"#,
        // A data source name of Go's SQL drivers: `user:password@tcp(host)`.
        r#"[A-Za-z0-9_]:(/?[^\s"/][^\s"]*?)@(?:tcp[46]?|unix)\("#,
        r"(?-u)[?&](?i:code|key|sig|signature|x-amz-signature|x-goog-signature)=([\w%.~+/=-]{8,})",
        r#"\bcurl\b[^\n]*? (?:-u|--user) +["']?[^\s:"']+:([^\s"'”]+)"#,
        r#"\bmysql(?:dump|admin)? (?:[^\n|;&]*? )?-p["']?([^\s"'”]+)"#,
        r#"\bsshpass +-p *["']?([^\s"'”]+)"#,
        r"(?-u)hooks\.slack\.com/services/([\w/]{20,})",
    ]
    .map(text::pattern)
});
/// The credential after an authentication scheme, as in `Bearer x`.
static AUTHORIZATION: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r"(?-u)\b(?:[Bb]earer|Basic|DPoP) +([\w.~+/-]{8,}=*)"));
/// A name and what joins it to its value, as in logs, URLs, flags, tuples, XML and broken JSON.
static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(
        r#"(?x) (--[\w-]+) \ +
          | \( b?["'] ([\w.-]+) ["'] , \ *
          | < ([\w.-]+) >
          | ([\w.-]+) (?:\\*["'])? [\ \t]* (?: :\ str\ = | => | [:=] ) [\ \t]*"#,
    )
});
/// A name and its value as separate strings, in JSON that is cut off or in a list that a program
/// printed: `['--token', 'x']`, `[['Cookie', 'x']]` and `{name: 'TOKEN', value: 'x'}`. Also an
/// assignment such as `env["TOKEN"] = "x"`.
static PAIR: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(
        r#"(?xi-u) ["'] (--[\w-]+) \\*["'] \s* , \s*
          | (?: \[ | \] \s* , ) \s* \[ \s* b?\\*["'] ([\w.-]+) \\*["'] \s* , \s*
          | \[ \\*["'] ([\w.-]+) \\*["'] \] \s* (?: \|\| | \?\? )? = \s*
          | (?: name | key ) [\\"']* \s* [:=] \s* \\*["'] ([\w.-]+) \\*["'] \s* , \s*
            [\\"']* [a-z]* value [\\"']* \s* [:=] \s*"#,
    )
});
/// What stands before the quote in `b'…'` and `SecretStr('…')`.
static WRAPPER: LazyLock<Regex> =
    LazyLock::new(|| text::pattern(r#"^((?:[\w.]+\()*[bruNE]?)\\*["']"#));
/// Code that fetches a secret, or a placeholder for one: `os.getenv(`, `${TOKEN}`,
/// `<key>`, `***`.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(
        r"(?x-u) ^ (?: (?: \$\{ | \$?\{\{\x20? ) [A-Za-z_][\w:.-]* \x20? \}* $
                   | \$ [A-Z_]+ $ | %[sv] $ | < [\w\x20-]+ > $ | < [a-z]+ $ | \*+ $ | \.\.\.$
                   | (?: process\.env | os\.environ | os\.getenv ) \b )",
    )
});
/// A value without quotes that is source code: a call, an index, a type or an object's field.
static CODE: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(
        r"(?x-u) ^ (?: &[A-Za-z]+ \)* $ | (?: None | null | nil | true | false | await | new ) \b [):]* $
                   | (?: self | this | cls | args | config | settings | options | request | req | user )
                     \. [A-Za-z_]
                   | [A-Za-z_]\w* (?: \. [A-Za-z_]\w* )+ \(
                   | [A-Za-z_]+ (?: \. [A-Za-z_]\w* )* (?: :: | [(\[<] ) [A-Za-z_.:&<>(\[\])]* $ )",
    )
});
/// How a finding names the value that breaks a schema: `at /password, "x" is too short`.
static VIOLATION: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(r"(?-u)\bat /(?:[!-+.-~-]*/)?([\w.-]+), (-?[0-9][0-9.e+-]{3,})?")
});
/// A terminal's colour code, as a logger writes it or as a report has escaped it.
static COLOUR: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"(?:\x1b|\\u001b)\[[0-9;]*m"));
static FINGERPRINT: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"\[redacted:[0-9a-f]{6}\]"));

/// Says whether a text is a whole payload, or is nested in one. `id` and `params` belong to the
/// protocol only in a whole payload.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TextPlace {
    Payload,
    /// Inside this many JSON strings.
    Nested(usize),
}

/// The rules for what a secret is, and the secrets that have been found so far.
pub(super) struct SecretSearch {
    /// The user's own keys, normalized.
    keys: Vec<String>,
    /// The user's own patterns.
    patterns: Vec<Regex>,
    /// Secrets seen so far, which a peer may quote without their name.
    pub(super) known: RwLock<KnownSecrets>,
    /// Whether the texts are those of a report, in which quotations may be shortened.
    pub(super) is_for_report: bool,
}

impl SecretSearch {
    pub(super) fn new(keys: &[String], patterns: Vec<Regex>) -> Self {
        let keys = keys.iter().map(|key| names::normalize(key)).collect();
        Self {
            keys,
            patterns,
            known: RwLock::default(),
            is_for_report: false,
        }
    }

    pub(super) fn is_custom_key(&self, name: &str) -> bool {
        !self.keys.is_empty() && self.keys.contains(&names::normalize(name))
    }

    pub(super) fn has_custom_rules(&self) -> bool {
        !self.keys.is_empty() || !self.patterns.is_empty()
    }

    pub(super) fn matches_custom_pattern(&self, text: &str) -> bool {
        self.patterns.iter().any(|pattern| pattern.is_match(text))
    }

    pub(super) fn is_secret_key(&self, name: &str) -> bool {
        self.is_custom_key(name) || names::is_secret_key(name)
    }

    /// The secrets in `text`, in no order; they may overlap.
    pub(super) fn hits(&self, text: &str, place: TextPlace) -> Vec<SecretHit> {
        let content = text.trim_start_matches('\u{feff}').trim_ascii_start();
        let may_be_json =
            content.starts_with(['{', '[', '"']) && place != TextPlace::Nested(MAX_NESTING);
        let json = if may_be_json {
            Json::parse(content).ok()
        } else {
            None
        };
        match json {
            Some(json) => {
                let hits = self.in_json(json, None, place).into_iter();
                hits.map(|hit| hit.shifted(text.len() - content.len()))
                    .collect()
            }
            None if COLOUR.is_match(text) => self.in_coloured(text),
            None => self.in_prose(text),
        }
    }

    /// The hit for a value that is a secret as a whole. The secret is remembered.
    pub(super) fn mark_as_secret(&self, value: &str, certainty: SecretCertainty) -> Vec<SecretHit> {
        let scheme = ["Bearer ", "Basic ", "DPoP "]
            .into_iter()
            .find(|scheme| value.starts_with(scheme));
        let hit = SecretHit::at(value, scheme.map_or(0, str::len)..value.len());
        if hit.secret.is_empty() || PLACEHOLDER.is_match(&hit.secret) {
            return Vec::new();
        }
        self.known.write().add(&hit.secret, certainty);
        vec![hit]
    }

    /// Searches the text without its colour codes, which loggers put between a name and its value.
    fn in_coloured(&self, text: &str) -> Vec<SecretHit> {
        // Where each stretch between colours starts, in the plain text and in the coloured one.
        let mut starts = vec![(0, 0)];
        let mut plain = String::new();
        let mut from = 0;
        for colour in COLOUR.find_iter(text) {
            plain += &text[from..colour.start()];
            from = colour.end();
            starts.push((plain.len(), from));
        }
        plain += &text[from..];
        let place = |at: usize| {
            let (plain, coloured) = starts[starts.partition_point(|(start, _)| *start <= at) - 1];
            coloured + at - plain
        };
        let moved = |hit: SecretHit| SecretHit {
            range: place(hit.range.start)..place(hit.range.end - 1) + 1,
            ..hit
        };
        self.in_prose(&plain)
            .into_iter()
            .filter(|hit| !hit.range.is_empty())
            .map(moved)
            .collect()
    }

    /// The secrets in text that is not JSON.
    fn in_prose(&self, text: &str) -> Vec<SecretHit> {
        let mut hits = self.in_settings(text);
        hits.extend(self.in_pairs(text));
        for range in sql::passwords(text) {
            hits.extend(self.mark_range_as_secret(text, range, SecretCertainty::Named));
        }
        for range in logins::passwords(text) {
            hits.extend(self.mark_range_as_secret(text, range, SecretCertainty::Likely));
        }
        for shape in SHAPES.iter().filter(|shape| shape.is_match(text)) {
            for found in shape.captures_iter(text).filter_map(|found| found.get(1)) {
                hits.extend(self.mark_range_as_secret(
                    text,
                    found.range(),
                    SecretCertainty::Likely,
                ));
            }
        }
        for found in AUTHORIZATION
            .captures_iter(text)
            .filter_map(|found| found.get(1))
        {
            // Skip ordinary words after a scheme, as in `Basic Setup` or `Bearer resource_metadata=`.
            if found.as_str()[1..].contains(|c: char| c.is_ascii_digit() || c.is_uppercase()) {
                hits.extend(self.mark_range_as_secret(
                    text,
                    found.range(),
                    SecretCertainty::Likely,
                ));
            }
        }
        let patterns = [&*FINGERPRINT].into_iter().chain(&self.patterns);
        for pattern in patterns.filter(|pattern| pattern.is_match(text)) {
            for found in pattern.captures_iter(text) {
                let range = found.get(1).unwrap_or(found.get_match()).range();
                if !range.is_empty() {
                    self.known
                        .write()
                        .add(&text[range.clone()], SecretCertainty::Likely);
                    hits.push(SecretHit::at(text, range));
                }
            }
        }
        hits.extend(self.known.read().find(text));
        if self.is_for_report {
            hits.extend(self.known.read().find_in_report(text));
            hits.extend(self.in_violations(text));
        }
        // A header that mirrors an argument may spell it in base64.
        if text.starts_with("=?")
            && let Some(decoded) = mirrored::decode(text)
            && !decoded.starts_with("=?")
            && !self.in_prose(&decoded).is_empty()
        {
            hits.push(SecretHit::at(text, 0..text.len()));
        }
        hits
    }

    /// The secrets that follow their names, as in `password=x`. See [`SETTING`].
    fn in_settings(&self, text: &str) -> Vec<SecretHit> {
        let mut hits = Vec::new();
        let mut at = 0;
        if !text.contains([':', '=', '<', '(']) && !text.contains("--") {
            return hits;
        }
        while let Some(found) = SETTING.captures_at(text, at) {
            at = found.get_match().end();
            let name = matched_name(&found);
            let is_secret = self.is_secret_key(name);
            if name.starts_with("--no-") || !(is_secret || names::may_be_pin(name)) {
                continue;
            }
            let separator = if text[..at].ends_with("=>") {
                None
            } else {
                text[..at].chars().next_back()
            };
            let value = value_in(&text[at..], name, separator);
            let start = at + value.start;
            let mut end = at + value.end;
            let is_spaced = value.start == 0 && text[..at].ends_with(' ');
            let value = &text[start..end];
            if !is_secret {
                let pin = value.trim_end_matches([')', ']', '.']);
                if names::is_pin(name, pin) {
                    hits.extend(self.mark_range_as_secret(
                        text,
                        start..start + pin.len(),
                        SecretCertainty::Named,
                    ));
                }
                continue;
            }
            let is_code = start == at && CODE.is_match(value);
            if self.is_custom_key(name) || !(is_code || is_spaced && is_ordinary_text(name, value))
            {
                let certainty = if is_spaced {
                    SecretCertainty::Likely
                } else {
                    certainty_of(name)
                };
                if start == at
                    && !value.is_empty()
                    && !names::is_vague(name)
                    && !PLACEHOLDER.is_match(value)
                    && is_key_of_line(text, found.get_match().range())
                {
                    // The secret may be only the first word, so remember that word alone too.
                    self.known.write().add(value, SecretCertainty::Likely);
                    end = end.max(start + rest_of_line(&text[start..]).len());
                }
                for hit in self.mark_range_as_secret(text, start..end, certainty) {
                    // A final `.` or bracket may belong to the sentence, so also remember the
                    // secret without it.
                    let bare = hit.secret.trim_end_matches([')', ']', '.']);
                    self.known.write().add(bare, SecretCertainty::Likely);
                    hits.push(hit);
                }
            }
            at = end;
        }
        hits
    }

    /// The secrets whose name is a separate string. See [`PAIR`].
    fn in_pairs(&self, text: &str) -> Vec<SecretHit> {
        let mut hits = Vec::new();
        if !text.contains(['"', '\'']) {
            return hits;
        }
        for found in PAIR.captures_iter(text) {
            let name = matched_name(&found);
            let at = found.get_match().end();
            let at = at + usize::from(text[at..].starts_with('b'));
            if !name.starts_with("--no-")
                && self.is_secret_key(name)
                && let Some(value) = quoted_value(&text[at..])
            {
                let range = at + value.start..at + value.end;
                let value = &text[range.clone()];
                if !value.starts_with("--") && !names::is_ordinary_word(value) {
                    hits.extend(self.mark_range_as_secret(text, range, certainty_of(name)));
                }
            }
        }
        hits
    }

    /// The secrets that a finding about a schema quotes, even those that are too short or too
    /// common for [`KnownSecrets`] to remember.
    fn in_violations(&self, text: &str) -> Vec<SecretHit> {
        let mut hits = Vec::new();
        for found in VIOLATION
            .captures_iter(text)
            .filter(|found| self.is_secret_key(&found[1]))
        {
            let at = found.get_match().end();
            if let Some(number) = found.get(2) {
                hits.push(SecretHit::at(text, number.range()));
            } else if let Some(value) = quoted_value(&text[at..])
                && !value.is_empty()
                // This is the name of a missing member.
                && !text[at + value.end..].starts_with("\" is a required")
            {
                hits.push(SecretHit::at(text, at + value.start..at + value.end));
            }
        }
        hits
    }

    /// Like [`Self::mark_as_secret`], for the value at `range` of `text`.
    fn mark_range_as_secret(
        &self,
        text: &str,
        range: Range<usize>,
        certainty: SecretCertainty,
    ) -> Vec<SecretHit> {
        let hits = self.mark_as_secret(&text[range.clone()], certainty);
        hits.into_iter()
            .map(|hit| hit.shifted(range.start))
            .collect()
    }
}

/// The text of the first group that matched. Each alternative of a pattern has its own group for
/// the name.
fn matched_name<'a>(found: &regex::Captures<'a>) -> &'a str {
    let mut groups = found.iter().skip(1).flatten();
    groups.next().map_or("", |name| name.as_str())
}

/// The range of the value that `line` starts with, without quotes. `separator` is the
/// character before it.
fn value_in(line: &str, name: &str, separator: Option<char>) -> Range<usize> {
    let wrapper = WRAPPER
        .captures(line)
        .and_then(|found| found.get(1))
        .map_or(0, |wrapper| wrapper.len());
    if wrapper > 0 {
        let inner = value_in(&line[wrapper..], name, None);
        return inner.start + wrapper..inner.end + wrapper;
    }
    if let Some(value) = quoted_value(line) {
        return value;
    }
    let name = name.to_ascii_lowercase();
    let has_spaces = name.ends_with("authorization") || name.ends_with("cookie");
    let ends = |c: char| "\r\n\"'”…".contains(c) || (!has_spaces && " \t,;&}".contains(c));
    let is_flag = line.starts_with('-') && separator != Some('=');
    if is_flag || line.starts_with(['{', '[', '=', ':']) {
        return 0..0;
    } else if separator == Some('>') {
        return 0..line
            .find(['<', '\n'])
            .filter(|end| line[*end..].starts_with("</"))
            .unwrap_or(0);
    }
    let value = line[..line.find(ends).unwrap_or(line.len())].trim_end_matches(['\\', ' ']);
    if matches!(value, "true" | "false" | "null" | "None") {
        return 0..0;
    }
    0..value.len()
}

/// Whether `key` is a name and a colon that start a line, as in YAML and headers.
fn is_key_of_line(text: &str, key: Range<usize>) -> bool {
    let before = text[..key.start].trim_end_matches([' ', '\t', '-', '<', '>']);
    (before.is_empty() || before.ends_with('\n')) && text[key].trim_end().ends_with(':')
}

/// The first line of `text`, without a comment or the comma after an object's member.
fn rest_of_line(text: &str) -> &str {
    let line = text
        .split(['\r', '\n', '”', '…'])
        .next()
        .unwrap_or_default();
    line.split(" # ")
        .next()
        .unwrap_or_default()
        .trim_end_matches([' ', '\t', ',', ';'])
}

/// Whether this reads like `invalid token: expired`, where the value is ordinary text and not a secret.
fn is_ordinary_text(name: &str, value: &str) -> bool {
    let value = value.trim_end_matches(['.', ')']);
    let is_common = ["auth", "pass", "token", "credentials"]
        .iter()
        .any(|word| name.eq_ignore_ascii_case(word));
    let first_word = value.split(' ').next().unwrap_or_default();
    let is_scheme = ["Bearer", "Basic"]
        .iter()
        .any(|word| word.eq_ignore_ascii_case(first_word));
    // A docstring's `password: the password` begins a sentence.
    names::is_ordinary_word(if is_scheme { value } else { first_word })
        || is_common
            && (value.len() < 4 || (value.len() < 16 && value.chars().all(char::is_alphabetic)))
}

/// Whether the whole of `text` is one fingerprint.
pub(super) fn is_fingerprint(text: &str) -> bool {
    FINGERPRINT
        .find(text)
        .is_some_and(|found| found.len() == text.len())
}
