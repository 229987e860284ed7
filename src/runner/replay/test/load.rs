//! Reads a test file from disk.

use std::fs::File;
use std::io::Read as _;
use std::path::Path;

use crate::analysis::test_file::{Mistake, TestFile, Variables};
use crate::config::pasted;
use crate::protocol::Json;
use crate::runner::answers::PreparedAnswers;
use crate::text;

const MAX_FILE_BYTES: u64 = 16 << 20;

/// Reads and checks a test file. The error has one escaped line for each mistake, and each line
/// begins with the file's name.
pub(crate) fn load(path: &Path, given: &Variables) -> Result<TestFile, Vec<String>> {
    let name = path.to_string_lossy();
    let escaped = |line: String| text::escape(&line).into_owned();
    let text = read(path).map_err(|problem| vec![escaped(format!("{name}: {problem}"))])?;
    let mistakes = match TestFile::parse(&text, given) {
        Ok(file) => {
            let mistakes = invalid_answers(&file);
            if mistakes.is_empty() {
                return Ok(file);
            }
            mistakes
        }
        Err(_) if text.starts_with('{') => {
            let problem = "this is not a test file; to make one from a recording, \
                           use mcptick export FILE --format test";
            return Err(vec![escaped(format!("{name}: {problem}"))]);
        }
        Err(mistakes) => mistakes,
    };
    let lines: Vec<_> = text.lines().collect();
    let describe = |Mistake { line, message }| {
        let written = lines.get(line - 1).copied().unwrap_or_default();
        escaped(match pasted::advice(written, 0) {
            Some(advice) => format!("{name}:{line}: {message} ({advice})"),
            None => format!("{name}:{line}: {message}"),
        })
    };
    Err(mistakes.into_iter().map(describe).collect())
}

fn read(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot read it: {error}"))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(format!(
            "it is larger than {} MiB; split it",
            MAX_FILE_BYTES >> 20
        ));
    }
    match text::decode_file(&bytes) {
        // A string of several lines must be the same whether the file has LF or CRLF.
        Some(text) => Ok(text.replace("\r\n", "\n")),
        None => Err("this is not valid UTF-8 or UTF-16; save the file as UTF-8".to_owned()),
    }
}

fn invalid_answers(file: &TestFile) -> Vec<Mistake> {
    let mut mistakes = Vec::new();
    for (line, answers) in file.steps.iter().filter_map(|step| step.answers.as_ref()) {
        if let Ok(json) = Json::parse(&answers.sample())
            && let Err(error) = PreparedAnswers::parse(json)
        {
            let example = r#"{"elicitation": {"name": "Ada"}, "sampling": "Hello"}"#;
            let message = format!("{error}; write the answers like {example}");
            mistakes.push(Mistake {
                line: *line,
                message,
            });
        }
    }
    mistakes
}
