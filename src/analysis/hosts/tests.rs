//! Tests of the table as a whole.

use super::limit::{Limit, Transports};
use super::{FirstTurnWait, HOSTS, HostId, HostVersion, ProgressEffect};

#[test]
fn versions_compare_by_their_numbers() {
    let of_client = HostVersion::of_client;
    assert_eq!(
        of_client("claude-code 2.1.358-beta.1"),
        Some(HostVersion(2, 1, 358))
    );
    assert!(HostVersion(2, 1, 99) < HostVersion(2, 1, 358));
    for without_version in ["claude-code", "claude-code 2.1", "claude-code dev"] {
        assert_eq!(of_client(without_version), None);
    }
}

#[test]
fn a_host_is_found_by_each_of_its_names() {
    for id in HostId::ALL {
        assert_eq!(id.facts().id, Some(id));
        assert_eq!(id.cli_name().parse::<HostId>().unwrap(), id);
        for name in id.facts().client_names {
            assert_eq!(HostId::of_client(&format!("{} 1.0", name.value)), Some(id));
        }
    }
    let of_client = HostId::of_client;
    assert_eq!(
        of_client("local-agent-mode-notes 1"),
        Some(HostId::ClaudeDesktop)
    );
    assert_eq!(
        of_client("Visual Studio Code - Insiders 1"),
        Some(HostId::VsCode)
    );
    for other in ["opencode-bridge 1", "mcp 0.1.0", "mcptick", ""] {
        assert_eq!(of_client(other), None);
    }
    let error = "claude".parse::<HostId>().unwrap_err().to_string();
    assert!(error.contains("claude-code, claude-desktop"), "{error}");
}

fn describe_wait(wait: FirstTurnWait) -> String {
    match wait {
        FirstTurnWait::AtMost(length) => format!("about {} s", length.as_secs()),
        FirstTurnWait::UntilReady => "until the server is ready".to_owned(),
    }
}

/// The cells of a limit's row, after the host's name.
fn describe_limit(limit: &Limit) -> String {
    let mut cell = format!("{} s {}", limit.length.as_secs(), limit.purpose());
    cell += match limit.transports {
        Transports::All => "",
        Transports::Stdio => ", on stdio",
        Transports::Http => ", on HTTP",
    };
    if limit.is_in_other_versions {
        cell += ", in other versions";
    }
    let setting = limit
        .setting
        .map_or(String::new(), |name| format!("`{name}`"));
    let renews = match limit.progress {
        ProgressEffect::Renews => "yes",
        ProgressEffect::RenewsOnRequest => "if the client asks",
        ProgressEffect::Ignored => "no",
        ProgressEffect::Unknown => "",
    };
    format!("{cell} | {setting} | {renews} | {}", limit.source)
}

#[test]
fn the_docs_show_every_fact() {
    let mut tables: [String; 4] = Default::default();
    let [names, first_turns, limits, reasons] = &mut tables;
    for host in HOSTS {
        let row = |cells: String| format!("| {} | {cells} |\n", host.name);
        for name in host.client_names {
            *names += &row(format!("`{}` | {}", name.value, name.source));
        }
        if let Some(rule) = host.first_turn {
            let longer = rule.value.longer.map_or(String::new(), |(setting, wait)| {
                format!("`{setting}`: {}", describe_wait(wait))
            });
            let wait = describe_wait(rule.value.wait);
            *first_turns += &row(format!("{wait} | {longer} | {}", rule.source));
        }
        for limit in host.limits {
            *limits += &row(describe_limit(limit));
        }
        for reason in host.timeout_reasons {
            *reasons += &row(format!("`{}` | {}", reason.value, reason.source));
        }
    }
    let docs = include_str!("../../../docs/hosts.md").replace("\r\n", "\n");
    let missing: Vec<_> = tables
        .into_iter()
        .filter(|rows| !docs.contains(&format!("---|\n{rows}\n")))
        .collect();
    assert!(
        missing.is_empty(),
        "docs/hosts.md lacks:\n{}",
        missing.join("\n")
    );
}
