//! Charging one shard, or gathering from several.

use std::collections::BTreeMap;

use crate::fleet::{asking, shards, take, take_on, writes_bucket};
use futures_util::future::join_all;
use serde_json::{Value, json};
use weir_tests::{Fault, Weir};

use super::rig::{HOUR, PER_MINUTE, admitted, daily, left, passes_after, sharded, used};

#[tokio::test(start_paused = true)]
async fn requests_above_one_shards_share_are_gathered_and_counted_once() {
    let weir = sharded(4, PER_MINUTE).await;
    assert_eq!(admitted(&weir, 4, 30).await, 3);
    assert_eq!((left(&weir).await, used(&weir).await), (10, 90));
}

#[tokio::test(start_paused = true)]
async fn every_token_is_spendable_on_any_number_of_shards() {
    for count in [3, 7, 8, 128] {
        let weir = sharded(count, "rate: 3/min").await;
        assert_eq!(admitted(&weir, 5, 1).await, 3, "{count} shards");
        passes_after(&weir, 1, 20_000).await;
        assert_eq!((shards(&weir).await, used(&weir).await), (count.into(), 4));
    }
}

#[tokio::test(start_paused = true)]
async fn the_wait_is_for_all_shards_together() {
    let weir = sharded(2, PER_MINUTE).await;
    take(&weir, 100).await.expect(201);
    weir.wait(24_000);
    assert_eq!(left(&weir).await, 40);
    passes_after(&weir, 60, 12_000).await;
}

#[tokio::test(start_paused = true)]
async fn the_wait_allows_for_refill_that_full_shards_spill() {
    let weir = sharded(4, PER_MINUTE).await;
    take(&weir, 25).await.expect(201);
    passes_after(&weir, 100, 60_000).await;
}

#[tokio::test(start_paused = true)]
async fn a_sharded_quota_is_whole_again_at_its_reset() {
    let weir = sharded(3, &daily(10)).await;
    assert_eq!(admitted(&weir, 4, 3).await, 3);
    passes_after(&weir, 2, 14 * HOUR).await;
    assert_eq!(admitted(&weir, 10, 1).await, 8);
}

#[tokio::test(start_paused = true)]
async fn all_shards_share_one_session() {
    let weir = sharded(4, "capacity: 8, reset_after: 5h").await;
    take(&weir, 1).await.expect(201);
    weir.wait(2 * HOUR);
    assert_eq!(admitted(&weir, 9, 1).await, 7);
    passes_after(&weir, 8, 3 * HOUR).await;
    weir.wait(7 * HOUR);
    take(&weir, 8).await.expect(201);
    passes_after(&weir, 1, 5 * HOUR).await;
}

#[tokio::test(start_paused = true)]
async fn a_soft_limit_is_charged_once_by_a_gather_and_keeps_its_debt() {
    let limits = format!(
        "limits: {{r: {{{}, soft: true}}, hard: {{{PER_MINUTE}}}}}",
        daily(10)
    );
    let weir = Weir::with_policy(&format!("{{shards: 4, {limits}}}")).await;
    assert_eq!(admitted(&weir, 2, 60).await, 1);
    assert_eq!(left(&weir).await, -50);
    weir.policy(&format!("{{shards: 3, {limits}}}")).await;
    take(&weir, 1).await.expect(201);
    assert_eq!(left(&weir).await, -51);
    weir.wait(14 * HOUR);
    assert_eq!(left(&weir).await, 10);
}

#[tokio::test(start_paused = true)]
async fn a_window_changes_every_shard_at_its_edges() {
    let weir = sharded(
        4,
        "rate: 60/min, schedule: [{cron: '* 11 * * *', scale: 0.5}]",
    )
    .await;
    take(&weir, 1).await.expect(201);
    weir.wait(HOUR);
    assert_eq!(admitted(&weir, 4, 10).await, 3);
    passes_after(&weir, 1, 2000).await;
    passes_after(&weir, 60, HOUR - 2000 + 30_000).await;
}

#[tokio::test(start_paused = true)]
async fn a_gather_that_fails_at_any_part_returns_the_rest_and_counts_nothing() {
    for limit in [PER_MINUTE, &daily(100)] {
        for failing in 1..=4 {
            let weir = sharded(4, limit).await;
            take(&weir, 1).await.expect(201);
            let mut sent = 0;
            weir.wire.fail_when(move |call| {
                sent += usize::from(writes_bucket(call));
                (writes_bucket(call) && sent == failing).then_some(Fault::Down)
            });
            take(&weir, 90).await.expect_problem(503, "unavailable");
            assert_eq!(
                (left(&weir).await, used(&weir).await),
                (99, 1),
                "{limit}, part {failing}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn concurrent_callers_share_a_sharded_quota_exactly() {
    for (count, each) in [(4, 1), (7, 3), (8, 11)] {
        let weir = sharded(count, &daily(40)).await;
        let replies = join_all((0..48).map(|_| take(&weir, each))).await;
        assert!(
            replies
                .iter()
                .all(|reply| matches!(reply.status, 201 | 429)),
            "{count} shards"
        );
        let passed = replies.iter().filter(|reply| reply.status == 201).count() as i64;
        assert!(passed > 0, "{count} shards");
        assert_eq!(
            (left(&weir).await, used(&weir).await),
            (40 - passed * each as i64, passed * each as i64)
        );
        assert_eq!(
            passed as usize + admitted(&weir, 40, each).await,
            40 / each as usize
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_record_that_loses_a_race_tries_again_on_the_shard_that_it_has_just_seen() {
    let weir = sharded(16, &daily(1600)).await;
    take(&weir, 1).await.expect(201);
    weir.wire.take_calls();
    for reply in join_all((0..32).map(|_| weir.post("record", asking(1)))).await {
        reply.expect(200);
    }
    let mut tries = BTreeMap::<_, Vec<_>>::new();
    for call in weir
        .wire
        .take_calls()
        .iter()
        .filter(|call| call.operation == "TransactWriteItems")
    {
        let key = |action: usize| {
            call.request["TransactItems"][action]["Update"]["Key"]["pk"].to_string()
        };
        let (bucket, marker) = if key(0).contains("bucket#") {
            (key(0), key(1))
        } else {
            (key(1), key(0))
        };
        tries.entry(marker).or_default().push(bucket);
    }
    assert_eq!((tries.len(), left(&weir).await), (32, 1567));
    assert!(
        tries.values().any(|shards| shards.len() > 1),
        "no record lost a race"
    );
    assert!(
        tries
            .values()
            .all(|shards| shards.iter().all(|shard| *shard == shards[0])),
        "{tries:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_refused_request_opens_no_session() {
    let limits = format!(
        "{{r: {{{}}}, s: {{capacity: 9, reset_after: 1h}}}}",
        daily(8)
    );
    let weir = Weir::with_policy(&format!("{{shards: 4, limits: {limits}}}")).await;
    take_on(&weir, 0, 1).await.expect(201);
    take_on(&weir, 1, 7).await.expect(201);
    weir.wait(2 * HOUR);
    let refusal = take_on(&weir, 0, 1).await.expect(429);
    assert_eq!(
        (
            &refusal["limits"][1]["name"],
            &refusal["limits"][1]["resets_at"]
        ),
        (&json!("s"), &Value::Null)
    );
}
