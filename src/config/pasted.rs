//! Advice for syntax errors that come from pasting JSON or TOML out of a chat or a web page.

/// The advice for a syntax error at offset `at`, if its line has a Markdown fence, a curly quote or
/// a no-break space outside its strings.
pub(crate) fn advice(text: &str, at: usize) -> Option<&'static str> {
    let start = text[..text.floor_char_boundary(at)]
        .rfind('\n')
        .map_or(0, |end| end + 1);
    let mut chars = text[start..].lines().next()?.chars();
    // The quote of the string that is open.
    let mut quote = None;
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some('"'), '\\') => _ = chars.next(),
            (Some(open), _) if c == open => quote = None,
            (None, '"' | '\'') => quote = Some(c),
            (None, '#' | '/') => break,
            (None, '`') => return Some("remove the Markdown fence"),
            (None, '“' | '”' | '‘' | '’') => return Some("use straight quotes"),
            (None, '\u{a0}') => return Some("replace the no-break space in that line"),
            _ => {}
        }
    }
    None
}

/// A parser's reason, with any [`advice`].
pub(super) fn explain(text: &str, at: usize, reason: &str) -> String {
    match advice(text, at) {
        Some(advice) => format!("{reason} ({advice})"),
        None => reason.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use crate::config::tree::ConfigFormat;

    #[test]
    fn only_what_stands_outside_strings_and_comments_is_blamed() {
        for (format, text, advice) in [
            (
                ConfigFormat::Toml,
                "a = 1\nb =\u{a0}\"x\"",
                Some("no-break"),
            ),
            (ConfigFormat::Toml, "a = “x”", Some("straight")),
            (ConfigFormat::Toml, "```toml\na = 1\n```", Some("fence")),
            (ConfigFormat::Json, "```json\n{}\n```", Some("fence")),
            (ConfigFormat::Json, "{\"a\": “x”}", Some("straight")),
            (ConfigFormat::Json, "{\"a\\\"\u{a0}\": x} // “", None),
            (ConfigFormat::Toml, "a = '“' x # `", None),
        ] {
            let (_, why) = format.parse(text).err().unwrap();
            let given = ["no-break", "straight", "fence"]
                .into_iter()
                .find(|word| why.contains(word));
            assert_eq!(given, advice, "{why}");
        }
    }
}
