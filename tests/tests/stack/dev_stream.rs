//! The local stream delivers what Lambda would.

use aws_lambda_events::dynamodb::Event;
use serde_json::{Value, json};
use weir_local::{Endpoint, Engine, Stream, TABLE};

/// A table with buckets `0..count`, each written after three items of other kinds.
async fn engine_with_buckets(count: usize) -> Engine {
    let engine = Engine::memory();
    engine.store().await.unwrap();
    for pk in 0..count {
        for sk in ["entity", "policy", "usage", "bucket"] {
            let put = json!({ "TableName": TABLE, "Item": { "pk": { "S": pk.to_string() }, "sk": { "S": sk } } });
            assert_eq!(engine.call("PutItem", put.to_string().as_bytes()).0, 200);
        }
    }
    engine
}

fn keys(event: &Event) -> Vec<String> {
    let images = event
        .records
        .iter()
        .map(|record| json!(record.change.new_image));
    images
        .map(|image| image["pk"]["S"].as_str().unwrap().to_owned())
        .collect()
}

async fn next(stream: &mut Stream, batch_size: usize) -> Vec<String> {
    keys(&stream.next(batch_size).await.unwrap())
}

#[tokio::test(start_paused = true)]
async fn batches_fill_with_buckets_only_and_no_time_passes() {
    let start = tokio::time::Instant::now();
    let mut stream = engine_with_buckets(3).await.stream();
    assert_eq!(next(&mut stream, 2).await, ["0", "1"]);
    assert_eq!(next(&mut stream, 2).await, ["2"]);
    assert!(next(&mut stream, 2).await.is_empty());
    assert!(start.elapsed().is_zero());
}

#[tokio::test]
async fn a_stream_goes_back_to_a_record_a_position_or_its_start() {
    let mut stream = engine_with_buckets(4).await.stream();
    assert_eq!(next(&mut stream, 1).await, ["0"]);
    let saved = stream.position();
    let batch = stream.next(3).await.unwrap();
    stream.resend_from(batch.records[1].change.sequence_number.as_ref().unwrap());
    assert_eq!(next(&mut stream, 9).await, ["2", "3"]);
    stream.set_position(saved);
    assert_eq!(next(&mut stream, 9).await, ["1", "2", "3"]);
    stream.rewind();
    assert_eq!(next(&mut stream, 9).await, ["0", "1", "2", "3"]);
}

#[tokio::test]
async fn a_read_that_fails_halfway_skips_nothing() {
    let engine = engine_with_buckets(3).await;
    let pages = std::sync::atomic::AtomicU32::new(0);
    let mut stream = Endpoint::handled_by(move |operation, body| {
        let fails = operation == "GetRecords"
            && pages.fetch_add(1, std::sync::atomic::Ordering::SeqCst) == 1;
        std::future::ready(Ok(if fails {
            (500, "{}".into())
        } else {
            engine.call(&operation, &body)
        }))
    })
    .stream();
    assert!(stream.next(4).await.is_err());
    assert_eq!(next(&mut stream, 4).await, ["0", "1", "2"]);
}

#[tokio::test]
async fn a_parent_shard_is_read_to_its_end_before_its_child() {
    // The engine never splits its stream, so this one is scripted: two pages of shards, the child first.
    let mut stream = Endpoint::handled_by(|operation, body| {
        let request: Value = serde_json::from_slice(&body).unwrap();
        let record = |pk: &str| {
            let item = json!({ "pk": { "S": pk }, "sk": { "S": "bucket" } });
            json!({ "dynamodb": { "Keys": item, "NewImage": item, "SequenceNumber": pk } })
        };
        let reply = match (operation.as_str(), request["ShardIterator"].as_str()) {
            ("ListStreams", _) => json!({ "Streams": [{ "StreamArn": "arn" }] }),
            ("DescribeStream", _) if request["ExclusiveStartShardId"].is_null() => json!({ "StreamDescription": {
                "Shards": [{ "ShardId": "child", "ParentShardId": "parent" }], "LastEvaluatedShardId": "child",
            } }),
            ("DescribeStream", _) => {
                json!({ "StreamDescription": { "Shards": [{ "ShardId": "parent", "ParentShardId": "trimmed" }] } })
            }
            ("GetShardIterator", _) => {
                json!({ "ShardIterator": request.get("SequenceNumber").unwrap_or(&request["ShardId"]) })
            }
            (_, Some("parent")) => json!({ "Records": [record("1")], "NextShardIterator": "1" }),
            (_, Some("1")) => json!({ "Records": [] }),
            (_, Some("child")) => json!({ "Records": [record("2")], "NextShardIterator": "2" }),
            _ => json!({ "Records": [], "NextShardIterator": "2" }),
        };
        std::future::ready(Ok((200, reply.to_string())))
    })
    .stream();
    assert_eq!(next(&mut stream, 1).await, ["1"]);
    assert_eq!(next(&mut stream, 1).await, ["2"]);
    assert!(next(&mut stream, 1).await.is_empty());
}
