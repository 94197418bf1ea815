//! Entity `u` with one sharded limit, and what the tests ask of it.

use std::pin::Pin;

use crate::fleet::{asking, bucket_writes, take};
use crate::table::{scan, ttl};
use serde_json::Value;
use weir_tests::{Reply, StoreCall, Weir};

pub const HOUR: i64 = 3_600_000;
pub const PER_MINUTE: &str = "rate: 100/min";
pub const VAST: &str = "rate: 1000000/s";

pub fn policy(shards: u8, limit: &str) -> String {
    format!("{{shards: {shards}, limits: {{r: {{{limit}}}}}}}")
}

pub fn daily(capacity: u64) -> String {
    format!("capacity: {capacity}, reset: '@daily'")
}

pub async fn sharded(shards: u8, limit: &str) -> Weir {
    Weir::with_policy(&policy(shards, limit)).await
}

pub async fn left(weir: &Weir) -> i64 {
    weir.remaining("u", "default", "r").await
}

pub async fn admitted(weir: &Weir, tries: usize, requests: u64) -> usize {
    let mut count = 0;
    for _ in 0..tries {
        let reply = take(weir, requests).await;
        if reply.status == 201 {
            count += 1;
        } else {
            reply.expect(429);
        }
    }
    count
}

pub async fn used(weir: &Weir) -> i64 {
    weir.stream().await;
    let reply = weir.get("usage?entity=u").await.expect(200);
    reply["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["consumed"]["requests"].as_i64().unwrap())
        .sum()
}

/// Checks that a request is told to wait so long, and passes then and no sooner.
pub async fn passes_after(weir: &Weir, requests: u64, millis: i64) {
    assert_eq!(
        weir.post("check", asking(requests)).await["retry_after_ms"],
        millis
    );
    assert_eq!(
        take(weir, requests).await.expect(429)["retry_after_ms"],
        millis
    );
    weir.wait(millis - 1);
    take(weir, requests).await.expect(429);
    weir.wait(1);
    take(weir, requests).await.expect(201);
}

pub fn is_root(item: &Value) -> bool {
    item["pk"]["S"] == "bucket#default\u{1f}u\u{1f}default"
}

pub fn items(weir: &Weir) -> Vec<Value> {
    let all = scan(weir).into_iter();
    all.filter(|item| item["sk"]["S"] == "bucket").collect()
}

pub fn root_ttl(weir: &Weir) -> Option<i64> {
    ttl(&items(weir)
        .into_iter()
        .find(is_root)
        .expect("the root exists"))
}

/// Runs `call` until it has sent such a write, which stays on the wire until `call` is awaited again.
pub async fn suspend(
    weir: &Weir,
    mut call: Pin<&mut impl Future<Output = Reply>>,
    at: impl Fn(&StoreCall) -> bool,
) {
    weir.wire.take_calls();
    while !bucket_writes(weir).iter().any(&at) {
        let step = std::future::poll_fn(|context| call.as_mut().poll(context).is_pending().into());
        assert!(step.await, "the call ended without that write");
        tokio::task::yield_now().await;
    }
}

pub fn counts_usage(call: &StoreCall) -> bool {
    call.request["ExpressionAttributeNames"]
        .to_string()
        .contains("total_consumed")
}
