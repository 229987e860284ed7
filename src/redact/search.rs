//! Finding secrets in text. It reports where they lie, so that all else can stay as it was.

use std::ops::Range;
use std::sync::LazyLock;

use parking_lot::RwLock;
use regex::Regex;

use super::names;
use crate::wire::{Json, mirrored};

/// JSON in a string in JSON is followed so deep, and is plain text below that.
const MAX_NESTING: usize = 8;
const MAX_REMEMBERED: usize = 256;

/// Each has one group, the secret. A token may follow an escape, which is no word boundary.
static SHAPES: LazyLock<[Regex; 6]> = LazyLock::new(|| {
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
        r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----\s*(\S.*?)\s*(?:-----END|\z)",
        r#"://[^\s:/@"]*:([^\s/"]+)@"#,
        r"(?-u)[?&](?i:code|key|sig|signature|x-amz-signature|x-goog-signature)=([\w%.~+/=-]{8,})",
        r#"\bcurl\b[^\n]*? (?:-u|--user) +["']?[^\s:"']+:([^\s"']+)"#,
        r"(?-u)hooks\.slack\.com/services/([\w/]{20,})",
    ]
    .map(built_in)
});
static AUTHORIZATION: LazyLock<Regex> =
    LazyLock::new(|| built_in(r"(?-u)\b(?:[Bb]earer|Basic|DPoP) +([\w.~+/-]{8,}=*)"));
/// A name and what joins it to its value, as in logs, URLs, flags, tuples, XML and broken JSON.
static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r#"(?x) (--[\w-]+) \ +
          | \( b?["'] ([\w.-]+) ["'] , \ *
          | < ([\w.-]+) >
          | ([\w.-]+) (?:\\*["'])? [\ \t]* (?: :\ str\ = | => | [:=] ) [\ \t]*"#,
    )
});
/// What stands before the quote in `b'…'` and `SecretStr('…')`.
static WRAPPER: LazyLock<Regex> = LazyLock::new(|| built_in(r#"^((?:[\w.]+\()*[bru]?)\\*["']"#));
static COLOUR: LazyLock<Regex> = LazyLock::new(|| built_in(r"\x1b\[[0-9;]*m"));
static FINGERPRINT: LazyLock<Regex> = LazyLock::new(|| built_in(r"\[redacted:[0-9a-f]{6}\]"));

fn built_in(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the built-in patterns are valid")
}

/// A secret, and where it is written.
pub(super) struct Hit {
    pub(super) range: Range<usize>,
    /// Without escapes.
    pub(super) secret: String,
    /// What must stand around its replacement for JSON to stay valid.
    pub(super) quote: String,
}

impl Hit {
    pub(super) fn at(text: &str, range: Range<usize>) -> Self {
        Self { secret: text[range.clone()].to_owned(), range, quote: String::new() }
    }

    pub(super) fn shifted(self, by: usize) -> Self {
        Self { range: self.range.start + by..self.range.end + by, ..self }
    }
}

/// Where a text stands, which says whose members `id` and `params` are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Payload,
    /// Inside so many strings.
    Nested(usize),
}

pub(super) struct Search {
    keys: Vec<String>,
    patterns: Vec<Regex>,
    /// Values seen under a secret's name, which a peer may quote without it. The newest is last.
    remembered: RwLock<Vec<String>>,
}

impl Search {
    pub(super) fn new(keys: &[String], patterns: Vec<Regex>) -> Self {
        let keys = keys.iter().map(|key| names::normalize(key)).collect();
        Self { keys, patterns, remembered: RwLock::default() }
    }

    pub(super) fn is_users_key(&self, name: &str) -> bool {
        !self.keys.is_empty() && self.keys.contains(&names::normalize(name))
    }

    pub(super) fn is_secret_key(&self, name: &str) -> bool {
        self.is_users_key(name) || names::is_secret(name)
    }

    /// The secrets in `text`, in no order; they may overlap.
    pub(super) fn hits(&self, text: &str, place: Place) -> Vec<Hit> {
        let content = text.trim_start_matches('\u{feff}').trim_ascii_start();
        let may_be_json =
            content.starts_with(['{', '[', '"']) && place != Place::Nested(MAX_NESTING);
        match may_be_json.then(|| Json::parse(content).ok()).flatten() {
            Some(json) => {
                let hits = self.in_json(json, None, place).into_iter();
                hits.map(|hit| hit.shifted(text.len() - content.len())).collect()
            }
            None if COLOUR.is_match(text) => self.in_coloured(text),
            None => self.in_prose(text),
        }
    }

    /// All of a value whose name says that it is secret.
    pub(super) fn whole(&self, value: &str) -> Vec<Hit> {
        let scheme = ["Bearer ", "Basic ", "DPoP "].into_iter().find(|it| value.starts_with(it));
        let hit = Hit::at(value, scheme.map_or(0, str::len)..value.len());
        self.remember(&hit.secret);
        if hit.secret.is_empty() { Vec::new() } else { vec![hit] }
    }

    /// Loggers colour names and values apart, so the search is in the text as a terminal shows it.
    fn in_coloured(&self, text: &str) -> Vec<Hit> {
        // Where each stretch between colours starts, in the plain text and in the coloured one.
        let (mut plain, mut starts, mut from) = (String::new(), vec![(0, 0)], 0);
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
        let moved =
            |hit: Hit| Hit { range: place(hit.range.start)..place(hit.range.end - 1) + 1, ..hit };
        self.in_prose(&plain).into_iter().filter(|hit| !hit.range.is_empty()).map(moved).collect()
    }

    fn in_prose(&self, text: &str) -> Vec<Hit> {
        let mut hits = self.in_settings(text);
        let mut add = |range: Range<usize>| {
            hits.extend((!range.is_empty()).then(|| Hit::at(text, range)));
        };
        let patterns = SHAPES.iter().chain([&*FINGERPRINT]).chain(&self.patterns);
        for pattern in patterns.filter(|pattern| pattern.is_match(text)) {
            for found in pattern.captures_iter(text) {
                add(found.get(1).unwrap_or(found.get_match()).range());
            }
        }
        for found in AUTHORIZATION.captures_iter(text).filter_map(|found| found.get(1)) {
            // Words follow these too: `Basic Setup`, `Bearer resource_metadata=`.
            if found.as_str()[1..].contains(|c: char| c.is_ascii_digit() || c.is_uppercase()) {
                add(found.range());
            }
        }
        for secret in self.remembered.read().iter().filter(|it| text.contains(it.as_str())) {
            text.match_indices(&**secret).for_each(|(at, _)| add(at..at + secret.len()));
        }
        // A header that mirrors an argument may spell it in base64.
        let mirrored = text.starts_with("=?").then(|| mirrored::decode(text)).flatten();
        if mirrored.is_some_and(|it| !it.starts_with("=?") && !self.in_prose(&it).is_empty()) {
            add(0..text.len());
        }
        hits
    }

    fn in_settings(&self, text: &str) -> Vec<Hit> {
        let (mut hits, mut at) = (Vec::new(), 0);
        if !text.contains([':', '=', '<', '(']) && !text.contains("--") {
            return hits;
        }
        while let Some(found) = SETTING.captures_at(text, at) {
            at = found.get_match().end();
            let name = found.iter().skip(1).flatten().next().map_or("", |name| name.as_str());
            if name.starts_with("--no-") || !self.is_secret_key(name) {
                continue;
            }
            let value = value_in(
                &text[at..],
                name,
                text[..at].chars().next_back().filter(|_| !text[..at].ends_with("=>")),
            );
            let (start, end) = (at + value.start, at + value.end);
            let is_spaced = value.start == 0 && text[..at].ends_with(' ');
            if !is_spaced || self.is_users_key(name) || !is_remark(name, &text[start..end]) {
                hits.extend(self.whole(&text[start..end]).into_iter().map(|it| it.shifted(start)));
            }
            at = end;
        }
        hits
    }

    fn remember(&self, secret: &str) {
        // A short value, a word or a path would be found in innocent text too.
        let is_word = secret.len() < 16 && secret.chars().all(char::is_alphabetic);
        if !(6..=4096).contains(&secret.len()) || is_word || secret.starts_with(['/', '[']) {
            return;
        }
        let mut remembered = self.remembered.write();
        remembered.retain(|known| known != secret);
        if remembered.len() == MAX_REMEMBERED {
            remembered.remove(0);
        }
        remembered.push(secret.to_owned());
    }
}

/// Where the value lies that `line` starts with, without its quotes. `joint` stands just before it.
fn value_in(line: &str, name: &str, joint: Option<char>) -> Range<usize> {
    let wrapper = WRAPPER.captures(line).and_then(|found| found.get(1)).map_or(0, |it| it.len());
    if wrapper > 0 {
        let inner = value_in(&line[wrapper..], name, None);
        return inner.start + wrapper..inner.end + wrapper;
    }
    let escapes = line.len() - line.trim_start_matches('\\').len();
    if let Some(quote @ ('"' | '\'')) = line[escapes..].chars().next() {
        let (start, mut slashes) = (escapes + 1, 0);
        for (at, c) in line[start..].char_indices() {
            // Each level of quoting doubles the backslashes that the value itself has.
            if c == quote && slashes % (2 * escapes + 2) == escapes {
                return start..start + at - escapes;
            } else if c == '\n' {
                return start..start + at;
            }
            slashes = if c == '\\' { slashes + 1 } else { 0 };
        }
        return start..line.len();
    }
    let name = name.to_ascii_lowercase();
    let has_spaces = name.ends_with("authorization") || name.ends_with("cookie");
    let ends = |c: char| "\r\n\"'".contains(c) || (!has_spaces && " \t,;&}".contains(c));
    let is_flag = line.starts_with('-') && joint != Some('=');
    if is_flag || line.starts_with(['{', '[', '=', ':']) {
        return 0..0;
    } else if joint == Some('>') {
        return 0..line.find(['<', '\n']).filter(|end| line[*end..].starts_with("</")).unwrap_or(0);
    }
    let value = line[..line.find(ends).unwrap_or(line.len())].trim_end_matches(['\\', ' ']);
    0..if matches!(value, "true" | "false" | "null" | "None") { 0 } else { value.len() }
}

/// Whether this reads like `invalid token: expired`, where the word is the news and no secret.
fn is_remark(name: &str, value: &str) -> bool {
    let value = value.trim_end_matches(['.', ')']);
    let is_common = ["auth", "pass", "token"].iter().any(|word| name.eq_ignore_ascii_case(word));
    // A docstring's `password: the password` begins a sentence.
    let openers =
        ["a", "an", "the", "your", "must", "not", "optional", "required", "str", "string"];
    openers.iter().any(|word| value.eq_ignore_ascii_case(word))
        || is_common
            && (value.len() < 4 || (value.len() < 16 && value.chars().all(char::is_alphabetic)))
}

pub(super) fn is_fingerprint(text: &str) -> bool {
    FINGERPRINT.find(text).is_some_and(|found| found.len() == text.len())
}
