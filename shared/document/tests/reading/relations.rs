//! Plans, parents and shared budgets.

use serde_json::{Value, json};
use weir_document::{check_entities, read, review};
use weir_rules::{Document, Time};

/// The mistakes, or else the warnings.
fn findings(text: &str) -> Vec<String> {
    let found = review(text.as_bytes(), Time::default())
        .map_or_else(|mistakes| mistakes.to_vec(), |(_, warnings)| warnings);
    found.iter().map(ToString::to_string).collect()
}

#[track_caller]
fn finds(text: impl ToString, expected: &[&str]) {
    let found = findings(&text.to_string());
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| a.contains(b)),
        "{found:#?}"
    );
}

fn limits(prefix: &str, count: usize) -> Value {
    json!({"limits": (0..count).map(|n| (format!("{prefix}{n}"), json!({"rate": "1/s"}))).collect::<Value>()})
}

fn chain(length: usize, top: Value) -> Value {
    let children = (1..length).map(|n| (format!("e{n}"), json!({"parent": format!("e{}", n - 1)})));
    json!({"entities": children.chain([("e0".into(), top)]).collect::<Value>()})
}

#[test]
fn a_missing_plan_is_refused_at_its_name() {
    finds(
        "plans: { pro: }\nprefixes: { 'ip:': anon }\nentities: { a: { plan: Pro }, b: { plan: pro } }",
        &[
            r#"line 2, column 20: prefixes.ip:: "anon" is not a plan: the policy has pro"#,
            r#"line 3, column 24: entities.a.plan: "Pro" is not a plan"#,
        ],
    );
}

#[test]
fn a_parent_outside_the_file_is_a_mistake_only_offline() {
    let text = "entities:\n  a: { parent: org }";
    finds(
        text,
        &[r#"line 2, column 16: entities.a.parent: "org" is not an entity in this file"#],
    );
    assert!(read(text.as_bytes()).is_ok());
}

#[test]
fn a_cycle_is_reported_once_however_long() {
    finds(
        "entities: { a: { parent: a } }",
        &[r#"column 26: entities.a.parent: "a" makes a cycle of parents"#],
    );
    finds(
        "entities:\n  a: { parent: c }\n  b: { parent: c }\n  c: { parent: b }",
        &[
            r#"line 3, column 16: entities.b.parent: "c" makes a cycle of parents: "b" -> "c" -> "b""#,
        ],
    );
    finds(
        chain(10_000, json!({"parent": "e9999"})),
        &[r#""e9996" -> ..."#],
    );
}

#[test]
fn a_chain_holds_four_entities() {
    finds(chain(4, json!({})), &[]);
    let refusal = r#"e4.parent: "e3" makes a chain of more than 4 entities: "e4" -> "e3" -> "e2" -> "e1" -> "e0""#;
    finds(chain(5, json!({})), &[refusal]);
    finds(chain(10_000, json!({})), &[refusal]);
}

#[test]
fn counts_toward_names_at_most_fifteen() {
    let with = |count| {
        format!(
            "plans:\n  p: {{ counts_toward: {:?} }}",
            Vec::from_iter(1..=count)
        )
    };
    assert!(read(with(15).as_bytes()).is_ok());
    finds(
        with(16),
        &[
            r#"line 2, column 23: plans.p.counts_toward: this names 16 resources, and the most is 15: "16""#,
        ],
    );
}

#[test]
fn limits_are_counted_through_plans_by_name_and_by_prefix() {
    let with = |plan: Value, id: &str, named: Option<&str>, mut entity: Value| {
        entity["plan"] = json!(named);
        json!({"resources": {"chat": limits("a", 4)}, "plans": {"p": plan, "bare": {}},
            "prefixes": {"ip:": "p"}, "entities": {id: entity}})
    };
    finds(
        with(limits("b", 5), "ip:1", None, limits("c", 1)),
        &[r#"plans.p: 9 limits apply on "chat""#],
    );
    finds(
        with(limits("b", 4), "e", Some("p"), limits("c", 1)),
        &[r#"entities.e: 9 limits apply on "chat""#],
    );
    finds(
        with(limits("b", 4), "ip:1", None, limits("c", 1)),
        &["entities.ip:1: 9 limits"],
    );
    let on_chat = |rules| json!({"resources": {"chat": rules}});
    finds(
        with(on_chat(limits("b", 5)), "e", None, json!({})),
        &["plans.p.resources.chat: 9"],
    );
    finds(
        with(on_chat(limits("b", 4)), "ip:1", None, limits("c", 1)),
        &["entities.ip:1: 9 limits"],
    );
    finds(
        with(limits("b", 4), "ip:1", None, on_chat(limits("c", 1))),
        &["ip:1.resources.chat: 9"],
    );

    finds(
        with(limits("b", 4), "ip:1", Some("bare"), limits("c", 4)),
        &[],
    );
    finds(with(limits("b", 4), "ip:1", None, limits("b", 4)), &[]);
    finds(
        with(
            json!({"limits": {"a0": null}}),
            "ip:1",
            None,
            limits("c", 5),
        ),
        &[],
    );
}

#[test]
fn a_closed_set_of_entities_gets_every_check() {
    let alone = |entity| json!({"entities": {"e": entity}});
    for (document, words) in [
        (
            alone(json!({"plan": "p"})),
            r#"entities.e.plan: "p" is not a plan"#,
        ),
        (
            alone(json!({"parent": "org"})),
            r#"entities.e.parent: "org" would have no entity record"#,
        ),
        (alone(json!({"parent": "e"})), "cycle"),
        (
            alone(json!({"counts_toward": vec!["r"; 16]})),
            "16 resources",
        ),
        (chain(5, json!({})), "more than 4"),
        (
            json!({"plans": {"p": limits("a", 8)}, "prefixes": {"e": "p"}, "entities": {"e": limits("b", 1)}}),
            "9 limits",
        ),
    ] {
        let document: Document = serde_json::from_value(document).unwrap();
        let found = check_entities(&document.policy, &document.entities).unwrap_err();
        assert!(
            found.len() == 1 && found.to_string().contains(words),
            "{found}"
        );
    }
}

#[test]
fn overrides_are_judged_against_the_entitys_plan() {
    finds(
        "
plans:
  p: { limits: { tpm: { unit: tokens, rate: 9/s }, gone: null } }
prefixes: { k: p }
entities:
  k1: { limits: { tpm: null }, cascade: false }
  k2: { resources: { chat: { limits: { tpm: { rate: 5/s } } } } }
  other: { limits: { tpm: null } }",
        &[
            "plans.p.limits.gone: this removes nothing",
            "replaces a limit on tokens",
            "other.limits.tpm: this removes",
        ],
    );
}

#[test]
fn a_shared_budget_with_no_limits_or_with_inherited_ones_draws_a_warning() {
    finds(
        "counts_toward: [spend]",
        &[r#"line 1, column 17: counts_toward[0]: "spend" has no limits anywhere"#],
    );
    finds(
        "counts_toward: [spend]\nplans: { p: { resources: { spend: { limits: { b: { rate: 1/s } } } } } }",
        &[],
    );
    let with = |spend| {
        format!(
            "limits: {{ rpm: {{ rate: 1/s }} }}\nresources: {{ chat: {{ counts_toward: [spend] }}, spend: {spend} }}"
        )
    };
    finds(
        with("{ limits: { b: { rate: 1/s } } }"),
        &[r#""spend" inherits rpm from the top level"#],
    );
    finds(
        with("{ limits: { rpm: null } }"),
        &["has no limits anywhere"],
    );
    finds(with("{ limits: { rpm: null, b: { rate: 1/s } } }"), &[]);
}
