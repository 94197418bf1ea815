//! Quotas, sessions, windows and zones: their keys, their mistakes and their warnings.

use serde_json::{Value, json};
use weir_document::{Mistake, read, review};

pub fn warnings(text: &str) -> Vec<Mistake> {
    review(text.as_bytes(), "2027-03-01T10:00:00Z".parse().unwrap())
        .unwrap()
        .1
}

fn with_limit(keys: &str) -> String {
    format!("limits:\n  a: {{ {keys} }}\n")
}

/// There is one finding, it has these words, and the text at its position starts with `at`.
#[track_caller]
pub fn only(found: &[Mistake], text: &str, at: &str, words: &str) {
    let [finding] = found else {
        panic!("{text}: {found:#?}")
    };
    let rest = &text.lines().nth(finding.line - 1).unwrap()[finding.column - 1..];
    assert!(
        finding.message.contains(words) && rest.starts_with(at),
        "{text}: {finding}"
    );
}

#[test]
fn calendar_keys_come_back_as_written() {
    let document = json!({
        "limits": {
            "daily": {"capacity": 5, "reset": "0 0 * * *", "tz": "America/New_York"},
            "twice": {"capacity": 5, "reset": ["@daily", "30 12 * * *"]},
            "budget": {"capacity": 5, "reset": "billing"},
            "sitting": {"capacity": 5, "reset_after": "5h", "soft": true},
            "streams": {"concurrent": 5, "timeout": "2min", "shadow": true},
            "failures": {"capacity": 5, "rolling": "15min", "lockout": "1h"},
            "wallet": {"capacity": 0, "reset": "never"},
            "rpm": {"rate": "60/min", "schedule": [
                {"cron": "* 9-17 * * MON-FRI", "scale": 0.5},
                {"cron": "* * * * SUN", "rate": "90/min", "capacity": 7}]}},
        "entities": {"acme": {"billing": {"day": 31, "tz": "Europe/Oslo"}}},
    });
    let text = document.to_string();
    assert_eq!(
        serde_json::to_value(read(text.as_bytes()).unwrap()).unwrap(),
        document
    );
    assert_eq!(warnings(&text), []);
}

#[test]
fn each_mistake_in_a_limit_is_located() {
    for (keys, at, words) in [
        ("rate: 1/s, reset: '@daily'", "a:", "exactly one of"),
        ("reset: '@daily'", "a:", "needs a capacity"),
        (
            "rate: 1/s, concurrent: 1",
            "a:",
            "not both rate and concurrent",
        ),
        ("concurrent: 1, capacity: 2", "a:", "takes no capacity"),
        ("concurrent: 1.5", "1.5", "not a whole number"),
        ("concurrent: 1, timeout: soon", "soon", "\"soon\""),
        (
            "rate: 1/s, timeout: 1min",
            "a:",
            "only for a concurrent limit",
        ),
        ("rolling: 1h", "a:", "needs a capacity"),
        (
            "capacity: 1, reset: never, lockout: 1h",
            "a:",
            "takes no lockout",
        ),
        (
            "rate: 1/s, soft: true, lockout: 1h",
            "a:",
            "takes no lockout",
        ),
        (
            "rate: 1/s, soft: true, shadow: true",
            "a:",
            "both soft and shadow",
        ),
        ("capacity: 1, reset: []", "a:", "1 to 16"),
        ("capacity: 1, reset: '0 0 * *'", "'0 0", "five fields"),
        (
            "capacity: 1, reset: ['@daily', '0 0 30 2 *']",
            "'0 0 30",
            "never fires",
        ),
        (
            "capacity: 1, reset: '* 2 * 3 SUN#2', tz: America/New_York",
            "'* 2",
            "never fires in America/New_York",
        ),
        (
            "capacity: 1, reset: ['@daily', '* 2 * 3 0L'], tz: Europe/Oslo",
            "'* 2",
            "never fires in Europe/Oslo",
        ),
        ("capacity: 1, reset_after: 367day", "367", "366 days"),
        ("rate: 1/s, tz: Mars/Base", "Mars", "not a time zone"),
        ("rate: 1/s, soft: maybe", "maybe", "neither true nor false"),
        (
            "rate: 1/s, schedule: [{ scale: 2 }]",
            "{ scale",
            "cron is missing",
        ),
        (
            "rate: 1/s, schedule: [{ cron: '@daily', scale: 2, capacity: 1 }]",
            "{ cron",
            "either scale",
        ),
        (
            "rate: 1/s, schedule: [{ cron: '@daily', scale: 1001 }]",
            "{ cron",
            "more than 1000",
        ),
        (
            "capacity: 1, reset: billing, schedule: [{ cron: '@daily', rate: 1/s }]",
            "{ cron",
            "only a rate limit's window",
        ),
        (
            "rate: 1/9999999967ms, schedule: [{ cron: '@daily', rate: 1/9999999943ms }]",
            "a:",
            "too unlike",
        ),
    ] {
        let text = with_limit(keys);
        only(&read(text.as_bytes()).unwrap_err(), &text, at, words);
    }
    let text = "entities: { acme: { billing: { day: 32 } } }";
    only(
        &read(text.as_bytes()).unwrap_err(),
        text,
        "32",
        "from 1 to 31",
    );
}

#[test]
fn sixteen_windows_or_crons_fit_and_seventeen_do_not() {
    let fits = |limit: Value| read(json!({"limits": {"a": limit}}).to_string().as_bytes()).is_ok();
    for count in [16, 17] {
        let windows = vec![json!({"cron": "@daily", "scale": 2}); count];
        assert_eq!(
            fits(json!({"rate": "1/s", "schedule": windows})),
            count == 16
        );
        assert_eq!(
            fits(json!({"capacity": 1, "reset": vec!["@daily"; count]})),
            count == 16
        );
    }
}

#[test]
fn each_warning_in_a_limit_is_located() {
    for (keys, at, words) in [
        (
            "rate: 9/s, schedule: [{ cron: '0 9 * * *', scale: 2 }]",
            "cron",
            "lasts one minute",
        ),
        (
            "rate: 9/s, schedule: [{ cron: '* 9 * * *', scale: 0.1 }]",
            "scale",
            "down to 0",
        ),
        (
            "rate: 9/s, schedule: [{ cron: '* 9 * * *', capacity: 9 }]",
            "{ cron",
            "changes nothing",
        ),
        (
            "rate: 9/s, schedule: [{ cron: '* 8-9 * * *', scale: 2 }, { cron: '* 9 * * 1', scale: 3 }]",
            "{ cron: '* 9",
            "earlier",
        ),
        (
            "rate: 9/s, tz: America/New_York, schedule: [{ cron: '* 2 * 3 SUN#2', scale: 2 }]",
            "{ cron",
            "skip",
        ),
        ("capacity: 1, reset: '* 0 * * *'", "reset", "every minute"),
        (
            "capacity: 1, reset: ['@daily', '* * 1 * *']",
            "'* *",
            "every minute",
        ),
        ("capacity: 1, reset: '0 0 31 * *'", "reset", "skips months"),
        (
            "capacity: 1, reset: '0 0 1-7 * MON'",
            "reset",
            "also on every MON",
        ),
        ("rate: 1/s, tz: Europe/Oslo", "tz", "no effect"),
        (
            "capacity: 1, reset: billing, tz: Europe/Oslo",
            "tz",
            "billing.tz",
        ),
        ("rate: 1/s, capacity: 0", "capacity", "capacity is 0"),
        ("concurrent: 0", "concurrent", "capacity is 0"),
        ("capacity: 1, rolling: 1h, tz: UTC", "tz", "no effect"),
        ("rate: 0/s", "rate", "capacity is 0"),
        ("rate: 0/s, capacity: 5", "rate", "never refills"),
    ] {
        let text = with_limit(keys);
        only(&warnings(&text), &text, at, words);
    }
}

#[test]
fn what_is_plainly_meant_draws_no_warning() {
    for keys in [
        "capacity: 1, reset: '* * * * *'",
        "capacity: 1, reset: '*/15 * * * *'",
        "capacity: 1, reset: '30 2 * 3 SUN#2', tz: America/New_York",
        "rate: 9/s, schedule: [{ cron: '* 9 * * *', scale: 0 }]",
        "rate: 0/s, schedule: [{ cron: '* 9 * * *', rate: 1/s, capacity: 5 }]",
        "rate: 9/s, schedule: [{ cron: '* * 29 2 *', scale: 1 }, { cron: '* 9 * * *', scale: 2 }]",
    ] {
        assert_eq!(warnings(&with_limit(keys)), [], "{keys}");
    }
}

#[test]
fn a_mention_is_judged_by_the_levels_under_it() {
    let with = |entity| {
        format!(
            "resources: {{ chat: {{ limits: {{ t: {{ unit: tokens, rate: 1/s }} }} }} }}\nentities:\n  e: {entity}"
        )
    };
    for (entity, at, words) in [
        ("{ limits: { u: null } }", "u:", "removes nothing"),
        (
            "{ resources: { mail: { limits: { t: null } } } }",
            "t:",
            "removes nothing",
        ),
        (
            "{ limits: { t: null }, resources: { chat: { limits: { t: ~ } } } }",
            "t: ~",
            "removes nothing",
        ),
        (
            "{ limits: { t: { rate: 2/s } } }",
            "t:",
            "a limit on tokens",
        ),
        ("{ billing: { day: 2 } }", "billing", "no effect"),
    ] {
        only(&warnings(&with(entity)), &with(entity), at, words);
    }
    for entity in [
        "{ resources: { chat: { limits: { t: null } } } }",
        "{ limits: { t: { unit: requests, rate: 2/s } } }",
    ] {
        assert_eq!(warnings(&with(entity)), []);
    }
}
