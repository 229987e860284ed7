//! Helpers for text: decoding bytes, escaping what peers send, fitting text to a width, and
//! formatting durations and sizes.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::time::{Duration, SystemTime};

use regex::Regex;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Whether a terminal would act on `c`, or reorder its neighbours, instead of drawing it.
fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{feff}')
}

/// Shows control characters as JSON escapes, so that the result is one line that is safe to print.
pub(crate) fn escape(text: &str) -> Cow<'_, str> {
    escape_except(text, &[])
}

/// Like [`escape`], but line breaks and tabs keep their meaning.
pub(crate) fn escape_block(text: &str) -> String {
    escape_except(&text.replace("\r\n", "\n"), &['\n', '\t']).into_owned()
}

fn escape_except<'a>(text: &'a str, kept: &[char]) -> Cow<'a, str> {
    let needs_escape = |c: char| is_unsafe(c) && !kept.contains(&c);
    if !text.contains(needs_escape) {
        return Cow::Borrowed(text);
    }
    let mut out = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        match c {
            _ if !needs_escape(c) => out.push(c),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            _ => _ = write!(out, "\\u{:04x}", u32::from(c)),
        }
    }
    Cow::Owned(out)
}

/// Decodes UTF-8 for display. Each invalid byte is shown as `\xNN` so that none is lost.
pub(crate) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return Cow::Borrowed(text);
    }
    let mut out = String::with_capacity(bytes.len() + 8);
    for chunk in bytes.utf8_chunks() {
        out.push_str(chunk.valid());
        for byte in chunk.invalid() {
            _ = write!(out, "\\x{byte:02x}");
        }
    }
    Cow::Owned(out)
}

/// Like `String::from_utf8_lossy`, but much quicker for valid text.
pub(crate) fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    match str::from_utf8(bytes) {
        Ok(text) => Cow::Borrowed(text),
        Err(_) => String::from_utf8_lossy(bytes),
    }
}

/// Decodes UTF-8 with one `?` for each invalid byte, so that an offset in the text is also the
/// offset in `bytes`.
pub(crate) fn aligned(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return Cow::Borrowed(text);
    }
    let mut out = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        out.push_str(chunk.valid());
        out.push_str(&"?".repeat(chunk.invalid().len()));
    }
    Cow::Owned(out)
}

/// The offset of `part` in `whole`. `part` must be a slice of `whole`.
pub(crate) fn offset(whole: &str, part: &str) -> usize {
    part.as_ptr().addr() - whole.as_ptr().addr()
}

/// Decodes a text file as UTF-8, or as UTF-16 if its byte order mark (BOM) says so. The BOM is
/// removed. Returns `None` if the file is not valid in its encoding.
pub(crate) fn decode_file(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(bytes);
    if has_errors { None } else { Some(text) }
}

/// Like [`decode_file`], but invalid bytes become U+FFFD.
pub(crate) fn decode_file_lossy(bytes: &[u8]) -> Cow<'_, str> {
    let (text, _, _) = encoding_rs::UTF_8.decode(bytes);
    text
}

/// The byte order of a file that starts with a UTF-16 BOM. `encoding_rs` cannot encode UTF-16, so
/// a caller needs the order to write such a file back.
pub(crate) fn utf16_order(start: &[u8]) -> Option<fn([u8; 2]) -> u16> {
    match start {
        [0xff, 0xfe, ..] => Some(u16::from_le_bytes),
        [0xfe, 0xff, ..] => Some(u16::from_be_bytes),
        _ => None,
    }
}

/// The first `limit` characters of `text`, with an ellipsis if there were more.
pub(crate) fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return Cow::Borrowed(text);
    }
    match text.char_indices().nth(limit) {
        Some((end, _)) => Cow::Owned(format!("{}…", &text[..end])),
        None => Cow::Borrowed(text),
    }
}

/// The most terminal columns that `c` can add to a line. The emoji selector U+FE0F has no width of
/// its own, but makes the character before it wider.
pub(crate) fn columns(c: char) -> usize {
    if c == '\u{fe0f}' {
        1
    } else {
        c.width().unwrap_or(0)
    }
}

/// `text` cut to at most `width` columns, with an ellipsis if it was wider.
pub(crate) fn clip(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let Some(mut room) = width.checked_sub(1) else {
        return String::new();
    };
    let mut clipped = String::new();
    for c in text.chars() {
        if columns(c) > room {
            break;
        }
        room -= columns(c);
        clipped.push(c);
    }
    clipped.push('…');
    clipped
}

/// `text` with spaces at its end, so that it takes at least `width` columns.
pub(crate) fn pad(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}

/// Like [`clip`], but a URI is cut at its start, since the URIs in one list often start alike.
pub(crate) fn clip_name(name: &str, width: usize) -> String {
    let reversed = |text: &str| text.chars().rev().collect::<String>();
    if name.contains("://") {
        reversed(&clip(&reversed(name), width))
    } else {
        clip(name, width)
    }
}

/// Formats a duration, less precisely the longer it is: `420µs`, `171ms`, `12.4s`, `2m05s`.
pub(crate) fn duration(d: Duration) -> String {
    let secs = d.as_secs();
    match secs {
        0 if d.is_zero() => "0ms".to_owned(),
        0 if d.as_millis() == 0 => format!("{}µs", d.as_micros()),
        0 => format!("{}ms", d.as_millis()),
        1..60 => timer(d),
        60..3600 => format!("{}m{:02}s", secs / 60, secs % 60),
        _ => format!("{}h{:02}m", secs / 3600, secs % 3600 / 60),
    }
}

/// Formats a running timer. Unlike [`duration`], it starts at `0.0s`, so that the unit does not
/// change during the first second.
pub(crate) fn timer(d: Duration) -> String {
    match d.as_secs() {
        secs @ ..60 => format!("{secs}.{}s", d.subsec_millis() / 100),
        _ => duration(d),
    }
}

/// A time in seconds with three decimals and no unit, such as `12.034`.
pub(crate) fn seconds(d: Duration) -> String {
    format!("{}.{:03}", d.as_secs(), d.subsec_millis())
}

/// Formats a time since the start of a session: `00:41.2`, or `2:00:41.2` past an hour.
pub(crate) fn clock(d: Duration) -> String {
    let secs = d.as_secs();
    let tenths = d.subsec_millis() / 100;
    let rest = format!("{:02}:{:02}.{tenths}", secs % 3600 / 60, secs % 60);
    match secs / 3600 {
        0 => rest,
        hours => format!("{hours}:{rest}"),
    }
}

/// Formats an age in one unit: `40s ago`, `3h ago`.
pub(crate) fn ago(age: Duration) -> String {
    match age.as_secs() {
        secs @ ..60 => format!("{secs}s ago"),
        secs @ 60..3600 => format!("{}m ago", secs / 60),
        secs @ 3600..172_800 => format!("{}h ago", secs / 3600),
        secs => format!("{}d ago", secs / 86_400),
    }
}

/// [`ago`] for a time on the wall clock. A time in the future counts as now.
pub(crate) fn ago_of(time: SystemTime) -> String {
    ago(time.elapsed().unwrap_or_default())
}

/// Formats a size in decimal units: `512 B`, `1.5 kB`.
pub(crate) fn size(bytes: u64) -> String {
    match bytes {
        ..1_000 => format!("{bytes} B"),
        1_000..1_000_000 => format!("{:.1} kB", bytes as f64 / 1e3),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}

/// A number with its noun: `1 request`, `2 requests`.
pub(crate) fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// Joins items as in `a`, `a and b` or `a, b and c`.
pub(crate) fn join_with_and(items: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    match items.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}

/// Reads `500ms`, `5s` or `2h`.
pub(crate) fn parse_duration(text: &str) -> Result<Duration, String> {
    humantime::parse_duration(text.trim())
        .map_err(|_| format!("\"{text}\" is not a duration; write it like 500ms, 5s or 2h"))
}

/// Reads a duration, or `none` for no limit.
pub(crate) fn parse_limit(text: &str) -> Result<Option<Duration>, String> {
    if text.trim() == "none" {
        return Ok(None);
    }
    match parse_duration(text) {
        Ok(Duration::ZERO) => {
            Err("the limit must be more than 0; use \"none\" for no limit".into())
        }
        Ok(limit) => Ok(Some(limit)),
        Err(problem) => Err(format!("{problem}, or none")),
    }
}

/// Compiles a regular expression that is written in the source code.
pub(crate) fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

/// Whether each word of `query` is somewhere in `text`.
pub(crate) fn has_all_words(text: &str, query: &str) -> bool {
    query.split_whitespace().all(|word| text.contains(word))
}

/// The candidate that is most similar to `wanted`, if `wanted` could be a typing mistake for it.
pub(crate) fn nearest<'a>(
    wanted: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    if wanted.is_empty() {
        return None;
    }
    let wanted = wanted.to_lowercase();
    let similarity = |name: &str| {
        let name = name.to_lowercase();
        let score = strsim::jaro_winkler(&wanted, &name);
        if name.contains(&wanted) {
            score.max(0.8)
        } else {
            score
        }
    };
    candidates
        .into_iter()
        .map(|name| (similarity(name), name))
        .filter(|(score, _)| *score >= 0.75)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}

/// Advice for an error about the unknown name `wanted`: the most similar name, or else all names.
pub(crate) fn suggest(wanted: &str, known: &[&str]) -> String {
    if let Some(nearest) = nearest(wanted, known.iter().copied()) {
        return format!("did you mean \"{nearest}\"?");
    }
    let mut known = known.to_vec();
    known.dedup();
    format!("choose from {}", known.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_commands_become_visible_text() {
        assert_eq!(
            escape("\x1b]0;x\x07\u{9b}\u{202e}\n"),
            r"\u001b]0;x\u0007\u009b\u202e\n"
        );
        assert_eq!(escape_block("a\r\n\tb\rc"), "a\n\tb\\rc");
        assert_eq!(decode(b"caf\xe9 \xc3\xa9"), r"caf\xe9 é");
    }

    #[test]
    fn durations_round_down_so_no_unit_overflows() {
        let formatted = [999, 999_999, 59_999_999, 125_000_000, 7_260_000_000]
            .map(|micros| duration(Duration::from_micros(micros)));
        assert_eq!(formatted, ["999µs", "999ms", "59.9s", "2m05s", "2h01m"]);
        assert_eq!(clock(Duration::from_millis(7_241_250)), "2:00:41.2");
    }

    #[test]
    fn a_file_is_decoded_by_its_bom() {
        let files: [&[u8]; 4] = [
            b"{}",
            b"\xef\xbb\xbf{}",
            b"\xff\xfe{\0}\0",
            b"\xfe\xff\0{\0}",
        ];
        for bytes in files {
            assert_eq!(decode_file(bytes).as_deref(), Some("{}"));
        }
        assert_eq!(decode_file(b"caf\xe9"), None);
    }

    #[test]
    fn only_a_close_name_is_suggested() {
        let tools = ["echo", "get-sum", "trigger-long-running-operation"];
        assert_eq!(nearest("ehco", tools), Some("echo"));
        assert_eq!(nearest("long-running", tools), Some(tools[2]));
        assert_eq!(nearest("weather", tools), None);
    }
}
