//! `child_plan`: where it stands, what it names, and the limits that it can bring together.

use serde_json::{Map, Value, json};
use weir_document::read;

use crate::limit_keys::{only, warnings};

#[test]
fn it_stands_only_in_a_plan_and_names_one() {
    for (text, at, words) in [
        ("child_plan: a", "child_plan", "only directly in a plan"),
        (
            "entities: { e: { child_plan: a } }",
            "child_plan",
            "only directly in a plan",
        ),
        (
            "plans: { a: { resources: { r: { child_plan: a } } } }",
            "child_plan",
            "only directly in a plan",
        ),
        (
            "plans: { a: { child_plan: b } }",
            "b }",
            "\"b\" is not a plan: the policy has a",
        ),
        (
            "plans: { a: { childplan: a } }",
            "childplan",
            "did you mean \"child_plan\"",
        ),
    ] {
        only(&read(text.as_bytes()).unwrap_err(), text, at, words);
    }
}

#[test]
fn a_child_must_suit_every_plan_that_a_parent_can_give_it() {
    let limits = |prefix: &str, count: usize| {
        Map::from_iter((0..count).map(|n| (format!("{prefix}{n}"), json!({"rate": "1/s"}))))
    };
    let with = |key: Value| {
        let plans = json!({"free": {}, "pro": {"child_plan": "pro-key"}, "pro-key": {"limits": limits("a", 5)}});
        json!({"plans": plans, "entities": {"org": {"plan": "free"}, "key": key}}).to_string()
    };
    for fits in [
        json!({"parent": "org", "limits": limits("b", 3)}),
        json!({"parent": "org", "plan": "free", "limits": limits("b", 4)}),
        json!({"limits": limits("b", 4)}),
    ] {
        read(with(fits).as_bytes()).unwrap();
    }
    let text = with(json!({"parent": "org", "limits": limits("b", 4)}));
    only(
        &read(text.as_bytes()).unwrap_err(),
        &text,
        "\"key\"",
        "9 limits apply with the child_plan \"pro-key\"",
    );
}

#[test]
fn a_plan_is_passed_down_each_generation_and_its_limits_can_be_removed() {
    let text = "
plans: { org: { child_plan: team }, team: { child_plan: key }, key: { limits: { rpm: { rate: 1/s } } }, other: }
prefixes: { k: other }
entities: { o: { plan: org }, t: { parent: o }, k: { parent: t, limits: { rpm: null } } }";
    let document = read(text.as_bytes()).unwrap();
    assert_eq!(
        document.plan_of(&"k".parse().unwrap()).unwrap().to_string(),
        "key"
    );
    assert_eq!(warnings(text), []);
}
