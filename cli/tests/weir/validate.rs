//! `weir policy validate`, through the real binary.

use serde_json::{Value, json};

use crate::user::{Ran, weir};

fn run(arguments: &[&str], input: &[u8]) -> Ran {
    weir(
        &[
            &["policy", "validate", "--at", "2027-03-13T12:00:00Z"],
            arguments,
        ]
        .concat(),
        &[],
        input,
    )
}

fn validate(policy: impl AsRef<[u8]>) -> Ran {
    run(&["-"], policy.as_ref())
}

const POLICY: &str = r#"
limits:
  budget: { unit: cents, capacity: 50000, reset: billing }
  daily: { unit: tokens, capacity: 2000000, reset: "0 0 * * *", tz: America/New_York }
  rpm:
    rate: 61/min
    tz: Europe/Oslo
    schedule: [{ cron: "* 9-17 * * MON-FRI", scale: 0.5 }, { cron: "* * * * SAT", scale: 0 }]
resources:
  chat: { limits: { rpm: null, sitting: { capacity: 400, reset_after: 5h, soft: true } } }
entities:
  acme: { billing: { day: 31, tz: Europe/Oslo } }
  free: { billing: { day: 9 }, limits: { budget: null } }
"#;

#[test]
fn limits_are_put_in_words_with_times_in_their_own_zones() {
    let expected = r#"Every resource
  budget: 50,000 cents a billing month, from day 1 in UTC
    resets Thu 2027-04-01 00:00 +00:00
    resets Sat 2027-05-01 00:00 +00:00
    resets Tue 2027-06-01 00:00 +00:00
  daily: 2,000,000 tokens between resets, at "0 0 * * *" in America/New_York
    resets Sun 2027-03-14 00:00 -05:00
    resets Mon 2027-03-15 00:00 -04:00
    resets Tue 2027-03-16 00:00 -04:00
  rpm: 61 requests every minute, up to 61 at once
    during "* 9-17 * * MON-FRI" in Europe/Oslo: 30.5 requests every minute, up to 30 at once
      from Mon 2027-03-15 09:00 +01:00 to Mon 2027-03-15 18:00 +01:00
      from Tue 2027-03-16 09:00 +01:00 to Tue 2027-03-16 18:00 +01:00
    during "* * * * SAT" in Europe/Oslo: closed
      from now to Sun 2027-03-14 00:00 +01:00
      from Sat 2027-03-20 00:00 +01:00 to Sun 2027-03-21 00:00 +01:00

Resource "chat"
  rpm: removed
  sitting: 400 requests a session, which lasts 5 hours from its first request (soft: reported, never refuses)

Entity "acme"
  budget: 50,000 cents a billing month, from day 31 (or the last day) in Europe/Oslo
    resets Wed 2027-03-31 00:00 +02:00
    resets Fri 2027-04-30 00:00 +02:00
    resets Mon 2027-05-31 00:00 +02:00

Entity "free"
  budget: removed

<stdin> is valid
"#;
    let ran = validate(POLICY);
    assert_eq!((ran.status, &*ran.err, &*ran.out), (0, "", expected));
}

#[test]
fn a_mistake_is_shown_under_its_file_line_and_column() {
    let path = format!("{}/mistaken.yaml", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&path, "limits:\r\n  a: { rate: fast }\r\n").unwrap();
    let ran = run(&[&path], b"");
    let expected = format!(
        "{path}:2:14: error: limits.a.rate: \"fast\" is not a rate: write AMOUNT/PERIOD, as in 60/min
  |
2 |   a: {{ rate: fast }}
  |              ^
{path} is not valid: 1 mistake\n"
    );
    assert_eq!((ran.status, &*ran.out, ran.err), (2, "", expected));
}

#[test]
fn the_caret_allows_for_wide_and_escaped_characters_and_long_lines() {
    let ran = validate("entities: { 日本: { nam: x } }");
    assert!(
        ran.err.contains(&format!("\n  | {}^\n", " ".repeat(20))),
        "{}",
        ran.err
    );

    let padding = "x".repeat(5000);
    let ran = validate(format!(
        "entities: {{ a: {{ name: '{padding}\u{202e}',\tnam: {padding} }} }}"
    ));
    let lines: Vec<_> = ran.err.lines().collect();
    assert_eq!(lines[2].find("nam:").unwrap(), lines[3].find('^').unwrap());
    assert!(ran.err.len() < 600, "{}", ran.err);
}

#[test]
fn nothing_in_a_file_can_drive_the_terminal() {
    for policy in [
        &b"limitz: 1 # \x1b[2J\x07"[..],
        b"\x1b[2J: 1",
        "entities: { \"a\u{202e}\": { limits: { a: { capacity: 0, reset: \"0\\r0 * *\\v*\" } } } }"
            .as_bytes(),
    ] {
        let ran = validate(policy);
        let all = ran.out + &ran.err;
        assert!(
            all.contains("\\u{")
                && all
                    .chars()
                    .all(|c| matches!(c, ' '..='~' | '\n' | '\u{fffd}')),
            "{all:?}"
        );
    }
}

#[test]
fn a_file_that_is_not_text_is_not_shown() {
    let ran = validate(b"\x1b[2J: \xff");
    ran.expect(2, "save it as UTF-8");
    assert!(!ran.err.contains("[2J"), "{ran:?}");
}

#[test]
fn thousands_of_like_entities_make_one_entry_and_one_warning() {
    let entity = |n| format!("  key-{n:04}: {{ limits: {{ rpm: {{ rate: 1/s, tz: UTC }} }} }}\n");
    let ran = validate(format!(
        "entities:\n{}",
        (0..3000).map(entity).collect::<String>()
    ));
    let expected = r#"3,000 entities ("key-0000", "key-0001", "key-0002", ...)
  rpm: 1 request every second, up to 1 at once

<stdin> is valid, with 1 warning
"#;
    assert_eq!(
        (ran.status, &*ran.out, ran.err.lines().count()),
        (0, expected, 4)
    );
    assert!(
        ran.err.starts_with("<stdin>:2:43: warning: ") && ran.err.contains("2999 more"),
        "{}",
        ran.err
    );
}

#[test]
fn json_holds_the_same_findings() {
    let findings = |policy: &str, status| {
        let ran = run(&["-", "--json"], policy.as_bytes());
        assert_eq!((ran.status, &*ran.err), (status, ""));
        serde_json::from_str::<Value>(&ran.out).unwrap()
    };
    let valid = findings(POLICY, 0);
    assert_eq!(
        valid["limits"][1]["next_resets"][1],
        "2027-03-15T04:00:00.000Z"
    );
    let window = json!({"start": "2027-03-15T08:00:00.000Z", "end": "2027-03-15T17:00:00.000Z"});
    assert_eq!(valid["limits"][2]["windows"][0]["next"][0], window);
    assert_eq!(
        findings("limits: { a: null }", 0)["warnings"][0]["column"],
        11
    );
    let invalid = findings("\nlimitz: {}", 2);
    assert_eq!(
        (&invalid["valid"], &invalid["mistakes"][0]["line"]),
        (&json!(false), &json!(2))
    );
}

#[test]
fn a_missing_empty_or_oversized_file_exits_2_with_the_cause() {
    let oversized = validate(vec![b' '; weir_document::MAX_BYTES + 1]);
    for (ran, cause) in [
        (run(&["no-such.yaml"], b""), "no-such.yaml"),
        (validate(""), "empty"),
        (oversized, "4 MiB"),
    ] {
        assert!(ran.status == 2 && ran.err.contains(cause), "{}", ran.err);
    }
}

#[test]
fn plans_have_headings_and_children_inherit_billing_days() {
    let ran = validate(
        "
limits: { budget: { capacity: 5, reset: billing } }
plans:
  free: { limits: { budget: null } }
  pro: { resources: { chat: { limits: { seats: { capacity: 7, reset: billing } } } } }
entities:
  org: { billing: { day: 9 }, plan: free }
  key: { parent: org, plan: pro }",
    );
    let expected = r#"Every resource
  budget: 5 requests a billing month, from day 1 in UTC
Plan "free"
  budget: removed
Plan "pro" on "chat"
  seats: 7 requests a billing month, from day 1 in UTC
Entity "key"
  budget: 5 requests a billing month, from day 9 in UTC
Entity "key" on "chat"
  seats: 7 requests a billing month, from day 9 in UTC
<stdin> is valid"#;
    let shown: Vec<_> = ran
        .out
        .lines()
        .filter(|line| !line.is_empty() && !line.contains("resets"))
        .collect();
    assert_eq!(shown.join("\n"), expected);
}
