//! Shortens the stack traces of Python and Node on stderr to the frames of the server's own code.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::protocol::log_pattern;
use crate::text;

/// The first line of a frame. A traceback in an exception group has a bar before each line.
static FRAME: LazyLock<Regex> =
    LazyLock::new(|| log_pattern(r#"^[\s|]+File ".+", line \d+|^\s+at .+:\d+:\d+\)?\s*$"#));

/// A file of an installed package or of the runtime.
static LIBRARY: LazyLock<Regex> = LazyLock::new(|| {
    log_pattern(concat!(
        r#"[/\\](site-packages|dist-packages|node_modules)[/\\]|/lib(64)?/python3"#,
        r#"|(?i:python)[^"]*\\Lib\\|"<frozen |[( ]node:"#,
    ))
});

/// Replaces the library frames that follow each other with one line. Also returns their number.
///
/// If no frame is outside the libraries, the server is itself an installed package. Then all frames
/// stay.
pub(super) fn fold(lines: &[String]) -> (Vec<String>, usize) {
    let is_frame = |line: &str| FRAME.is_match(line.as_bytes());
    let is_library = |line: &str| LIBRARY.is_match(line.as_bytes());
    if !lines.iter().any(|line| is_frame(line) && !is_library(line)) {
        return (lines.to_vec(), 0);
    }
    let mut folded = Vec::new();
    let mut total = 0;
    let mut lines = lines.iter().peekable();
    while let Some(first) = lines.next() {
        if !is_frame(first) || !is_library(first) {
            folded.push(first.clone());
            continue;
        }
        let margin = margin_of(first);
        let mut count = 1;
        loop {
            // Python quotes a frame's source below the frame.
            let is_source =
                |line: &&String| margin_of(line).len() > margin.len() && !is_frame(line);
            while lines.next_if(is_source).is_some() {}
            if lines
                .next_if(|line| is_frame(line) && is_library(line))
                .is_none()
            {
                break;
            }
            count += 1;
        }
        folded.push(format!("{margin}… {}", text::count(count, "library frame")));
        total += count;
    }
    (folded, total)
}

/// The spaces and bars at the start of a line.
fn margin_of(line: &str) -> &str {
    let text = line.trim_start_matches([' ', '\t', '|']);
    &line[..line.len() - text.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folded(trace: &str) -> String {
        let lines: Vec<_> = trace.lines().map(str::to_owned).collect();
        fold(&lines).0.join("\n")
    }

    #[test]
    fn own_frames_and_errors_stay() {
        let python = r#"Traceback (most recent call last):
  File "/v/lib/python3.11/site-packages/mcp/base.py", line 213, in run
    await call()
    ^^^^^^^^^^^^
  File "C:\Python311\Lib\threading.py", line 9, in run
  File "/app/shop.py", line 35, in add
    carts[id]
KeyError: 'c1'"#;
        let expected = r#"Traceback (most recent call last):
  … 2 library frames
  File "/app/shop.py", line 35, in add
    carts[id]
KeyError: 'c1'"#;
        assert_eq!(folded(python), expected);

        let node = "Error: no cart
    at add (file:///app/shop.js:3:9)
    at run (/app/node_modules/sdk/index.js:1:2)
    at node:internal/timers:581:17
next entry";
        let expected = "Error: no cart
    at add (file:///app/shop.js:3:9)
    … 2 library frames
next entry";
        assert_eq!(folded(node), expected);
    }

    #[test]
    fn an_installed_server_keeps_all_its_frames() {
        let trace = "Error: no cart\n    at add (/npx/node_modules/shop/index.js:3:9)";
        assert_eq!(folded(trace), trace);
    }
}
