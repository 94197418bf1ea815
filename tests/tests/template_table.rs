//! The table that `weir dev` creates is the one that the template deploys.

#[allow(dead_code, reason = "other tests use the rest")]
mod template;

use serde_json::{Value, json};
use weir_local::{Engine, FOLLOWED_SORT_KEY, TABLE};

fn resources() -> Value {
    template::template()["Resources"].take()
}

#[tokio::test]
async fn the_local_table_is_the_templates() {
    let engine = Engine::memory();
    engine.store().await.unwrap();
    let describe = |operation| {
        let (status, body) = engine.call(operation, json!({ "TableName": TABLE }).to_string().as_bytes());
        assert_eq!(status, 200, "{body}");
        serde_json::from_str::<Value>(&body).unwrap()
    };
    let table = &describe("DescribeTable")["Table"];
    let ttl = &describe("DescribeTimeToLive")["TimeToLiveDescription"];
    let indexes = table["GlobalSecondaryIndexes"].as_array().unwrap().iter().map(|index| {
        json!({ "IndexName": index["IndexName"], "KeySchema": index["KeySchema"], "Projection": index["Projection"] })
    });
    let local = json!({
        "BillingMode": table["BillingModeSummary"]["BillingMode"],
        "AttributeDefinitions": table["AttributeDefinitions"],
        "KeySchema": table["KeySchema"],
        "GlobalSecondaryIndexes": indexes.collect::<Value>(),
        "StreamSpecification": { "StreamViewType": table["StreamSpecification"]["StreamViewType"] },
        "TimeToLiveSpecification": {
            "AttributeName": ttl["AttributeName"],
            "Enabled": (ttl["TimeToLiveStatus"] == "ENABLED").to_string(),
        },
    });

    let mut deployed = resources()["Table"]["Properties"].take();
    // Backups mean nothing locally. Any other property that the template gains fails this test.
    deployed.as_object_mut().unwrap().remove("PointInTimeRecoverySpecification");
    assert_eq!(local, deployed);
}

#[test]
fn the_local_stream_has_the_templates_filter() {
    let filters = resources()["BucketChanges"]["Properties"]["FilterCriteria"]["Filters"].take();
    let patterns = filters.as_array().unwrap().iter().map(|filter| filter["Pattern"].as_str().unwrap());
    let patterns: Vec<Value> = patterns.map(|pattern| serde_json::from_str(pattern).unwrap()).collect();
    assert_eq!(patterns, [json!({ "dynamodb": { "Keys": { "sk": { "S": [FOLLOWED_SORT_KEY] } } } })]);
}
