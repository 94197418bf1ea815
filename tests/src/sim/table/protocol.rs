//! The few parts of DynamoDB's JSON protocol that the fake reads and writes.

use aws_sdk_dynamodb::types::AttributeValue;
use serde_json::{Value, json};
use weir_local::TABLE;
use weir_store::BucketItemId;

pub(super) type RawReply = (u16, String);

/// `pk` and `sk`.
pub(super) type ItemKey = (String, String);

pub(super) fn parse(body: &str) -> Value {
    serde_json::from_str(body).expect("the engine speaks JSON")
}

pub(super) fn number(attribute: &Value) -> i128 {
    attribute["N"].as_str().map_or(0, |digits| {
        digits.parse().expect("Weir stores whole numbers")
    })
}

pub(super) fn key_of(item: &Value) -> ItemKey {
    let part = |name: &str| item[name]["S"].as_str().unwrap_or_default().to_owned();
    (part("pk"), part("sk"))
}

pub(super) fn item_id((pk, sk): &ItemKey) -> BucketItemId {
    let keys = [("pk", pk), ("sk", sk)]
        .map(|(name, text)| (name.to_owned(), AttributeValue::S(text.clone())));
    BucketItemId::of(&keys.into())
        .ok()
        .flatten()
        .expect("a bucket's key")
}

pub(super) fn target(write: &Value) -> ItemKey {
    key_of(write.get("Key").unwrap_or(&write["Item"]))
}

pub(super) fn address((pk, sk): &ItemKey) -> Value {
    json!({"TableName": TABLE, "Key": {"pk": {"S": pk}, "sk": {"S": sk}}})
}

pub(super) fn error(status: u16, kind: &str, mut body: Value) -> RawReply {
    body["__type"] = format!("com.amazonaws.dynamodb.v20120810#{kind}").into();
    body["message"] = "simulated".into();
    (status, body.to_string())
}

pub(super) fn throttled(reason: &str) -> RawReply {
    error(
        400,
        "ThrottlingException",
        json!({"throttlingReasons": [{"reason": reason, "resource": TABLE}]}),
    )
}

/// An action's part in a cancelled transaction. Unlike an exception, it does not say what is being throttled.
pub(super) fn throttled_action() -> Value {
    json!({"Code": "ThrottlingError", "Message": "Throughput exceeds the current capacity of your table or index."})
}
