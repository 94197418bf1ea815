//! Settling and releasing leases, and the keys that sign them.

use std::sync::Arc;

use futures_util::future::join_all;
use serde_json::{Value, json};
use weir_http::Deciding;
use weir_limiter::Limiter;
use weir_tests::{Fault, POLICY_DELAY_MS, Reply, Setup, Weir};

const HOUR: i64 = 3_600_000;
const RATE: &str = "rate: 100/day";
const QUOTA: &str = "capacity: 100, reset: '@daily'";
const SESSION: &str = "capacity: 100, reset_after: 14h";

/// Ada and her parent each have this limit.
fn policy(limit: &str, shards: u8) -> String {
    format!(
        "{{ shards: {shards}, units: [tokens], limits: {{ l: {{ {limit} }} }}, entities: {{ org: {{}}, ada: {{ parent: org }} }} }}"
    )
}

async fn take(weir: &Weir, requests: i64) -> Reply {
    weir.post(
        "acquire",
        json!({"entity": "ada", "consume": {"requests": requests}}),
    )
    .await
}

async fn lease(weir: &Weir, requests: i64) -> Value {
    take(weir, requests).await.expect(201)["lease"].clone()
}

async fn settle(weir: &Weir, lease: &Value, requests: i64) -> Reply {
    weir.post(
        "settle",
        json!({"lease": lease, "consumed": {"requests": requests}}),
    )
    .await
}

async fn release(weir: &Weir, lease: &Value) -> Reply {
    weir.post("release", json!({"lease": lease})).await
}

/// The balance, which child and parent must agree on.
async fn left(weir: &Weir) -> i64 {
    let child = weir.remaining("ada", "default", "l").await;
    assert_eq!(child, weir.remaining("org", "default", "l").await);
    child
}

/// Ada's usage, hour by hour.
async fn used(weir: &Weir) -> Value {
    weir.stream().await;
    weir.get("usage?entity=ada").await["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["consumed"].clone())
        .collect()
}

#[tokio::test(start_paused = true)]
async fn debt_is_not_paid_by_earlier_idleness_and_refuses_even_nothing() {
    for shards in [1, 4] {
        let weir = Weir::with_policy(&policy("rate: 20/min", shards)).await;
        lease(&weir, 1).await;
        weir.wait(HOUR);
        let open = lease(&weir, 1).await;
        for replayed in [false, true] {
            assert_eq!(
                settle(&weir, &open, 80).await.expect(200)["replayed"],
                replayed
            );
        }
        settle(&weir, &open, 79)
            .await
            .expect_problem(409, "already-settled");
        release(&weir, &open)
            .await
            .expect_problem(409, "already-settled");
        assert_eq!(left(&weir).await, -60);
        for _ in &weir.instances {
            assert_eq!(take(&weir, 0).await.expect(429)["retry_after_ms"], 180_000);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_settlement_goes_by_position_keeps_what_it_omits_and_may_add_units() {
    let weir = Weir::with_policy(&policy(RATE, 1)).await;
    let also = json!([{"entity": "bob", "consume": {"requests": 5}}, {"entity": "eve", "consume": {"requests": 6}}]);
    let open = weir
        .post("acquire", json!({"entity": "ada", "also": also}))
        .await
        .expect(201)["lease"]
        .clone();
    weir.post("settle", json!({"lease": open, "also": [{}, {}, {}]}))
        .await
        .expect_problem(400, "invalid-request");
    weir.post("settle", json!({"lease": open, "consumed": {"films": 1}}))
        .await
        .expect_problem(400, "unknown-unit");
    let body =
        json!({"lease": open, "consumed": {"tokens": 9}, "also": [{"consumed": {"requests": 2}}]});
    weir.post("settle", body).await.expect(200);
    for (entity, balance) in [("ada", 99), ("org", 99), ("bob", 98), ("eve", 94)] {
        assert_eq!(
            weir.remaining(entity, "default", "l").await,
            balance,
            "{entity}"
        );
    }
    assert_eq!(used(&weir).await, json!([{"requests": 1, "tokens": 9}]));
}

#[tokio::test(start_paused = true)]
async fn a_settlement_follows_the_buckets_that_were_charged_though_the_policy_has_changed() {
    let weir = Weir::with_policy(&policy(QUOTA, 1)).await;
    let open = lease(&weir, 60).await;
    weir.policy(&policy(QUOTA, 4).replace("parent: org", "mode: disabled"))
        .await;
    settle(&weir, &open, 10).await.expect(200);
    weir.policy(&policy(QUOTA, 2)).await;
    assert_eq!(left(&weir).await, 90);
}

#[tokio::test(start_paused = true)]
async fn a_settlement_applies_once_through_any_fault() {
    for (shards, total) in [(1, 10), (4, 45), (4, 0), (4, 250)] {
        for fault in [
            Fault::LostReply,
            Fault::Down,
            Fault::Silent,
            Fault::Conflict,
            Fault::Throttled,
        ] {
            let weir = Weir::with_policy(&policy(RATE, shards)).await;
            let open = lease(&weir, 40).await;
            for always in [true, false] {
                match always {
                    true => weir
                        .wire
                        .fail_when(move |call| call.is_write().then_some(fault)),
                    false => weir.wire.fail_next_write(fault),
                }
                let reply = settle(&weir, &open, total).await;
                assert!(
                    [200, 503].contains(&reply.status),
                    "{fault:?}: {}",
                    reply.json
                );
            }
            weir.wire.mend();
            settle(&weir, &open, total).await.expect(200);
            assert_eq!(left(&weir).await, 100 - total, "{shards} shards, {fault:?}");
            assert_eq!(
                used(&weir).await[0]["requests"].as_i64().unwrap_or(0),
                total,
                "{shards} shards, {fault:?}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn of_racing_settlements_one_applies() {
    for shards in [1, 4] {
        let weir = Weir::with_policy(&policy(RATE, shards)).await;
        let open = lease(&weir, 40).await;
        let totals = [300, 5, 300, 5, 300, 5];
        let replies = join_all(totals.map(|total| settle(&weir, &open, total))).await;
        let winner = 100 - left(&weir).await;
        assert_eq!(
            replies
                .iter()
                .filter(|reply| reply["replayed"] == false)
                .count(),
            1
        );
        assert!(totals.contains(&winner));
        for (reply, total) in replies.into_iter().zip(totals) {
            reply.expect(if total == winner { 200 } else { 409 });
        }
    }
}

#[tokio::test(start_paused = true)]
async fn racing_settlements_of_different_leases_all_apply() {
    for (limit, shards) in [(RATE, 1), (RATE, 4), (QUOTA, 4)] {
        let weir = Weir::with_policy(&policy(limit, shards)).await;
        let open = join_all((0..8).map(|_| lease(&weir, 5))).await;
        for reply in join_all(open.iter().map(|open| settle(&weir, open, 40))).await {
            reply.expect(200);
        }
        assert_eq!(left(&weir).await, -220);
    }
}

#[tokio::test(start_paused = true)]
async fn shards_answer_as_one_bucket_through_debts_and_refunds_of_any_size() {
    for (seed, limit) in [RATE, QUOTA, SESSION, RATE, QUOTA].into_iter().enumerate() {
        let weir = Weir::with_policy(&policy(limit, 4)).await;
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let mut balance = 100;
        let mut open = vec![];
        for step in 0..30 {
            if open.is_empty() || random.bool() {
                let amount = random.i64(0..40);
                let reply = take(&weir, amount).await;
                assert_eq!(
                    reply.status == 201,
                    amount <= balance,
                    "{limit}, step {step}: {amount} of {balance}"
                );
                if reply.status == 201 {
                    balance -= amount;
                    open.push((reply["lease"].clone(), amount));
                }
            } else {
                let (lease, amount) = open.swap_remove(random.usize(..open.len()));
                let total = if random.u8(..5) == 0 {
                    amount + random.i64(0..40)
                } else {
                    0
                };
                settle(&weir, &lease, total).await.expect(200);
                balance += amount - total;
            }
            assert_eq!(left(&weir).await, balance, "{limit}, step {step}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_refund_to_one_shard_admits_nothing_while_the_bucket_is_in_debt() {
    for limit in [RATE, QUOTA] {
        let weir = Weir::with_policy(&policy(limit, 4)).await;
        let small = lease(&weir, 20).await;
        let large = lease(&weir, 1).await;
        settle(&weir, &large, 130).await.expect(200);
        release(&weir, &small).await.expect(200);
        for _ in 0..9 {
            take(&weir, 1).await.expect(429);
        }
        assert_eq!(left(&weir).await, -30);
    }
}

#[tokio::test(start_paused = true)]
async fn a_refund_stops_at_capacity_but_corrects_usage_in_full() {
    for shards in [1, 4] {
        let weir = Weir::with_policy(&policy("rate: 100/min", shards)).await;
        let open = lease(&weir, 80).await;
        weir.wait(30_000);
        settle(&weir, &open, 1).await.expect(200);
        lease(&weir, 100).await;
        take(&weir, 1).await.expect(429);
        assert_eq!(used(&weir).await, json!([{"requests": 101}]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_later_period_gets_no_refund_but_takes_an_extra_charge() {
    for (limit, shards) in [(QUOTA, 1), (QUOTA, 4), (SESSION, 1), (SESSION, 4)] {
        let weir = Weir::with_policy(&policy(limit, shards)).await;
        lease(&weir, 1).await;
        weir.wait(14 * HOUR - 1000);
        let early = lease(&weir, 30).await;
        let late = lease(&weir, 30).await;
        let under = lease(&weir, 5).await;
        weir.wait(2000);
        release(&weir, &early).await.expect(200);
        lease(&weir, 40).await;
        release(&weir, &late).await.expect(200);
        settle(&weir, &under, 12).await.expect(200);
        assert_eq!(left(&weir).await, 53, "{limit}, {shards} shards");
        assert_eq!(
            used(&weir).await,
            json!([{"requests": 1}, {"requests": 65}, {"requests": -13}])
        );
    }
}

#[tokio::test(start_paused = true)]
async fn past_its_time_the_estimate_stands_unless_it_was_settled() {
    let weir = Weir::with_policy(&policy(QUOTA, 1)).await;
    let ttl = |seconds: u64| weir.post("acquire", json!({"entity": "ada", "lease_ttl_s": seconds}));
    ttl(604_801).await.expect_problem(400, "invalid-request");
    let week = ttl(604_800).await.expect(201);
    assert_eq!(week["lease_expires_at"], "2027-03-08T10:00:00.000Z");
    let timely = lease(&weir, 10).await;
    let late = lease(&weir, 20).await;
    weir.wait(HOUR);
    settle(&weir, &timely, 4).await.expect(200);
    weir.wait(1);
    settle(&weir, &timely, 4).await.expect(200);
    release(&weir, &late)
        .await
        .expect_problem(410, "lease-expired");
    release(&weir, &week["lease"]).await.expect(200);
    assert_eq!(left(&weir).await, 76);
}

#[tokio::test(start_paused = true)]
async fn a_lease_that_was_altered_or_is_from_another_namespace_is_invalid() {
    let weir = Weir::with_policy(&policy(RATE, 1)).await;
    let open = lease(&weir, 10).await;
    let text = open.as_str().unwrap();
    let altered = (0..text.len()).map(|at| {
        format!(
            "{}{}{}",
            &text[..at],
            if &text[at..=at] == "A" { "B" } else { "A" },
            &text[at + 1..]
        )
    });
    for forged in altered.chain(
        [
            "",
            "é",
            "AQE",
            &text[..text.len() - 4],
            &format!("{text}AAAA"),
        ]
        .map(String::from),
    ) {
        release(&weir, &json!(forged))
            .await
            .expect_problem(400, "invalid-lease");
    }
    weir.call("PUT", "/v1/other/policy", &policy(RATE, 1))
        .await
        .expect(200);
    weir.post("/v1/other/acquire", json!({"entity": "ada"}))
        .await
        .expect(201);
    weir.post("/v1/other/release", json!({"lease": open}))
        .await
        .expect_problem(400, "invalid-lease");
    assert_eq!(left(&weir).await, 90);
}

#[tokio::test(start_paused = true)]
async fn instances_that_race_to_make_the_key_agree_and_a_restart_keeps_it() {
    let mut weir = Weir::with_policy(&policy(RATE, 1)).await;
    let open = join_all((0..3).map(|_| lease(&weir, 10))).await;
    for instance in &mut weir.instances {
        let limiter = Limiter::new(
            weir.wire.store(&weir.engine),
            weir.clock.clone(),
            Default::default(),
        );
        instance.deciding = Deciding::new(Arc::new(limiter));
    }
    for open in &open {
        release(&weir, open).await.expect(200);
    }
    assert_eq!(left(&weir).await, 100);
}

#[tokio::test(start_paused = true)]
async fn rotating_keeps_open_leases_and_revoking_ends_them() {
    let weir = Weir::start(Setup {
        policy: Some(policy(QUOTA, 1)),
        instances: 2,
        ..Setup::default()
    })
    .await;
    let kept = lease(&weir, 1).await;
    let revoked = lease(&weir, 2).await;
    weir.call("POST", "rotate-key", "").await.expect(200);
    // Each is settled by the other instance, one of which has not yet heard of the new key.
    let first = lease(&weir, 4).await;
    let second = lease(&weir, 8).await;
    for open in [&second, &first, &kept] {
        release(&weir, open).await.expect(200);
    }
    weir.call("POST", "rotate-key?revoke=true", "")
        .await
        .expect(200);
    weir.wait(POLICY_DELAY_MS);
    release(&weir, &revoked)
        .await
        .expect_problem(400, "invalid-lease");
    release(&weir, &lease(&weir, 16).await).await.expect(200);
    assert_eq!(left(&weir).await, 98);
}

#[tokio::test(start_paused = true)]
async fn every_instance_signs_with_the_new_key_once_a_revocation_has_arrived() {
    let weir = Weir::with_policy(&policy(QUOTA, 1)).await;
    join_all((0..3).map(|_| lease(&weir, 1))).await;
    weir.call("POST", "rotate-key?revoke=true", "")
        .await
        .expect(200);
    weir.wait(POLICY_DELAY_MS);
    for open in join_all((0..3).map(|_| lease(&weir, 10))).await {
        release(&weir, &open).await.expect(200);
    }
}
