//! Findings, and the explanations of why a session waits.

use super::*;

/// A client that has its acknowledgement, and yet waits 15 s before it cancels the listen and goes on.
fn listen_wait(client: &str) -> String {
    let meta = format!(
        r#""_meta":{{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{{}},"io.modelcontextprotocol/clientInfo":{{"name":"{client}","version":"2"}}}}"#
    );
    let complete = r#""resultType":"complete","ttlMs":0,"cacheScope":"private""#;
    format!(
        r#"0 client ask 1 server/discover {{{meta}}}
           171 server result 1 {{{complete},"supportedVersions":["2026-07-28"],"capabilities":{{}}}}
           200 client ask "listen:0" subscriptions/listen {{"notifications":{{}},{meta}}}
           202 server notify subscriptions/acknowledged {{"notifications":{{}},"_meta":{{"io.modelcontextprotocol/subscriptionId":"listen:0"}}}}
           15208 client cancel "listen:0"
           15300 client ask 2 tools/call {{"name":"search",{meta}}}
           15330 server result 2 {{{complete},"content":[]}}
           20000 recorder end"#
    )
}

/// The same session, in which the listen is never acknowledged.
fn unacknowledged_listen(client: &str) -> String {
    let script = listen_wait(client);
    script
        .lines()
        .filter(|line| !line.contains("acknowledged"))
        .collect::<Vec<_>>()
        .join("\n")
}

/// The start of a session up to its listen, and then silence until the recording ends.
fn silent_after_listen(script: &str) -> String {
    let opening: Vec<_> = script
        .lines()
        .take_while(|line| !line.contains("cancel"))
        .collect();
    opening.join("\n") + "\n60000 recorder end"
}

fn handshake(client: &str) -> String {
    format!(
        r#"0 server spawn "pid":1
           10 client ask 1 initialize {{"protocolVersion":"2025-11-25","capabilities":{{}},"clientInfo":{{"name":"{client}","version":"2"}}}}
           100 server result 1 {{"protocolVersion":"2025-11-25","capabilities":{{}},"serverInfo":{{"name":"s","version":"1"}}}}
           101 client notify initialized {{}}"#
    )
}

/// Noise on stdout twice, a late answer, and a call that is never answered.
fn three_faults() -> String {
    handshake("host")
        + r#"
           1000 server text hello
           1100 server text hello again
           2000 client call 2 sum
           2500 client cancel 2
           3500 server result 2 {"content":[]}
           4000 client call 3 hang
           20000 recorder end"#
}

impl Screen {
    /// The title names the session's host, whatever the panes say about it.
    #[track_caller]
    fn hides_below_title(&mut self, unexpected: &str) -> &mut Self {
        let text = self.text();
        let mut below_title = text.lines().skip(1);
        assert!(
            !below_title.any(|line| line.contains(unexpected)),
            "{unexpected:?} on\n{text}"
        );
        self
    }

    pub(super) fn sized(&mut self, width: u16, height: u16) -> &mut Self {
        self.terminal.backend_mut().resize(width, height);
        self
    }

    /// The first line that has `part`.
    #[track_caller]
    fn line_with(&mut self, part: &str) -> String {
        let text = self.text();
        let line = text.lines().find(|line| line.contains(part));
        line.unwrap_or_else(|| panic!("no {part:?} on\n{text}"))
            .to_owned()
    }

    #[track_caller]
    fn selects(&mut self, expected: &str) -> &mut Self {
        let text = self.text();
        let is_selected = |line: &str| line.trim_start_matches(['│', ' ']).starts_with('▶');
        let found = text
            .lines()
            .any(|line| is_selected(line) && line.contains(expected));
        assert!(found, "{expected:?} is not selected on\n{text}");
        self
    }
}

#[test]
fn a_wait_for_an_acknowledgement_is_explained_while_it_lasts() {
    let mut screen = Screen::saved(&unacknowledged_listen("claude-code"));
    screen
        .sized(80, 24)
        .play_to(2100)
        .shows("acknowledgement owed")
        .hides_below_title("Claude Code");
    insta::assert_snapshot!(screen.play_to(7400).text());
    screen
        .sized(100, 24)
        .play_to(15400)
        .hides("owed")
        .hides("first turn")
        .shows("1 warning");
    assert!(
        screen
            .line_with("15.0s: waiting on the server")
            .ends_with("! listen-unacknowledged")
    );
}

#[test]
fn only_a_host_that_is_known_to_wait_gets_a_countdown() {
    let mut screen = Screen::saved(&silent_after_listen(&unacknowledged_listen("claude-code")));
    screen
        .play_to(25100)
        .shows("0.1s more")
        .play_to(25300)
        .shows("gives up after 25s by default");
    let mut screen = Screen::saved(&silent_after_listen(&unacknowledged_listen("other")));
    screen
        .play_to(9000)
        .shows("may be waiting for it")
        .hides_below_title("Claude Code");
}

#[test]
fn no_wait_is_predicted_after_an_acknowledgement() {
    let mut screen = Screen::saved(&silent_after_listen(&listen_wait("claude-code")));
    screen
        .play_to(9000)
        .shows("the server owes nothing")
        .hides_below_title("Claude Code")
        .hides("listen-wait");
}

#[test]
fn a_call_is_checked_against_its_own_hosts_limit() {
    let call = |client| handshake(client) + "\n1000 client call 2 slow\n900000 recorder end";
    let mut screen = Screen::saved(&call("codex-mcp-client"));
    screen.play_to(100_000).hides("limit").hides("Cursor");
    screen
        .play_to(291_000)
        .shows("Codex's limit in 10.0s")
        .play_to(301_000);
    screen.shows("id 2 is past Codex's default of 300s for a call (tool_timeout_sec).");
    Screen::saved(&call("Visual\\u0020Studio\\u0020Code"))
        .play_to(800_000)
        .hides("limit");

    let mut screen = Screen::saved(&call("other"));
    screen
        .play_to(60_900)
        .hides("limit")
        .play_to(61_000)
        .shows("past 3 hosts' limits");
    screen.shows("Cursor (60s), opencode (60s)");
}

#[test]
fn progress_resets_an_idle_limit() {
    let script = handshake("claude-code")
        + "\n1000 client call 2 slow\n1900000 server progress 2 1\n2000000 recorder end";
    let mut screen = Screen::saved(&script);
    screen
        .play_to(1_801_000)
        .shows("past Claude Code's default of 1800s without progress");
    screen.play_to(1_900_000).hides_below_title("Claude Code");
}

#[test]
fn a_pending_handshake_is_checked_against_start_up_limits() {
    let script = |method| format!("0 server spawn\n900 client ask 1 {method}\n40000 recorder end");
    let mut screen = Screen::saved(&script("initialize"));
    screen
        .play_to(29_900)
        .hides("given up")
        .play_to(30_000)
        .shows("Claude Code (30s), Codex (30s), opencode (30s).");
    Screen::saved(&script("server/discover"))
        .play_to(11_000)
        .shows("the Python SDK (10s).");
}

#[test]
fn the_findings_tab_at_two_sizes() {
    let mut screen = Screen::saved(&listen_wait("claude-code"));
    screen.shows("! listen-wait: ").press("5");
    for (width, height) in [(80, 24), (200, 60)] {
        screen
            .sized(width, height)
            .shows("listen-wait ─ warning, on the client's side");
        screen
            .shows("Advice: ")
            .shows("First turn ─ 15.3s to the first result: client 15.1s");
        screen
            .shows("└ listen wait (client)")
            .shows("listen wait     15.0s  98%  ~ client");
    }
    screen
        .shows("Evidence")
        .shows("request listen:0  subscriptions/listen")
        .shows("1 ok");
    screen
        .sized(80, 24)
        .shows("Tools ─ tab unfolds it")
        .hides("1 ok")
        .press("tab tab tab")
        .shows("1 ok");
}

#[test]
fn a_healthy_session_has_its_figures_and_no_marks() {
    let calls = [
        (2, 1000, 1900),
        (3, 2000, 2010),
        (4, 3000, 3020),
        (5, 4000, 4030),
    ]
    .map(|(id, t, end)| {
        format!("\n{t} client call {id} sum\n{end} server result {id} {{\"content\":[]}}")
    });
    let mut screen = Screen::saved(&(handshake("host") + &calls.concat()));
    screen
        .hides("warning")
        .press("n")
        .shows("This session has no findings");
    insta::assert_snapshot!(screen.press("5").text());
    screen.press("enter").shows("There is no finding");
    screen
        .play_to(1500)
        .shows("1.5s so far")
        .shows(">500ms")
        .shows("1 pending");
}

#[test]
fn findings_mark_their_rows_and_appear_as_of_the_cursor() {
    let mut screen = Screen::saved(&three_faults());
    screen
        .sized(130, 40)
        .shows("2 errors  1 warning")
        .shows("5 Findings (3)");
    assert!(screen.line_with("hello again").ends_with("✗ stdout-noise"));
    assert!(screen.line_with("→ 2 ").contains("! late-response"));
    screen
        .play_to(500)
        .hides("error")
        .press("5")
        .shows("Findings ─ none");
    let scrubber = screen.line_with("1×");
    assert_eq!(
        scrubber.matches(['✗', '!']).collect::<String>(),
        "✗!✗",
        "{scrubber}"
    );
    screen
        .play_to(1500)
        .shows("1 error")
        .shows("2 times")
        .hides("late-response");
}

#[test]
fn enter_shows_the_evidence_even_behind_a_filter() {
    let mut screen = Screen::saved(&three_faults());
    screen
        .press("/")
        .write("method:initialize")
        .press("enter")
        .hides("→ 2 ");
    screen
        .press("5 G")
        .selects("late-response")
        .press("enter")
        .selects("→ 2 ");
    screen.press("5 g enter").selects("hello");
    Screen::saved(&listen_wait("other"))
        .press("5 enter")
        .selects("listen-wait");
}

#[test]
fn playback_jumps_from_finding_to_finding() {
    let mut screen = Screen::saved(&three_faults());
    screen.press("n").shows("paused 00:01.").selects("hello");
    screen.press("n").shows("paused 00:03.5").selects("→ 2 ");
    screen
        .press("n")
        .shows("ended")
        .selects("hang")
        .shows("✗ unanswered: ");
    screen
        .press("N")
        .shows("paused 00:03.5")
        .press("n n")
        .selects("hello");
    screen.play_to(2000).press("5 n").selects("late-response");
}

#[test]
fn the_screen_ticks_only_while_time_can_change_it() {
    let opening: Vec<_> = listen_wait("other")
        .lines()
        .take(4)
        .map(str::to_owned)
        .collect();
    let tick = Screen::connected(&opening.join("\n")).app.next_tick();
    assert!(
        tick.is_some_and(|tick| tick <= Duration::from_millis(100)),
        "{tick:?}"
    );
    assert_eq!(
        Screen::saved(&listen_wait("other"))
            .play_to(5000)
            .app
            .next_tick(),
        None
    );
}

#[test]
fn no_size_breaks_a_wait_or_the_findings() {
    for script in [unacknowledged_listen("claude-code"), three_faults()] {
        let mut screen = Screen::saved(&script);
        for keys in ["1", "5", "tab", "tab", "tab", "1 [ → → → → → → → →", "5"] {
            screen.press(keys);
            for size in [
                (40, 14),
                (41, 15),
                (79, 17),
                (149, 14),
                (150, 14),
                (151, 23),
            ] {
                screen.sized(size.0, size.1).shows("mcptick");
            }
        }
    }
}
