//! The `NAME=VALUE` files that `envFile` names, and that Gemini CLI loads.

use super::error::{ConfigError, ConfigErrorCause};
use super::file::ConfigFile;

const LINE_ENDS: [char; 2] = ['\n', '\r'];

/// The variables in the file, in order.
pub(super) fn parse(file: &ConfigFile) -> Result<Vec<(String, String)>, ConfigError> {
    assignments(file).into_iter().collect()
}

/// Like [`parse`], but a line with a mistake is skipped.
pub(super) fn parse_valid_lines(file: &ConfigFile) -> Vec<(String, String)> {
    assignments(file).into_iter().flatten().collect()
}

fn assignments(file: &ConfigFile) -> Vec<Result<(String, String), ConfigError>> {
    let mut variables = Vec::new();
    let mut rest = file.text.trim_start();
    while !rest.is_empty() {
        if !rest.starts_with('#') {
            if let Some((variable, after)) = assignment(rest) {
                variables.push(Ok(variable));
                rest = after;
            } else {
                let place = file.place(file.text.len() - rest.len());
                variables.push(Err(place.error(ConfigErrorCause::Assignment)));
            }
        }
        rest = rest
            .split_once(LINE_ENDS)
            .map_or("", |(_, next)| next.trim_start());
    }
    variables
}

/// The assignment with which `text` starts, and what follows. A quoted value may span lines.
fn assignment(text: &str) -> Option<((String, String), &str)> {
    let (name, rest) = text
        .strip_prefix("export ")
        .unwrap_or(text)
        .split_once('=')?;
    let name = name.trim_matches([' ', '\t']);
    if name.is_empty() || name.contains(char::is_whitespace) {
        return None;
    }
    let quoted = rest.trim_start_matches([' ', '\t']);
    let (value, rest) = match quoted.chars().next() {
        Some(quote @ ('"' | '\'')) => unquote(&quoted[1..], quote)?,
        _ => {
            let line = rest.split(LINE_ENDS).next().unwrap_or_default();
            (
                line.split(" #").next().unwrap_or(line).trim().to_owned(),
                rest,
            )
        }
    };
    Some(((name.to_owned(), value), rest))
}

/// The value up to the closing `quote`, and the text after that quote.
fn unquote(text: &str, quote: char) -> Option<(String, &str)> {
    let mut value = String::new();
    let mut chars = text.chars();
    loop {
        match chars.next()? {
            c if c == quote => return Some((value, chars.as_str())),
            '\r' => {}
            '\\' if quote == '"' => match chars.next()? {
                'n' => value.push('\n'),
                c @ ('"' | '\\') => value.push(c),
                c => value.extend(['\\', c]),
            },
            c => value.push(c),
        }
    }
}
