//! The table itself, behind Weir's back.

use serde_json::{Value, json};
use weir_local::TABLE;
use weir_tests::Weir;

fn engine(weir: &Weir, operation: &str, mut request: Value) -> Value {
    request["TableName"] = TABLE.into();
    let (status, body) = weir.engine.call(operation, request.to_string().as_bytes());
    assert_eq!(status, 200, "{body}");
    serde_json::from_str(&body).unwrap()
}

pub fn scan(weir: &Weir) -> Vec<Value> {
    let page = engine(weir, "Scan", json!({}));
    page["Items"].as_array().unwrap().clone()
}

pub fn ttl(item: &Value) -> Option<i64> {
    item["ttl"]["N"]
        .as_str()
        .map(|seconds| seconds.parse::<i64>().unwrap() * 1000)
}

/// The first bucket item.
pub fn stored(weir: &Weir) -> Value {
    let mut items = scan(weir).into_iter();
    items.find(|item| item["sk"]["S"] == "bucket").unwrap()
}

/// The bytes that DynamoDB bills for an item, or a little more.
pub fn size(item: &Value) -> usize {
    let of_value = |value: &Value| match (value["S"].as_str(), value["N"].as_str()) {
        (Some(text), _) => text.len(),
        // A byte for two digits, and at most three more.
        (_, Some(number)) => number.trim_matches(['-', '0']).len() / 2 + 3,
        _ => 3 + value["M"].as_object().unwrap().len() + size(&value["M"]),
    };
    let attributes = item.as_object().unwrap().iter();
    attributes
        .map(|(name, value)| name.len() + of_value(value))
        .sum()
}

/// Deletes what DynamoDB's TTL may by now.
pub fn expire(weir: &Weir) {
    for item in scan(weir) {
        if ttl(&item).is_some_and(|ttl| ttl < weir.now().millis()) {
            let key = json!({"Key": {"pk": item["pk"], "sk": item["sk"]}});
            engine(weir, "DeleteItem", key);
        }
    }
}

/// Checks a request against DynamoDB's limits on expressions, numbers, keys and transactions.
pub fn check_sizes(name: &str, value: &Value) {
    match value {
        Value::String(text) if name.ends_with("Expression") => {
            assert!(text.len() <= 4096, "{name}: {}", text.len())
        }
        Value::String(text) if name == "N" => {
            assert!(text.trim_matches(['-', '0']).len() <= 38, "{text}")
        }
        Value::Array(items) => {
            assert!(items.len() <= 100, "{name}");
            items.iter().for_each(|item| check_sizes(name, item));
        }
        Value::Object(fields) => {
            let most = [("pk", 2048), ("sk", 1024)]
                .into_iter()
                .find(|(key, _)| *key == name);
            assert!(
                most.is_none_or(|(_, most)| value["S"].as_str().unwrap().len() <= most),
                "{value}"
            );
            fields
                .iter()
                .for_each(|(name, field)| check_sizes(name, field));
        }
        _ => {}
    }
}
