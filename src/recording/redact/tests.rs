//! Tests of what is redacted and what stays.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::recording::{Event, EventBody, EventSource};

#[test]
fn credentials_are_replaced_wherever_a_command_carries_them() {
    let commands: &[&[&str]] = &[
        &["--api-key", "hunter2"],
        &["--accessToken=hunter2"],
        &["python3", "backup.py", "-phunter2"],
        &["sh", "-c", "./backup -p'hunter2!' shop"],
        &["sshpass", "-p", "hunter2", "ssh", "db"],
        &["docker", "run", "-e", "ANYTHING=hunter2"],
        &["env", "GITHUB_PAT=hunter2", "server"],
        &["--header", "Authorization: Bearer hunter2"],
        &["--header=X-Api-Key:hunter2"],
        &["postgres://app:hunter2@db/main"],
        &["--url=https://example.com/mcp?region=eu&api_key=hunter2"],
        &["Server=db;User=app;Password=hunter2;"],
        &["--config", r#"{"db":{"password":"hunter2"}}"#],
        &["sh", "-c", "cd app && ./server --token hunter2"],
        &["sh", "-c", "./server --token  \\\n\t'hunter2'"],
        &[
            "sh",
            "-c",
            r#"remote --header "Authorization: Bearer hunter2" -H 'X-Key: hunter2'"#,
        ],
        &[
            "-eANYTHING=hunter2",
            "-u",
            "ada:hunter2",
            "--user=ada:hunter2",
        ],
        &["sh", "-c", "TOKEN='a hunter2' server"],
        &["--oauth2Bearer", "hunter2"],
        &["--env=ANYTHING=hunter2", "--header", "X-Tenant: hunter2"],
        &[
            "--config",
            r#"{"servers":[{"token":"hunter2","args":["--password","hunter2"]}]}"#,
        ],
        &[
            "root:hunter2@tcp(db)/main",
            "--db=root:hunter2@db:5432",
            "ada:hunter2@example.com/mcp",
        ],
        &["postgres://app:a/hunter2#b@db/main"],
        &[
            "https://hunter2:@example.com",
            "https://ghp_hunter2hunter2hunter2:x@example.com",
        ],
        &["https://example.com/mcp?config=hunter2hunter2hunter2hunter2hunter2hunter2"],
        &["--init", "ALTER USER ada WITH PASSWORD 'hunter2'"],
        &[
            "--env-json",
            r#"[{"name":"DB_PASSWORD","value":"hunter2"}]"#,
        ],
        &[r#"--headers=[["Authorization","hunter2"]]"#],
        &["--config", r#"{"secret":{"prod":"hunter2"}}"#],
        &["--config", r#"{"token": [ "hunter2" ]}"#],
        &["https://example.com/callback?region=eu#access_token=hunter2"],
        &["ghp_hunter2hunter2hunter2"],
        &["https://example.com/s/hunter2-Hunter2_hunter2-Hunter2_hunter2-Hunter2/mcp"],
        &["https://example.com/s/hunter2hunter2hunter2hunter2hunter2hunter2/mcp"],
    ];
    for words in commands {
        let masked = command(*words).join(" ");
        assert!(
            !masked.contains("hunter2") && masked.contains("[redacted:"),
            "{masked}"
        );
    }
    let json = format!(r#"{{"password":"{}"}}"#, fingerprint("73914628"));
    assert_eq!(command([r#"{"password":73914628}"#]), [json]);
    let script = format!("TOKEN={} server", fingerprint("hunter2"));
    assert_eq!(command(["-c", "TOKEN=hunter2 server"]), ["-c", &script]);
    let masked = url("postgres://app:hunter2@db/main?ssl=1");
    assert_eq!(
        masked,
        format!("postgres://app:{}@db/main?ssl=1", fingerprint("hunter2"))
    );
}

#[test]
fn a_password_after_p_is_told_from_other_flags() {
    for (line, password) in [
        ("python3 x.py -pSECRET", "SECRET"),
        ("/usr/bin/mysqldump -u root -pletmein shop", "letmein"),
        ("docker exec db mariadb -p1234", "1234"),
        ("sshpass -p abc ssh -p 22 db", "abc"),
    ] {
        let expected = line.replace(password, &fingerprint(password));
        assert_eq!(command(line.split(' ')).join(" "), expected);
        assert_eq!(command(expected.split(' ')).join(" "), expected);
    }
    for line in [
        "cc -pthread -pedantic-errors -pipe -print -print0 -pv -pvR -p8080 -p1-1024 -pkcs12",
        "x -pix_fmt -proc:none -p:Mode=Release -port=8080 -profileName -p/tmp/a1 -p SECRET",
        "docker run --name mysql -p3306:3306 -p127.0.0.1:80:80/tcp",
        "mysql -p shop && find . -print",
    ] {
        assert_eq!(command(line.split(' ')).join(" "), line);
    }
}

#[test]
fn ordinary_arguments_are_untouched() {
    let words = [
        "npx",
        "-y",
        "@scope/server@1.2",
        "--max-tokens",
        "5",
        "--token-file=/run/t",
        "--no-auth",
        "stdio",
        "-u",
        "1000:1000",
        "-endpoint=local",
        "--path",
        "/my  docs",
        "https://example.com/a?b=c#d",
        r#"{"a": 1.0}"#,
        r#"{"maxTokens": 4096, "auth": false, "db": {"host": "localhost", "port": 5432}}"#,
        "C:\\x",
        "npm:server@1.2",
        "image:tag@sha256:0a1b",
        "http://localhost:3000/@scope/mcp",
        "http://[::1]/@a",
        "https://example.com/the-quarterly-reports-server-for-2026-and-later/mcp",
        "cd 'my app' &&\n\texec \"./server\"  --name x",
    ];
    assert_eq!(command(words), words);
}

#[test]
fn a_header_is_masked_for_its_name_its_shape_or_being_the_users() {
    for (name, value, is_from_user, is_masked) in [
        ("x-api-key", "k", false, true),
        ("x-github", TOKEN, false, true),
        ("x-upstream", "Bearer k", false, true),
        ("x-tenant", "t", true, true),
        ("x-tenant", "t", false, false),
        ("mcp-protocol-version", "2025-11-25", true, false),
        ("www-authenticate", "Bearer realm=a", false, false),
        ("last-event-id", "eyJzdHJlYW0iOjEsIm4iOjJ9", false, false),
    ] {
        let expected = if is_masked {
            fingerprint(value)
        } else {
            value.to_owned()
        };
        assert_eq!(header(name, value, is_from_user), expected, "{name}");
    }
    assert!(!header("x-db", "postgres://app:hunter2@db", false).contains("hunter2"));
}

const TOKEN: &str = "ghp_0123456789abcdefghijABCDEFGHIJ";

/// A payload as it would be recorded, with `#` for each fingerprint.
fn redacted(redactor: &Redactor, payload: &str) -> String {
    let mut body = EventBody::from(payload);
    redactor.body(EventSource::Stderr, &mut body);
    let EventBody::Payload(new) = body else {
        unreachable!()
    };
    assert_eq!(new.is_redacted, *new.bytes != *payload.as_bytes());
    hashed(&new.bytes)
}

fn hashed(bytes: &[u8]) -> String {
    let fingerprint = regex::Regex::new(r"\[redacted:[0-9a-f]{6}\]").unwrap();
    fingerprint
        .replace_all(&String::from_utf8_lossy(bytes), "#")
        .into_owned()
}

fn built_in() -> Redactor {
    Redactor::new(&[], Vec::new())
}

/// Each secret in a case stands between « and ».
#[track_caller]
fn assert_replaces(cases: &[&str]) {
    let secret = regex::Regex::new("«[^»]*»").unwrap();
    let mut wrong = Vec::new();
    for case in cases {
        let result = redacted(&built_in(), &case.replace(['«', '»'], ""));
        if result != secret.replace_all(case, "#") {
            wrong.push(format!("{case}\n  became {result}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn only_the_secret_is_replaced() {
    let cases = [
        "got \x1b[32m«ghp_0123456789abcdefghijABCDEFGHIJ»\x1b[39m",
        "\x1b[3mapi_key\x1b[0m=\x1b[35m«hunter2é»\x1b[0m é",
        "{ password: \x1b[32m'«hunter2»'\x1b[39m }",
        "{'password': b'«hunter2»'} api_key=SecretStr('«hunter3»')",
        "[('x-api-key', '«hunter2»')]",
        "<password>«hunter 3»</password>",
        "password: str = '«h4»'",
        "DB_PASSWORD=«-hunter2» curl -s -u admin:«hunter3» https://example.com",
        "password: The password. api_key: Your key",
        r#"{"max_token":4096,"auth":{"type":"none"},"SORT_KEY":"created_at"}"#,
        r#"{"b":1.0, "b":9007199254740993,"api_key" : "«a\"b»","e":"\u00e9"}"#,
        r#"{"pass\u0077ord":"«x»","credentials":{"user":"«me»","keys":["«k»"],"on":true}}"#,
        r#"{"text":"{\"a\":\"{\\\"accessToken\\\":\\\"«x\\\\ny»\\\"}\"}"}"#,
        r#"{"text":"\ud800\ud83d\ude00é\n«\u0067hp_0123456789abcdefghijABCD»\n"}"#,
        r#"{"env":[{"name":"DB_PASS","value":"«x»"},{"name":"HOME","value":"y"}]}"#,
        r#"{"headers":[["Authorization","Bearer «x»"],["accept","y"]],"args":["--token","«z»","a"]}"#,
        r#"{"properties":{"password":{"type":"string","default":"«x»"},"secret":"«y»"}}"#,
        r#"{"inputResponses":{"password":{"action":"accept","content":{"it":"«x»"}}}}"#,
        r#"{"id":1,"params":{"password":"«cut of»"#,
        r#"INFO got {\"client_secret\": \"«a\\\"b»\", \"n\": 1} {'password': '«a b»'}"#,
        "OPENAI_KEY=«abc» run --password «x» -v https://me:«p@ss»@db/?a=1&token=«x»&b=2",
        // These are `TOKEN=x` and `hello`.
        r#"[{"blob":"«VE9LRU49eA==»"},{"blob":"aGVsbG8="}]"#,
        "password=«ab(c1)d» secret = «s3cret[x]»",
        "Cookie: «a=1; b=2»",
        "sent Bearer «abcDEF123456» and «eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln».",
        r#"["-----BEGIN RSA PRIVATE KEY-----\n«MIIB\nAAAA»\n-----END RSA PRIVATE KEY-----"]"#,
    ];
    assert_replaces(&cases);
}

#[test]
fn passwords_in_sql_are_replaced() {
    assert_replaces(&[
        "CREATE USER ada WITH PASSWORD '«x»' VALID UNTIL '2030-01-01'",
        "alter role ada encrypted password E'«it''s me»';",
        "ALTER ROLE ada PASSWORD $pw$«a'b»$pw$ LOGIN",
        "CREATE USER 'ada'@'%' IDENTIFIED BY '«x y»' PASSWORD EXPIRE",
        "alter user ada identified with caching_sha2_password by '«new»' replace '«old»'",
        "create user ada identified by «tiger»;",
        r#"{"sql":"CREATE USER ada IDENTIFIED BY \"«x»\""}"#,
        r#"{"sql":"CREATE USER ada\nPASSWORD\n'«x»'"}"#,
        "SET PASSWORD FOR 'ada'@'db' = '«x»'",
        "SET PASSWORD = PASSWORD('«x»')",
        "CREATE LOGIN ada WITH PASSWORD = N'«x»'",
        "CREATE SECRET (TYPE s3, SECRET '«x»', REGION 'eu')",
        "OPTIONS (user 'ada', password '«x»')",
        "UPDATE users SET hash = crypt('«x»', gen_salt('bf'))",
        "INSERT INTO users (name, password, at) VALUES ('a,b', '«x»', now()), ('c', '«y»', '1');",
        "mysql -u root -p«x1» shop; sshpass -p «x2» ssh db",
    ]);
}

#[test]
fn the_value_of_a_pair_is_replaced() {
    assert_replaces(&[
        r#"[["Authorization","«x»"],["Accept","y"],["password","«swordfish»"]]"#,
        r#"{"header":["Authorization","«x»"],"raw":["Host","a","X-Api-Key","«k3y»","Accept","b"]}"#,
        r#"{"pair":["password","«hunter2»"]}"#,
        r#"[{"name":"password","value":"«x»"},{"value":"«y»","name":"token"},{"value":"z"}]"#,
        r#"[{"Key":"DB_PASSWORD","Value":"«x»"},{"ParameterKey":"ApiKey","ParameterValue":"«y»"}]"#,
        r#"[{"key":"password","value":{"stringValue":"«x»"}}]"#,
        r#"["--password","«x»","--token=«y»","--api-key","--verbose","--user","ada"]"#,
        r#"{"text":"[[\"password\",\"«x»\"]]"}"#,
        "argv: ['run', '--password', '«x»'] headers: [ [ 'accept', 'a' ], [ 'cookie', '«y»' ] ]",
        "env: [{ name: 'API_KEY', value: '«x»' }, {'name': 'HOME', 'value': 'y'}]",
    ]);
}

#[test]
fn a_secret_assigned_to_a_subscript_is_replaced() {
    assert_replaces(&[
        r#"os.environ["API_KEY"] = "«x y»"; ENV['DB_PASSWORD'] ||= '«z»'"#,
        r#"INFO got {"code":"headers[\"Authorization\"]=\"Bearer «x»\""#,
        r#"env["HOME"] = "x"; env["API_KEY"] = api_key; if row["token"] == "eof": pass"#,
    ]);
}

#[test]
fn the_secret_columns_of_a_table_are_replaced() {
    assert_replaces(&[
        r#"{"columns":["user","password"],"rows":[["a","«x»"],["b",null],["c","«y»"]]}"#,
        r#"{"data":[["«x»","a"]],"fields":[{"name":"api_key","type":"text"},{"name":"user"}]}"#,
        r#"{"columns":["pin","n"],"rows":[["«4821»","a"],[13,"b"]]}"#,
        r#"[{"columns":["password"],"rows":[]},{"columns":["user"],"rows":[["a"]]}]"#,
    ]);
}

#[test]
fn a_password_that_is_not_escaped_in_a_url_is_replaced() {
    assert_replaces(&[
        "postgres://bob:«a/b#c1»@db/x and https://bob:«a/b?c»@example.com/@me",
        "mysql://bob:«12/p@ss#x»@db/x?user=a@b redis://:«/x»@db,ada@example.com",
        "bob:«x1»@tcp(db:3306)/x dsn=bob:«p@s/s:2»@unix(/run/db)/x",
        r#"Sprintf("%s:%s@tcp(%s)/x")"#,
        "http://host:8080/users/@me http://host:8080/a@b.c http://host:${PORT}/a@b",
        "postgres://db:5432/x?user=a@b file://C:/Users/a@b http://[::1]:80/a@b",
    ]);
}

#[test]
fn the_value_of_a_key_that_starts_a_line_is_the_rest_of_the_line() {
    assert_replaces(&[
        "password: «correct horse, it's 9»",
        "db:\n  - password: «correct horse» # old\r\n    user: ada\nX-Api-Key: «a1 b2»\n",
        "tried password: «hunter2» for ada",
        "password: the password of the user\ntoken: ${TOKEN} by default",
    ]);
}

#[test]
fn second_passwords_and_pins_are_secrets() {
    assert_replaces(&[
        r#"{"password2":"«x»","new_password_confirm":"«y»","passwordAgain":"«z»"}"#,
        r#"{"pin":"«0042»","cardPin":"«a1b2c3»"}"#,
        "login with pin=«4821», password1=«x»",
        r#"[{"pin":true},{"pin":13},{"pin":"GPIO17"},{"pin":"1.2.3"},{"pin":{"title":"a"}}]"#,
        r#"{"spin":"1234","auth0":"a","password_policy":"b","text":"pin: 13\npin: true"}"#,
    ]);
    assert_eq!(redacted(&built_in(), r#"{"pin":4821}"#), r##"{"pin":"#"}"##);
}

#[test]
fn learning_quickly_finds_each_kind_of_secret() {
    for message in [
        json!({"pin": "Zq46xKv93m"}),
        json!({"password2": "Zq46xKv93m"}),
        json!({"new_password_confirm": "Zq46xKv93m"}),
        json!({"columns": ["user", "password"], "rows": [["a", "Zq46xKv93m"]]}),
        json!({"a": "bob:Zq46xKv93m@tcp(db)/x"}),
        json!({"a": "os.environ[\"API_KEY\"] = \"Zq46xKv93m\""}),
    ] {
        let redactor = built_in().for_report();
        redactor.learn_quickly(
            json!({"t": 1, "from": "client", "msg": message})
                .to_string()
                .as_bytes(),
        );
        assert_eq!(
            hashed(redactor.text("got Zq46xKv93m").as_bytes()),
            "got #",
            "{message}"
        );
    }
}

#[test]
fn ordinary_text_stays() {
    assert_replaces(&[
        "A page is identified by its title, and a row is Identified by 'id'.",
        "SyntaxError: Unexpected token '<'. The secret 'db-login' was not found.",
        "prompt('Enter the password ' + name + ' now'); fail('bad password ');",
        "CREATE USER ada IDENTIFIED BY RANDOM PASSWORD; ALTER USER ? IDENTIFIED BY ?",
        "INSERT INTO users (name, password) VALUES ($1, $2); SELECT 'a', 'b'",
        "GITHUB_TOKEN: missing. Invalid password: too short. Authorization: not provided",
        "api_key=${API_KEY} TOKEN=$TOKEN password=*** secret: <your secret>",
        "const token = process.env.TOKEN",
        "auth = base64.b64encode(login)",
        "def login(self, password=None): token = fetch_token(user); self.secret = args.secret",
        "client_secret: Option<String>, api_key = keys[name], connect(password=self.password)",
        r#"{"required":["password","address2"],"columns":[["password","hash_v2"]]}"#,
        r#"{"rows":[["password","varchar(80)"],["token","text"]],"a":["password","email"]}"#,
        r#"[["password","token"],["token","user","name"],["Reset password","x"]]"#,
        r#"{"name":"get token","value":"a"}"#,
    ]);
}

#[test]
fn a_known_secret_is_replaced_however_a_report_quotes_it() {
    let redactor = built_in().for_report();
    let arguments = json!({"password": "swordfish", "api_key": "k\"9/long-and-secret", "otp": 493021,
        "passphrase": "abc", "sql": "ALTER USER a PASSWORD 'tr0ub4dor'", "secret": "server"});
    let line = json!({"t": 1, "from": "client", "msg": {"params": {"arguments": arguments}}});
    redactor.learn_quickly(line.to_string().as_bytes());
    for (text, expected) in [
        ("“no user has swordfish”.", "“no user has #”."),
        ("swordfishes and the server", "swordfishes and the server"),
        (
            r#"at /api_key, "k\"9/long-and-secret" is too long"#,
            r##"at /api_key, "#" is too long"##,
        ),
        ("GET /k%229%2Flong-and-secret", "GET /#"),
        ("“near tr0ub…”, then …ub4dor.", "“near #…”, then …#."),
        (r#""abc" is too short, abc"#, r##""#" is too short, abc"##),
        (
            r#"at /db/password, "Zq" is too short"#,
            r##"at /db/password, "#" is too short"##,
        ),
        (
            r#"at /auth, "user" is a required property"#,
            r#"at /auth, "user" is a required property"#,
        ),
        ("493021 is not 14930210", "# is not 14930210"),
        ("“Cookie: a=1; b=2”. Its end.", "“Cookie: #”. Its end."),
        (
            r"“token\u001b[0m=\u001b[35mx9y8z7\u001b[0m”",
            r"“token\u001b[0m=\u001b[35m#\u001b[0m”",
        ),
    ] {
        assert_eq!(hashed(redactor.text(text).as_bytes()), expected);
    }
    assert_eq!(redactor.distinct_secret_count(), 9);
}

#[test]
fn a_secret_is_still_known_after_thousands_of_others() {
    let redactor = built_in();
    for number in 0..3000 {
        redactor.text(&format!("token=t0ken-{number}-x"));
    }
    assert_eq!(
        redacted(&redactor, "t0ken-0-x t0ken-2999-x t0ken-3000-x"),
        "# # t0ken-3000-x"
    );
}

#[test]
fn what_only_looks_secret_stays() {
    let schema = json!({"properties": {"password": {"type": "string", "minLength": 1000}},
        "required": ["password", "user"], "$defs": {"token": {"description": "A token"}}});
    let payloads = [
        json!({"id": TOKEN, "params": {"cursor": TOKEN, "_meta": {"progressToken": TOKEN}}}),
        json!({"id": 1, "result": {"nextCursor": TOKEN, "tools": [{"inputSchema": schema}]}}),
        json!({"maxTokens": 4096, "key": "PROJ-1", "nextPageToken": "abc", "token": "", "pass": 12}),
        json!({"text": "invalid token: expired. Basic Configuration, task-0123456789abcdefghijklm"}),
        json!({"challenge": "Bearer resource_metadata=\"http://localhost:80/a@b\""}),
    ];
    for payload in payloads.map(|payload| payload.to_string()) {
        assert_eq!(redacted(&built_in(), &payload), payload);
    }
}

#[test]
fn the_users_keys_and_patterns_leave_json_valid_and_ids_alone() {
    let pattern = regex::Regex::new(r"acct-(\d+)|x*").unwrap();
    let redactor = Redactor::new(&["pin_code".into(), "id".into()], vec![pattern]);
    let payload = r#"{"id":7,"result":{"id":8,"a":"{\"pinCode\":12}","b":"acct-42"}}"#;
    let expected = r##"{"id":7,"result":{"id":"#","a":"{\"pinCode\":\"#\"}","b":"acct-#"}}"##;
    assert_eq!(redacted(&redactor, payload), expected);
    assert_eq!(redactor.replacement_counts(), (3, 1));
}

#[test]
fn a_secret_from_an_earlier_line_is_replaced_in_later_ones() {
    let redactor = built_in();
    let lines = [
        (r#"{"password":"hunter2!"}"#, r##"{"password":"#"}"##),
        ("no user has hunter2!", "no user has #"),
        ("-----BEGIN PRIVATE KEY-----", "-----BEGIN PRIVATE KEY-----"),
        ("MIIEvQIBADANBg+/", "#"),
        ("-----END PRIVATE KEY-----", "-----END PRIVATE KEY-----"),
        ("ready", "ready"),
    ];
    for (line, expected) in lines {
        assert_eq!(redacted(&redactor, line), expected);
    }
}

#[test]
fn a_fingerprint_repeats_within_a_session_and_cannot_be_checked_against_a_guess() {
    let redactor = built_in();
    let plain = fingerprint("hunter2");
    let salted = redactor.text("password=hunter2");
    assert_eq!(redactor.text(&format!("password={plain}")), salted);
    assert!(!salted.contains(&plain));

    // This is how the SHA-256 of `hunter2` starts.
    let guess = "[redacted:f52fbd]";
    assert_eq!(without_salt(|| fingerprint("hunter2")), guess);
    let masked = [
        command(["--token", "hunter2"]).concat(),
        url("https://ada:hunter2@example.com"),
        header("authorization", "Bearer hunter2", false),
    ];
    assert!(
        masked
            .iter()
            .all(|text| text.contains(&plain) && !text.contains(guess))
    );
    assert!(!redactor.text(guess).contains(guess));
    assert_eq!(
        without_fingerprints(&masked[1]),
        "https://ada:[redacted]@example.com"
    );
}

#[test]
fn a_line_keeps_its_spelling_and_unknown_keys() {
    let lines: [(&[u8], &str); 4] = [
        (
            br#"{"t":1,"x":[1.0], "from":"client","msg":{"token":"a"} }"#,
            r##"{"t":1,"x":[1.0], "from":"client","msg":{"token":"#"} ,"redacted":true}"##,
        ),
        (
            br#"{"t":1,"from":"recorder","event":"new","text":"secret=a"}"#,
            r#"{"t":1,"from":"recorder","event":"new","text":"secret=#"}"#,
        ),
        (
            br#"{"t":1,"from":"client","msg":{"token":"a"#,
            r##"{"t":1,"from":"client","msg":{"token":"#"##,
        ),
        (b"\xff secret=a \xff", "\u{fffd} secret=# \u{fffd}"),
    ];
    for (line, expected) in lines {
        assert_eq!(hashed(&built_in().line(line)), expected);
    }
    // The payload is `\xff secret=a`.
    let line = built_in().line(br#"{"t":1,"from":"stderr","base64":"/yBzZWNyZXQ9YQ=="}"#);
    let body = Event::decode(&line).unwrap().body;
    assert!(
        matches!(body, EventBody::Payload(payload) if hashed(&payload.bytes) == "\u{fffd} secret=#")
    );
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn json_stays_valid_when_its_token_is_replaced(
        around in r#"(password|token|IDENTIFIED BY |into a\(password\) values\(|\$|…|[ :=\\"'{}\n]|é|😀|--|://|@|1234){0,12}"#,
        nesting in 0..4,
    ) {
        let text = format!("{around} {TOKEN} {around}");
        let payload = (0..=nesting).fold(text, |text, _| json!({"text": text}).to_string());
        let redactor = built_in();
        let payload = redacted(&redactor, &payload);
        prop_assert!(!payload.contains(TOKEN));
        (0..=nesting).fold(payload, |text, _| {
            serde_json::from_str::<Value>(&text).unwrap()["text"].as_str().unwrap().to_owned()
        });
        redacted(&redactor, &around);
    }
}
