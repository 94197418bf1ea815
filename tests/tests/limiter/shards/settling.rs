//! Settling on one shard, unless only all of them together can take it.

use serde_json::{Value, json};
use weir_tests::{StoreCall, Weir};

use super::rig::{left, sharded, used};
use crate::fleet::{bucket_writes, take};

/// Each of 32 shards holds 100.
const LIMIT: &str = "rate: 3200/min";

/// A lease, and the key of the shard that it was charged to.
async fn lease(weir: &Weir, requests: u64) -> (Value, Value) {
    let lease = take(weir, requests).await.expect(201)["lease"].clone();
    let charge = bucket_writes(weir).pop().unwrap();
    (lease, charge.request["Key"].clone())
}

/// Gives the writes that were sent.
async fn settle(weir: &Weir, lease: &Value, requests: u64) -> Vec<StoreCall> {
    weir.wire.take_calls();
    let body = json!({"lease": lease, "consumed": {"requests": requests}});
    weir.post("settle", body).await.expect(200);
    let calls = weir.wire.take_calls().into_iter();
    calls.filter(StoreCall::is_write).collect()
}

/// The key of the one item that was written beside the marker, in one transaction.
fn only_item(writes: &[StoreCall]) -> Value {
    assert_eq!(writes.len(), 1, "{writes:?}");
    let actions = writes[0].request["TransactItems"].as_array().unwrap();
    assert_eq!(actions.len(), 2);
    actions[0]["Update"]["Key"].clone()
}

#[tokio::test(start_paused = true)]
async fn a_refund_that_no_shard_has_room_for_is_one_write() {
    let weir = sharded(32, LIMIT).await;
    let (open, charged) = lease(&weir, 50).await;
    weir.wait(60_000);
    assert_eq!(only_item(&settle(&weir, &open, 20).await), charged);
    assert_eq!((left(&weir).await, used(&weir).await), (3200, 20));
}

#[tokio::test(start_paused = true)]
async fn a_refund_that_its_shard_would_spill_goes_to_one_with_room() {
    for (total, balance) in [(30, 3190), (0, 3200)] {
        let weir = sharded(32, LIMIT).await;
        let (open, charged) = lease(&weir, 50).await;
        weir.wait(60_000);
        let (_, drained) = lease(&weir, 30).await;
        assert_ne!(charged, drained);
        assert_eq!(only_item(&settle(&weir, &open, total).await), drained);
        assert_eq!(left(&weir).await, balance);
    }
}

#[tokio::test(start_paused = true)]
async fn a_refund_that_only_several_shards_have_room_for_is_not_lost() {
    let weir = sharded(32, LIMIT).await;
    let (open, _) = lease(&weir, 50).await;
    weir.wait(60_000);
    for _ in 0..5 {
        lease(&weir, 10).await;
    }
    assert!(settle(&weir, &open, 10).await.len() > 32);
    assert_eq!(left(&weir).await, 3190);
}

#[tokio::test(start_paused = true)]
async fn an_extra_charge_that_its_shard_cannot_cover_goes_to_one_that_can() {
    let weir = sharded(32, LIMIT).await;
    let (open, charged) = lease(&weir, 90).await;
    assert_ne!(only_item(&settle(&weir, &open, 150).await), charged);
    assert_eq!((left(&weir).await, used(&weir).await), (3050, 150));
}
