//! The JSON Schema for policy files agrees with the reader.

use crate::schema_walk::{entries, follow, items, keys, offered};
use granit_parser::{Event, Parser, ScalarStyle};
use serde_json::{Value, json};

fn schema() -> Value {
    serde_json::from_str(include_str!("../../../shared/http/policy.schema.json")).unwrap()
}

/// YAML as an editor sees it, with a type for each plain scalar.
fn typed(yaml: &str) -> Value {
    fn node<'a>(events: &mut impl Iterator<Item = Event<'a>>) -> Option<Value> {
        match events.next()? {
            Event::Scalar { value, style, .. } => {
                let plain = serde_json::from_str(&value)
                    .ok()
                    .filter(|_| matches!(style, ScalarStyle::Plain { .. }));
                Some(plain.unwrap_or_else(|| value.as_ref().into()))
            }
            Event::SequenceStart { .. } => Some(std::iter::from_fn(|| node(events)).collect()),
            Event::MappingStart { .. } => Some(
                std::iter::from_fn(|| Some((node(events)?.as_str()?.to_owned(), node(events)?)))
                    .collect(),
            ),
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => None,
            _ => node(events),
        }
    }
    node(&mut Parser::new_from_str(yaml).map(|event| event.unwrap().0)).unwrap()
}

/// Compares each record under `node`, and counts them. `wrap` makes a document with a value at that place.
fn compare_keys(root: &Value, node: &Value, wrap: &dyn Fn(Value) -> Value) -> usize {
    let node = follow(root, node);
    let mut records = 0;
    if node["additionalProperties"] == false {
        let document = wrap(json!({"no-such-key": 1})).to_string();
        let mistakes = weir_document::read(document.as_bytes()).unwrap_err();
        let unknown = mistakes
            .iter()
            .find(|mistake| mistake.message.contains("no-such-key"))
            .expect(&document);
        assert_eq!(
            keys(&node["properties"]),
            offered(&unknown.message),
            "{document}"
        );
        records += 1;
        for (key, field) in entries(&node["properties"]) {
            assert!(
                [field, follow(root, field)]
                    .iter()
                    .any(|it| it["description"].is_string()),
                "{key}"
            );
            records += compare_keys(root, field, &|value| wrap(json!({ key: value })));
        }
    } else if let Some(values) = node.get("additionalProperties") {
        records += compare_keys(root, values, &|value| wrap(json!({ "a": value })));
    } else if let Some(item) = node.get("items") {
        records += compare_keys(root, item, &|value| wrap(json!([value])));
    } else {
        records += items(&node["anyOf"])
            .map(|option| compare_keys(root, option, wrap))
            .sum::<usize>();
    }
    records
}

#[test]
fn each_level_has_the_readers_keys_and_describes_them() {
    let schema = schema();
    // Six levels, each with a limit and a window, and an entity's billing.
    assert_eq!(
        compare_keys(&schema, &schema["allOf"][0], &|value| value),
        6 * 3 + 1
    );
}

#[test]
fn the_policies_in_the_docs_and_the_example_pass() {
    let blocks = include_str!("../../../docs/policy.md")
        .split("```yaml\n")
        .skip(1);
    let mut policies: Vec<_> = blocks
        .map(|block| block.split("```").next().unwrap())
        .collect();
    assert!(policies.len() >= 5);
    policies.push(include_str!("../../../examples/llm-gateway/policy.yaml"));
    policies.push("{mode: null, entities: {a: null}, limits: {q: {rate: null, reset: ['@daily'], capacity: 1}}}");
    let validator = jsonschema::validator_for(&schema()).unwrap();
    for policy in policies {
        weir_document::read(policy.as_bytes()).expect(policy);
        validator.validate(&typed(policy)).expect(policy);
    }
}

#[test]
fn mistakes_fail_both_the_schema_and_the_reader() {
    let validator = jsonschema::validator_for(&schema()).unwrap();
    for policy in [
        "resourcez: {}",
        "mode: off",
        "shards: 129",
        "units: tokens",
        "plans: {team: {public: true}}",
        "entities: {a: {billing: {day: 32}}}",
        r#"entities: {"a\tb": {}}"#,
        "limits: {1st: {rate: 1/s}}",
        "limits: {a: {}}",
        "limits: {a: {rate: 60 a minute}}",
        "limits: {a: {rate: 1/s, capacity: -1}}",
        "limits: {a: {rate: 1/s, concurrent: 1}}",
        "limits: {a: {rolling: 1h}}",
        "limits: {a: {rolling: 1h, capacity: 1, reset: never}}",
        "limits: {a: {rate: 1/s, capacity: 1, reset: billing}}",
        "limits: {a: {reset: billing}}",
        "limits: {a: {reset: daily, capacity: 1}}",
        "limits: {a: {rate: 1/s, schedule: [{scale: 2}]}}",
        "limits: {a: {rate: 1/s, schedule: [{cron: '* * * * *', scale: 2, capacity: 1}]}}",
    ] {
        assert!(weir_document::read(policy.as_bytes()).is_err(), "{policy}");
        assert!(!validator.is_valid(&typed(policy)), "{policy}");
    }
}
