//! Words in a command line, where a backslash is part of a path. It is tested on every system.

/// Quotes for PowerShell, in whose single quotes nothing has a meaning but a doubled quote.
pub(crate) fn join<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || r"-_./\:=+".contains(c);
    // PowerShell also reads curly single quotes as quotes.
    let is_quote = |c| matches!(c, '\'' | '‘'..='‛');
    let quote = |word: &str| {
        if !word.is_empty() && word.chars().all(is_plain) {
            return word.to_owned();
        }
        let mut escaped = String::new();
        for c in word.chars() {
            escaped.push(c);
            if is_quote(c) {
                escaped.push(c);
            }
        }
        format!("'{escaped}'")
    };
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}

/// Splits a line into words, which either kind of quotes may group. `None` if a quote is not closed.
pub(crate) fn split(line: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut open = None;
    let mut chars = line.chars().peekable();
    while let Some(c) = chars.next() {
        match (open, c) {
            (None, '\'' | '"') => {
                open = Some(c);
                word.get_or_insert_default();
            }
            (None, _) if c.is_whitespace() => words.extend(word.take()),
            (Some(quote), _) if c == quote && chars.next_if_eq(&quote).is_none() => open = None,
            _ => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    if open.is_some() { None } else { Some(words) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_survive_quoting() {
        let words = [r"C:\bin\node.exe", r"C:\My Files\", "", "it's", r#"$a&"b""#];
        let line = join(words);
        assert_eq!(
            line,
            r#"C:\bin\node.exe 'C:\My Files\' '' 'it''s' '$a&"b"'"#
        );
        assert_eq!(split(&line).unwrap(), words);
        assert_eq!(join(["it’s"]), "'it’’s'");
    }

    #[test]
    fn double_quotes_group_and_must_be_closed() {
        assert_eq!(split(r#" a  "b c\"d "#).unwrap(), ["a", r"b c\d"]);
        assert_eq!(split(r#"a "b"#), None);
    }
}
