//! A bucket grows with its traffic, and shrinks again.

use crate::fleet::{bucket_writes, shards, take, take_on, tuned, writes_bucket};
use crate::table::{expire, ttl};
use serde_json::json;
use weir_tests::{Fault, StoreCall, Weir};

use super::rig::{HOUR, VAST, admitted, daily, items, left, policy, root_ttl, used};

#[tokio::test(start_paused = true)]
async fn only_a_throttle_of_its_own_key_grows_a_bucket() {
    for (fault, count) in [(Fault::HotKey, 4), (Fault::Throttled, 1)] {
        let weir = tuned(&policy(1, &daily(100_000))).await;
        take_on(&weir, 0, 1).await.expect(201);
        weir.wire.fail_next_write(fault);
        take_on(&weir, 0, 1).await.expect(201);
        assert_eq!(
            (shards(&weir).await, left(&weir).await),
            (count.into(), 99_998)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_hot_bucket_that_is_throttled_grows_at_once_as_far_as_its_limit_can_use() {
    for (capacity, gap_ms, count) in [(100_000, 1, 128), (500, 1, 16), (100_000, 10, 4)] {
        let weir = tuned(&policy(1, &daily(capacity))).await;
        for _ in 0..12 {
            take_on(&weir, 0, 1).await.expect(201);
            weir.wait(gap_ms);
        }
        weir.wire.fail_next_write(Fault::HotKey);
        take_on(&weir, 0, 1).await.expect(201);
        assert_eq!(
            (shards(&weir).await, left(&weir).await),
            (count.into(), capacity as i64 - 13)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_throttled_try_at_growing_is_not_repeated_once_another_has_got_through() {
    let weir = tuned(&policy(1, &daily(100_000))).await;
    for instance in [0, 1] {
        take_on(&weir, instance, 1).await.expect(201);
    }
    let grows = |call: &StoreCall| call.request.to_string().contains("grow_to");
    let (mut writes, mut growths) = (0, 0);
    weir.wire.fail_when(move |call| {
        writes += u32::from(writes_bucket(call));
        growths += u32::from(grows(call));
        let throttled = writes_bucket(call) && writes <= 2 || grows(call) && growths > 1;
        throttled.then_some(Fault::HotKey)
    });
    let replies = tokio::join!(take_on(&weir, 0, 1), take_on(&weir, 1, 1));
    assert_eq!((replies.0.status, replies.1.status), (201, 201));
    assert_eq!(bucket_writes(&weir).into_iter().filter(grows).count(), 2);
    assert_eq!(shards(&weir).await, 4);
}

#[tokio::test(start_paused = true)]
async fn a_busy_bucket_grows_without_the_aggregator_and_shrinks_when_quiet() {
    let weir = tuned(&policy(1, &daily(100_000))).await;
    for _ in 0..220 {
        take(&weir, 1).await.expect(201);
        weir.wait(1);
    }
    assert_eq!((shards(&weir).await, root_ttl(&weir)), (4.into(), None));
    for _ in 0..4 {
        weir.wait(60_000);
        take(&weir, 1).await.expect(201);
    }
    assert_eq!(
        (shards(&weir).await, left(&weir).await),
        (1.into(), 100_000 - 224)
    );
    assert!(root_ttl(&weir).is_some());
}

/// The clock stands still, so no instance can measure a rate, and only the stream shows the burst.
async fn grown_by_the_aggregator() -> Weir {
    let weir = tuned(&policy(1, VAST)).await;
    assert_eq!(
        (admitted(&weir, 100, 1).await, shards(&weir).await),
        (100, 1.into())
    );
    weir.stream_in_batches(1000).await;
    weir
}

#[tokio::test(start_paused = true)]
async fn the_aggregator_grows_a_hot_bucket() {
    let weir = grown_by_the_aggregator().await;
    assert_eq!((shards(&weir).await, used(&weir).await), (4.into(), 100));
}

#[tokio::test(start_paused = true)]
async fn a_replayed_burst_does_not_grow_a_bucket_again() {
    let weir = grown_by_the_aggregator().await;
    weir.redeliver(1000).await;
    assert_eq!((shards(&weir).await, used(&weir).await), (4.into(), 100));
}

#[tokio::test(start_paused = true)]
async fn a_bucket_that_grew_after_its_last_request_expires_in_the_end() {
    let weir = grown_by_the_aggregator().await;
    for _ in 0..3 {
        weir.wait(72 * HOUR);
        expire(&weir);
        weir.stream().await;
    }
    let lasting = Vec::from_iter(items(&weir).into_iter().filter(|item| ttl(item).is_none()));
    assert!(lasting.is_empty(), "{}", json!(lasting));
}
