//! Sharded buckets: charging, gathering, regrouping, growing and shrinking.

use std::collections::BTreeMap;
use std::pin::{Pin, pin};

use crate::fleet::{asking, bucket_writes, shards, take, take_on, tuned, writes_bucket};
use crate::table::{expire, scan, ttl};
use futures_util::future::join_all;
use serde_json::{Value, json};
use weir_tests::{Fault, Reply, StoreCall, Weir};

const HOUR: i64 = 3_600_000;
const PER_MINUTE: &str = "rate: 100/min";
const VAST: &str = "rate: 1000000/s";

fn policy(shards: u8, limit: &str) -> String {
    format!("{{shards: {shards}, limits: {{r: {{{limit}}}}}}}")
}

fn daily(capacity: u64) -> String {
    format!("capacity: {capacity}, reset: '@daily'")
}

async fn sharded(shards: u8, limit: &str) -> Weir {
    Weir::with_policy(&policy(shards, limit)).await
}

async fn left(weir: &Weir) -> i64 {
    weir.remaining("u", "default", "r").await
}

async fn admitted(weir: &Weir, tries: usize, requests: u64) -> usize {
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

async fn used(weir: &Weir) -> i64 {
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
async fn passes_after(weir: &Weir, requests: u64, millis: i64) {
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

fn is_root(item: &Value) -> bool {
    item["pk"]["S"] == "bucket#default\u{1f}u\u{1f}default"
}

fn items(weir: &Weir) -> Vec<Value> {
    let all = scan(weir).into_iter();
    all.filter(|item| item["sk"]["S"] == "bucket").collect()
}

fn root_ttl(weir: &Weir) -> Option<i64> {
    ttl(&items(weir)
        .into_iter()
        .find(is_root)
        .expect("the root exists"))
}

/// Runs `call` until it has sent such a write, which stays on the wire until `call` is awaited again.
async fn suspend(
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

fn counts_usage(call: &StoreCall) -> bool {
    call.request["ExpressionAttributeNames"]
        .to_string()
        .contains("total_consumed")
}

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
async fn resizing_mints_and_loses_nothing() {
    let weir = Weir::new().await;
    for count in [1, 4, 16, 3, 128, 1, 2] {
        weir.policy(&policy(count, &daily(32))).await;
        assert_eq!(admitted(&weir, 3, 1).await, 3);
        assert_eq!(shards(&weir).await, count);
        weir.stream().await;
    }
    assert_eq!((admitted(&weir, 15, 1).await, used(&weir).await), (11, 32));
}

#[tokio::test(start_paused = true)]
async fn new_terms_and_a_new_size_arrive_in_one_regroup() {
    let weir = sharded(4, &daily(40)).await;
    take(&weir, 25).await.expect(201);
    weir.policy(&policy(7, &daily(30))).await;
    assert_eq!(admitted(&weir, 8, 1).await, 5);

    let weir = sharded(4, PER_MINUTE).await;
    take(&weir, 80).await.expect(201);
    weir.policy(&policy(3, "rate: 1/s, capacity: 50")).await;
    // The 20 that were left, and the 11 seconds that the policy took at the new rate.
    take(&weir, 31).await.expect(201);
    passes_after(&weir, 1, 1000).await;
}

#[tokio::test(start_paused = true)]
async fn a_regroup_abandoned_after_any_write_is_finished_by_another_instance() {
    for (from, to) in [(1, 4), (4, 3), (4, 1)] {
        for writes in 0.. {
            let weir = sharded(from, &daily(40)).await;
            take_on(&weir, 1, 13).await.expect(201);
            weir.policy(&policy(to, &daily(40))).await;
            let mut sent = 0;
            weir.wire.fail_when(move |call| {
                sent += usize::from(call.is_write());
                (sent > writes).then_some(Fault::Silent)
            });
            if take_on(&weir, 0, 1).await.status == 201 {
                assert!(writes >= 3, "a regroup and a charge took {writes} writes");
                break;
            }
            weir.wire.mend();
            assert_eq!(
                left(&weir).await,
                27,
                "{from} to {to} shards, stopped after {writes} writes"
            );
            take_on(&weir, 1, 27).await.expect(201);
            take_on(&weir, 0, 1).await.expect(429);
            assert_eq!((shards(&weir).await, used(&weir).await), (to.into(), 40));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn whoever_takes_over_a_regroup_writes_only_the_seals_that_are_missing() {
    let weir = sharded(16, &daily(160)).await;
    take_on(&weir, 0, 1).await.expect(201);
    weir.policy(&policy(1, &daily(160))).await;
    let mut sent = 0;
    weir.wire.fail_when(move |call| {
        sent += usize::from(writes_bucket(call));
        (sent > 12).then_some(Fault::Silent)
    });
    take_on(&weir, 0, 1).await.expect(503);
    weir.wire.mend();
    let sealed = items(&weir)
        .iter()
        .filter(|item| !is_root(item) && !item["closing"].is_null())
        .count();
    assert!((1..16).contains(&sealed));

    weir.wire.take_calls();
    take_on(&weir, 1, 1).await.expect(201);
    // The other two publish the next generation and charge it.
    assert_eq!(bucket_writes(&weir).len(), 16 - sealed + 2);
    assert_eq!(left(&weir).await, 158);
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
async fn the_aggregator_levels_uneven_shards_and_a_replay_changes_nothing() {
    let weir = sharded(4, PER_MINUTE).await;
    take(&weir, 25).await.expect(201);
    weir.stream().await;
    assert_eq!(left(&weir).await, 75);
    weir.wire.take_calls();
    weir.redeliver(1).await;
    assert!(bucket_writes(&weir).is_empty());
    weir.wait(15_000);
    assert_eq!((left(&weir).await, used(&weir).await), (100, 25));
}

#[tokio::test(start_paused = true)]
async fn the_aggregator_takes_all_shards_past_a_reset_once() {
    let weir = sharded(4, &daily(40)).await;
    take(&weir, 40).await.expect(201);
    weir.wait(14 * HOUR);
    assert_eq!(used(&weir).await, 40);
    let states = weir.get("bucket?entity=u").await["shard_states"]
        .as_array()
        .unwrap()
        .clone();
    assert_eq!(
        states
            .iter()
            .map(|state| &state["remaining"]["r"])
            .collect::<Vec<_>>(),
        [10.0; 4]
    );
    weir.wire.take_calls();
    take(&weir, 7).await.expect(201);
    weir.redeliver(3).await;
    assert!(
        !bucket_writes(&weir)
            .iter()
            .any(|call| is_root(&call.request["Key"]))
    );
    assert_eq!((left(&weir).await, used(&weir).await), (33, 47));
}

#[tokio::test(start_paused = true)]
async fn the_root_has_a_ttl_only_while_it_has_no_shards() {
    let weir = Weir::new().await;
    for count in [1, 4, 1] {
        weir.policy(&policy(count, PER_MINUTE)).await;
        take(&weir, 1).await.expect(201);
        assert_eq!(root_ttl(&weir).is_some(), count == 1);
        assert!(
            items(&weir)
                .iter()
                .all(|item| is_root(item) || ttl(item) > Some(weir.now().millis()))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn shards_that_expired_open_again_full() {
    let weir = sharded(4, PER_MINUTE).await;
    take(&weir, 100).await.expect(201);
    weir.wait(72 * HOUR);
    expire(&weir);
    assert_eq!(items(&weir).len(), 1);
    assert_eq!((admitted(&weir, 6, 20).await, used(&weir).await), (5, 200));
}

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
async fn get_bucket_shows_the_rules_and_each_shard_and_writes_nothing() {
    let weir = sharded(4, PER_MINUTE).await;
    let unused = weir.get("bucket?entity=u").await.expect(200);
    assert_eq!(
        (&unused["shards"], &unused["shard_states"]),
        (&json!(4), &json!([]))
    );
    assert!(items(&weir).is_empty());

    take(&weir, 10).await.expect(201);
    let bucket = weir
        .get("bucket?entity=u&resource=default")
        .await
        .expect(200);
    let limits = json!({"r": {"rate": "100/min"}});
    let rules = json!({"shards": 4, "limits": limits, "mode": "enforce", "cascade": true, "counts_toward": []});
    assert_eq!(bucket["rules"], rules);
    assert_eq!(
        (&bucket["regrouping"], &bucket["limits"][0]["remaining"]),
        (&json!(false), &json!(90))
    );
    let states = bucket["shard_states"].as_array().unwrap().iter();
    let mut shares: Vec<_> = states
        .map(|state| state["remaining"]["r"].as_f64().unwrap())
        .collect();
    shares.sort_by(f64::total_cmp);
    assert_eq!(shares, [15.0, 25.0, 25.0, 25.0]);

    weir.get("bucket")
        .await
        .expect_problem(400, "invalid-request")
        .naming("entity");
    weir.get("bucket?entity=u&shard=1")
        .await
        .expect_problem(400, "invalid-request")
        .naming("shard");
}

#[tokio::test(start_paused = true)]
async fn a_gather_overtaken_by_a_regroup_loses_nothing() {
    let weir = sharded(4, PER_MINUTE).await;
    take_on(&weir, 1, 10).await.expect(201);
    let mut gather = pin!(take_on(&weir, 0, 60));
    suspend(&weir, gather.as_mut(), counts_usage).await;
    weir.stream().await;
    let status = gather.await.status;
    assert_eq!((status, left(&weir).await), (201, 30));
}

#[tokio::test(start_paused = true)]
async fn a_slow_caller_cannot_reopen_a_shard_that_was_sealed_after_a_long_rest() {
    let weir = sharded(4, PER_MINUTE).await;
    take_on(&weir, 1, 1).await.expect(201);
    weir.wait(72 * HOUR);
    expire(&weir);
    let mut slow = pin!(take_on(&weir, 0, 25));
    suspend(&weir, slow.as_mut(), |call| {
        call.request["ExpressionAttributeNames"]
            .to_string()
            .contains("terms")
    })
    .await;
    weir.call("PUT", "policy", &policy(1, PER_MINUTE))
        .await
        .expect(200);
    take_on(&weir, 1, 100).await.expect(201);
    assert_eq!(shards(&weir).await, 1);
    expire(&weir);
    slow.await.expect(429);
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

#[tokio::test(start_paused = true)]
async fn the_aggregator_levels_a_shard_that_a_gather_drained() {
    let weir = sharded(4, PER_MINUTE).await;
    take(&weir, 26).await.expect(201);
    weir.stream().await;
    weir.wait(16_000);
    assert_eq!(left(&weir).await, 100);
}
