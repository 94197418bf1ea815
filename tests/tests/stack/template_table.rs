//! The table that `weir dev` creates is the one that the template deploys.

#[allow(dead_code, reason = "other tests use the rest")]
use serde_json::{Value, json};
use weir_local::{Engine, FOLLOWED_SORT_KEY, TABLE};

fn resources() -> Value {
    crate::template::template()["Resources"].take()
}

#[tokio::test]
async fn the_local_table_is_the_templates() {
    let engine = Engine::memory();
    engine.store().await.unwrap();
    let describe = |operation| {
        let (status, body) = engine.call(
            operation,
            json!({ "TableName": TABLE }).to_string().as_bytes(),
        );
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
    // These mean nothing locally. Any other property that the template gains fails this test.
    for property in ["PointInTimeRecoverySpecification", "WarmThroughput"] {
        deployed.as_object_mut().unwrap().remove(property);
    }
    assert_eq!(local, deployed);
}

#[test]
fn the_local_stream_has_the_templates_filter() {
    let filters = resources()["BucketChanges"]["Properties"]["FilterCriteria"]["Filters"].take();
    let patterns = filters
        .as_array()
        .unwrap()
        .iter()
        .map(|filter| filter["Pattern"].as_str().unwrap());
    let patterns: Vec<Value> = patterns
        .map(|pattern| serde_json::from_str(pattern).unwrap())
        .collect();
    assert_eq!(
        patterns,
        [json!({ "dynamodb": { "Keys": { "sk": { "S": [FOLLOWED_SORT_KEY] } } } })]
    );
}

#[test]
fn warm_throughput_is_off_unless_it_is_asked_for_and_never_below_a_new_tables() {
    let template = crate::template::template();
    let parameter = &template["Parameters"]["WarmWriteUnits"];
    assert_eq!(parameter["Default"], "");
    assert_eq!(
        template["Conditions"]["HasWarmWrites"],
        json!([["WarmWriteUnits", ""]])
    );
    assert_eq!(
        resources()["Table"]["Properties"]["WarmThroughput"],
        json!(["HasWarmWrites", {"WriteUnitsPerSecond": "WarmWriteUnits"}, "AWS::NoValue"])
    );
    let pattern = regex_lite::Regex::new(&format!(
        "^{}$",
        parameter["AllowedPattern"].as_str().unwrap()
    ))
    .unwrap();
    assert!(
        ["", "4000", "15000", "100000"]
            .iter()
            .all(|value| pattern.is_match(value))
    );
    assert!(
        !["0", "3999", "4000.5", "15,000"]
            .iter()
            .any(|value| pattern.is_match(value))
    );
}
