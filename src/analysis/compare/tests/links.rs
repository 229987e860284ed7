//! A linked value does not count as a difference, but a wrong result does.

use super::*;

fn compared(a: &str, b: &str) -> Comparison {
    let [a, b] = [a, b].map(|calls| recording_of("run", &conversation(calls)));
    Comparison::new(a, b, IgnoredPaths::default())
}

/// A name, the calls of both runs, and the differences. `<1|2>` is `1` in A and `2` in B.
const CASES: &[(&str, &str, &[&str])] = &[
    (
        "a random id, wherever the server repeats it",
        r#"open {} => {"text":"Opened <8f3a2b1c|9d8c7b6a>, now."}
           get {"x":"<8f3a2b1c|9d8c7b6a>"} => {"all":{"<8f3a2b1c|9d8c7b6a>":"u://<8f3a2b1c|9d8c7b6a>/a"}}"#,
        &[],
    ),
    (
        "a counter that has moved on by one",
        r#"create_order {"n":1} => {"id":<1|2>,"n":1}
           create_order {"n":2} => {"id":<2|3>,"n":2}
           get_order {"id":<1|2>} => {"id":<1|2>,"text":"Order <1|2>: 1 book","parent_id":<2|3>}
           get_order {"id":<2|3>} => {"id":<2|3>,"customer_id":1,"items":[{"id":1}]}"#,
        &[],
    ),
    (
        "a counter at the start of a list's line",
        r#"create_order {} => {"id":<1|41>}
           get_order {"id":<1|41>} => {}
           list_orders {} => {"text":"Open:\n- <1|41> book"}"#,
        &[],
    ),
    (
        "a number that changes as the id does",
        r#"create_order {} => {"id":<1|2>}
           get_order {"id":<1|2>} => {"quantity":<1|2>,"text":"<1|2> books"}"#,
        &["result.quantity", "result.text"],
    ),
    (
        "the wrong order, also if it has the recorded id",
        r#"create_order {} => {"id":<1|2>}
           create_order {} => {"id":<2|3>}
           get_order {"id":<1|2>} => {"id":<1|3>,"text":"Order <1|3>"}
           get_order {"id":<2|3>} => {"id":2}"#,
        &["result.id", "result.text", "result.id"],
    ),
    (
        "one id for two orders",
        r#"create_order {} => {"id":"<8f3a2b1c|9d8c7b6a>"}
           create_order {} => {"id":"<1a2b3c4d|9d8c7b6a>"}
           merge {"ids":["<8f3a2b1c|9d8c7b6a>","<1a2b3c4d|9d8c7b6a>"]} => {}"#,
        &["result.id"],
    ),
    (
        "an id that is missing",
        r#"create_order {} => {"text":"Created order <8f3a2b1c|undefined>"}
           get_order {"id":"8f3a2b1c"} => {}"#,
        &["result.text"],
    ),
    (
        "a client that sends the old id",
        r#"create_order {} => {"id":"<8f3a2b1c|9d8c7b6a>"}
           get_order {"id":"8f3a2b1c"} => {}"#,
        &["params.arguments.id"],
    ),
    (
        "an item is found by its content in a list with another order",
        r#"list_users {} => {"users":[<{"id":1,"name":"Ada"}|{"id":8,"name":"Bob"}>,<{"id":2,"name":"Bob"}|{"id":9,"name":"Ada"}>]}
           get_user {"id":<1|9>} => {"id":<1|9>}"#,
        &[
            "result.users[0].id",
            "result.users[0].name",
            "result.users[1].id",
            "result.users[1].name",
        ],
    ),
    (
        "the id in a linked URI, and the directory of a linked path",
        r#"pay {} => {"a":"receipt://<8f3a2b1c|9d8c7b6a>","b":"orders://<1|2>","c":"/<home/ada|ci>/x/a.txt"}
           read {"all":["receipt://<8f3a2b1c|9d8c7b6a>","orders://<1|2>","/<home/ada|ci>/x/a.txt"]} => {"text":"<8f3a2b1c|9d8c7b6a> in /<home/ada|ci>/y","order_id":<1|2>,"n":1}"#,
        &[],
    ),
    (
        "a server's only directory may have any name, and content blocks are a list",
        r#"roots {} => {"content":[{"text":"Allowed:\n/srv/<one|two>"}]}
           list {"path":"/srv/<one|two>/docs"} => {"content":[{"text":"/a/b/<old|new>.md"},{"text":"/a/b/c.md"}]}
           delete {"path":"/a/b/old.md"} => {}"#,
        &["result.content[0].text"],
    ),
    (
        "a listed file may move, but another file does not take its place",
        r#"list {} => {"text":"/<a|b>/x/one.txt\n/<a|b>/x/two.txt","files":["/srv/<old|new>.txt"]}
           read {"paths":["/<a|b>/x/one.txt","/<a|b>/x/two.txt"]} => {}
           delete {"path":"/srv/old.txt"} => {}"#,
        &["result.files[0]"],
    ),
];

/// The calls of A and of B.
fn both_runs(calls: &str) -> [String; 2] {
    let choice = regex::Regex::new(r"<([^|<]*)\|([^>]*)>").unwrap();
    ["$1", "$2"].map(|side| choice.replace_all(calls, side).into_owned())
}

#[test]
fn each_case_has_its_differences() {
    let mut wrong = Vec::new();
    for (name, calls, expected) in CASES {
        let [a, b] = both_runs(calls);
        let comparison = compared(&a, &b);
        let differences = comparison.calls.iter().flat_map(|call| &call.differences);
        let paths: Vec<_> = differences.map(|found| found.path.to_string()).collect();
        if paths != *expected || comparison.differs == expected.is_empty() {
            wrong.push(format!("{name}\n{}", comparison.to_text()));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn a_resource_is_paired_and_listed_by_its_new_uri() {
    let [a, b] = ["8f3a2b1c", "9d8c7b6a"].map(|id| {
        let script = format!(
            r#"legacy
            10 client ask 1 resources/list
            11 server result 1 {{"resources":[{{"uri":"note://{id}","name":"Plan"}}]}}
            12 client ask 2 resources/read {{"uri":"note://{id}"}}
            13 server result 2 {{"contents":[{{"uri":"note://{id}","text":"hi"}}]}}"#
        );
        recording_of("run", &script)
    });
    let comparison = Comparison::new(a, b, IgnoredPaths::default());
    let text = comparison.to_text();
    assert!(!comparison.differs, "{text}");
    assert!(
        text.contains(r#""note://8f3a2b1c" → "note://9d8c7b6a""#),
        "{text}"
    );
}

#[test]
fn the_advice_leaves_out_generated_values_and_nothing_else() {
    let cases: [(&str, &[&str]); 8] = [
        (
            r#"a {} => {"id":"<qwfpgjluyars|zxcvbkmneiod>","text":"ID: <b73cc80|0fa12de>","userId":"<ada|bob>"}"#,
            &["result.id", "result.text"],
        ),
        (
            r#"a {} => {"text":"created: <Thu Jan 01 2026 09:00:00|Fri Jan 02 2026 10:30:01> GMT"}"#,
            &["result.text"],
        ),
        (
            r#"a {} => {"at":"<2026-01-01T09:00:00Z|2026-01-02T10:30:00.5Z>","n":<1|2>,"requestId":<5|6>}"#,
            &["result.at", "result.requestId"],
        ),
        (
            r#"a {} => {"rows":[{"t":<1767225600.25|1767225699.5>},{"t":<1767225600123|1767225699001>}]}"#,
            &["result.rows[*].t"],
        ),
        (
            r#"a {} => {"text":"Job <8f3a2b1c|9d8c7b6a> ran at <2026-01-01 09:00|2026-01-02 10:30>."}"#,
            &["result.text"],
        ),
        (
            r#"a {} => {"text":"Job <8f3a2b1c|9d8c7b6a> <ran|failed>.","price":<1.5|1.75>}"#,
            &[],
        ),
        (
            r#"a {} => {"text":"<8f3a2b1c|9d8c7b6a>"}
               b {} => {"text":"<yes|no>"}"#,
            &[],
        ),
        (
            r#"create_order {} => {"id":"8f3a2b1c"}
               get_order {"id":"8f3a2b1c"} => {"id":"<8f3a2b1c|9d8c7b6a>"}"#,
            &[],
        ),
    ];
    for (calls, expected) in cases {
        let [a, b] = both_runs(calls);
        assert_eq!(
            paths_to_ignore(&compared(&a, &b).calls),
            expected,
            "{calls}"
        );
    }
}
