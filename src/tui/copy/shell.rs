//! Builds a command line for a POSIX shell that is safe to paste and holds no credential.

use std::sync::LazyLock;

use regex::Regex;

use crate::text;

/// Matches the fingerprint that redaction puts in the place of a credential.
static FINGERPRINT: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\[redacted:[0-9a-f]+\]").ok());

/// A shell command, built word by word.
#[derive(Default)]
pub(super) struct ShellCommand {
    /// The words, already quoted.
    words: Vec<String>,
    /// The fingerprints that have been replaced by variables, in the order of those variables.
    fingerprints: Vec<String>,
}

impl ShellCommand {
    /// Adds a word. The fingerprint of a credential becomes a variable that the user must set.
    pub(super) fn word(&mut self, word: &str) -> &mut Self {
        let mut quoted = String::new();
        let mut rest = word;
        while let Some(found) = FINGERPRINT.as_ref().and_then(|pattern| pattern.find(rest)) {
            quoted += &quote(&rest[..found.start()]);
            // With `:?`, the shell refuses to run the command while the variable is unset.
            quoted += &format!("\"${{{}:?}}\"", self.variable_for(found.as_str()));
            rest = &rest[found.end()..];
        }
        quoted += &quote(rest);
        if quoted.is_empty() {
            quoted += "''";
        }
        self.words.push(quoted);
        self
    }

    pub(super) fn option(&mut self, flag: &str, value: &str) -> &mut Self {
        self.word(flag).word(value)
    }

    /// The names of the variables that the command needs.
    pub(super) fn variables(&self) -> Vec<String> {
        (0..self.fingerprints.len()).map(variable_name).collect()
    }

    pub(super) fn into_line(self) -> String {
        self.words.join(" ")
    }

    /// The variable that stands for a fingerprint. Equal fingerprints share one.
    fn variable_for(&mut self, fingerprint: &str) -> String {
        if let Some(index) = self
            .fingerprints
            .iter()
            .position(|known| known == fingerprint)
        {
            return variable_name(index);
        }
        self.fingerprints.push(fingerprint.to_owned());
        variable_name(self.fingerprints.len() - 1)
    }
}

fn variable_name(index: usize) -> String {
    format!("MCP_SECRET_{}", index + 1)
}

/// Quotes a text for the shell.
///
/// A terminal would act on a pasted control character even inside quotes, so the command makes each
/// control character with `printf`.
fn quote(text: &str) -> String {
    if text
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_./:,+".contains(c))
    {
        return text.to_owned();
    }
    let mut quoted = String::from("'");
    for c in text.chars() {
        let mut bytes = [0; 4];
        let encoded = &*c.encode_utf8(&mut bytes);
        match c {
            '\'' => quoted += r"'\''",
            // `$(printf)` would drop a line break, and inside quotes a line break is harmless.
            _ if c == '\n' || text::escape(encoded) == encoded => quoted.push(c),
            _ => {
                quoted += "'\"$(printf '";
                for byte in encoded.bytes() {
                    quoted += &format!("\\{byte:03o}");
                }
                quoted += "')\"'";
            }
        }
    }
    quoted + "'"
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_shell_reads_back_every_word() {
        let words = [
            "",
            "-n",
            "a b",
            "it's",
            "$(echo)`echo`!*~\\",
            "\x1b[201~\r\t\u{202e}é\n",
            "a=b",
        ];
        let mut command = ShellCommand::default();
        command.option("printf", "%s|").word("<[redacted:00ff00]>");
        for word in words {
            command.word(word);
        }
        let line = command.into_line();
        assert_eq!(text::escape_block(&line), line);

        let mut shell = std::process::Command::new("sh");
        let output = shell
            .args(["-c", &line])
            .env("MCP_SECRET_1", "a *")
            .output()
            .unwrap();
        assert_eq!(
            String::from_utf8(output.stdout).unwrap(),
            format!("<a *>|{}|", words.join("|"))
        );
    }
}
