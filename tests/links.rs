//! Checks the relative links of the Markdown files, and the pages that the code names.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// The files in these folders, at any depth. Fuzzing leaves build output under `tests`.
fn files_in(folders: &[&str]) -> Vec<PathBuf> {
    let mut unread: Vec<_> = folders.iter().map(PathBuf::from).collect();
    let mut files = Vec::new();
    while let Some(path) = unread.pop() {
        if path.is_file() {
            files.push(path);
        } else if !path.ends_with("target") && !path.ends_with("node_modules") {
            for entry in fs::read_dir(&path).expect("a folder of the project") {
                unread.push(entry.expect("an entry of the folder").path());
            }
        }
    }
    files
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

fn without_code_blocks(markdown: &str) -> String {
    regex(r"(?ms)^ *```.*?^ *```")
        .replace_all(markdown, "")
        .into_owned()
}

/// The targets of a page's links and pictures, except for URLs.
fn relative_links(markdown: &str) -> Vec<String> {
    let text = without_code_blocks(markdown);
    let text = regex(r"`[^`]*`").replace_all(&text, "");
    regex(r"\]\(([^):]+)\)")
        .captures_iter(&text)
        .map(|link| link[1].to_owned())
        .collect()
}

/// The anchors that GitHub gives to a page's headings.
fn anchors(markdown: &str) -> Vec<String> {
    let punctuation = regex(r"[^\w -]");
    let mut anchors = Vec::new();
    for heading in regex(r"(?m)^#+ (.+)").captures_iter(&without_code_blocks(markdown)) {
        let words = punctuation.replace_all(heading[1].trim(), "");
        anchors.push(words.to_lowercase().replace(' ', "-"));
    }
    anchors
}

/// Whether the file exists, and has exactly one heading with the link's anchor.
fn leads_somewhere(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() {
        page.to_owned()
    } else {
        page.with_file_name(file)
    };
    if anchor.is_empty() {
        return target.exists();
    }
    let Ok(markdown) = fs::read_to_string(target) else {
        return false;
    };
    let anchors = anchors(&markdown);
    anchors.iter().filter(|found| *found == anchor).count() == 1
}

#[test]
fn every_relative_link_leads_to_a_file_and_one_heading() {
    let mut broken = Vec::new();
    for page in files_in(&["README.md", "CHANGELOG.md", "docs", "tests"]) {
        if page.extension().is_some_and(|extension| extension == "md") {
            let markdown = fs::read_to_string(&page).expect("a page in UTF-8");
            for link in relative_links(&markdown) {
                if !leads_somewhere(&page, &link) {
                    broken.push(format!("{}: {link}", page.display()));
                }
            }
        }
    }
    assert!(broken.is_empty(), "broken links:\n{}", broken.join("\n"));
}

#[test]
fn every_page_that_the_code_names_exists() {
    let page_name = regex(r"docs/[a-z/-]+\.md(#[a-z-]+)?");
    let mut missing = Vec::new();
    for file in files_in(&["src", "tests", "benches", "examples"]) {
        let bytes = fs::read(&file).expect("a file of the project");
        for page in page_name.find_iter(&String::from_utf8_lossy(&bytes)) {
            if !leads_somewhere(Path::new("README.md"), page.as_str()) {
                missing.push(format!("{}: {}", file.display(), page.as_str()));
            }
        }
    }
    assert!(missing.is_empty(), "missing pages:\n{}", missing.join("\n"));
}

#[test]
fn links_and_headings_are_found_outside_code() {
    let page = "# It won't `start`\n[a](a.md#b) [c](https://c.example) `[d](d.md)`\n\
                ```sh\n# comment [e](e.md)\n```\n![f](../f.png)\n";
    assert_eq!(relative_links(page), ["a.md#b", "../f.png"]);
    assert_eq!(anchors(page), ["it-wont-start"]);
}

#[test]
fn a_missing_file_or_heading_is_a_broken_link() {
    let readme = Path::new("README.md");
    assert!(leads_somewhere(readme, "#mcptick"));
    assert!(!leads_somewhere(readme, "#no-such-heading"));
    assert!(!leads_somewhere(readme, "no-such-page.md"));
}
