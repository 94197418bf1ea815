//! Moving all of a bucket's shards to their next generation, and their expiry.

use std::pin::pin;

use crate::fleet::{bucket_writes, shards, take, take_on, tuned, writes_bucket};
use crate::table::{expire, ttl};
use serde_json::json;
use weir_tests::{Fault, StoreCall, Weir};

use super::rig::{
    HOUR, PER_MINUTE, admitted, counts_usage, daily, is_root, items, left, passes_after, policy,
    root_ttl, sharded, suspend, used,
};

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
async fn an_edit_in_an_abandoned_regroup_reaches_a_quota_that_is_then_removed() {
    let top_up = json!({"entity": "u", "limit": "r", "amount": 30});
    // More than one shard holds, so it takes a regroup.
    let record = json!({"entity": "u", "consume": {"requests": 30}});
    for (route, body, expected) in [("top-up", top_up, 129), ("record", record, 69)] {
        for without in ["other: {rate: 500/min}", "r: {rate: 500/min}"] {
            let weir = sharded(4, &daily(100)).await;
            take(&weir, 1).await.expect(201);
            weir.wire
                .fail_when(|call| writes_bucket(call).then_some(Fault::Down));
            assert!(weir.post(route, body.clone()).await.status < 300);
            weir.wire.mend();
            assert!(items(&weir).iter().any(|item| !item["closing"].is_null()));

            weir.policy(&format!("{{shards: 4, limits: {{{without}}}}}"))
                .await;
            take(&weir, 0).await.expect(201);
            weir.policy(&policy(4, &daily(100))).await;
            assert_eq!(left(&weir).await, expected, "{route}, then {without}");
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

/// How many shards a gather's parts are returned to, once a regroup has overtaken it. Each return opens its shard.
async fn shards_returned_to(weir: &Weir, requests: u64) -> usize {
    let mut gather = pin!(take_on(weir, 0, requests));
    suspend(weir, gather.as_mut(), counts_usage).await;
    weir.stream().await;
    weir.wire.take_calls();
    gather.await.expect(201);
    let opens = |call: &&StoreCall| {
        let names = call.request["ExpressionAttributeNames"].to_string();
        names.contains("terms")
    };
    bucket_writes(weir).iter().filter(opens).count()
}

#[tokio::test(start_paused = true)]
async fn an_overtaken_return_goes_to_as_few_shards_as_have_room() {
    let weir = sharded(32, "rate: 3200/min").await;
    take_on(&weir, 1, 1400).await.expect(201);
    // Two parts come back, 200 in all, and each shard has room for 50.
    assert_eq!(shards_returned_to(&weir, 250).await, 4);
    assert_eq!(left(&weir).await, 3200 - 1400 - 250);
}

#[tokio::test(start_paused = true)]
async fn an_overtaken_return_to_a_busy_bucket_spills_a_little_to_save_writes() {
    let weir = tuned(&policy(1, "rate: 128000/day")).await;
    for _ in 0..12 {
        take_on(&weir, 0, 1).await.expect(201);
        weir.wait(1);
    }
    weir.wire.fail_next_write(Fault::HotKey);
    take_on(&weir, 0, 1).await.expect(201);
    assert_eq!(shards(&weir).await, 128);
    // Two parts come back, 2,000 in all. Each shard has room for under 16, and may spill 100.
    assert_eq!(shards_returned_to(&weir, 2500).await, 18);
    let lost = 128_000 - 13 - 2500 - left(&weir).await;
    assert!((0..2000).contains(&lost), "{lost}");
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
async fn the_aggregator_levels_a_shard_that_a_gather_drained() {
    let weir = sharded(4, PER_MINUTE).await;
    take(&weir, 26).await.expect(201);
    weir.stream().await;
    weir.wait(16_000);
    assert_eq!(left(&weir).await, 100);
}
