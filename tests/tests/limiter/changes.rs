//! The promises while the rules change.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use weir_limiter::Limiter;
use weir_local::{TABLE, store_with};
use weir_rules::{Namespace, Request, Time};
use weir_tests::{Fault, POLICY_DELAY_MS, Reply, Setup, Weir};

use crate::table::{expire, scan};

const WIDE: &str = "rpm: {rate: 600/min}";
const TEN: &str = "r: {rate: 10/day}";

/// Instance 0 decides, and hears of changes only from the table.
async fn deployment(policy: &str) -> Weir {
    let mut weir = Weir::start(Setup {
        policy: Some(policy.into()),
        instances: 2,
        ..Setup::default()
    })
    .await;
    weir.instances[0].administering = weir.instances[1].administering.clone();
    weir.instances[1].deciding = weir.instances[0].deciding.clone();
    weir
}

async fn take(weir: &Weir, entity: &str, requests: u64) -> Reply {
    weir.post(
        "acquire",
        json!({"entity": entity, "consume": {"requests": requests}}),
    )
    .await
}

/// Pairs of policies under which `u` has 10 a day, though no mixture of the two gives it that.
fn moves() -> Vec<[String; 2]> {
    let on_plan = |plan| {
        format!(
            "{{limits: {{{WIDE}}}, plans: {{{plan}: {{limits: {{{TEN}}}}}}}, entities: {{u: {{plan: {plan}}}}}}}"
        )
    };
    let on_top = format!("{{limits: {{{WIDE}, {TEN}}}, entities: {{u: {{}}}}}}");
    let on_entity = format!("{{limits: {{{WIDE}}}, entities: {{u: {{limits: {{{TEN}}}}}}}}}");
    let only_on_top = format!("{{limits: {{{TEN}}}, entities: {{u: {{}}}}}}");
    let only_on_entity = format!("{{entities: {{u: {{limits: {{{TEN}}}}}}}}}");
    vec![
        [on_plan("free"), on_plan("basic")],
        [on_top.clone(), on_entity.clone()],
        [on_entity, on_top],
        [only_on_top.clone(), only_on_entity.clone()],
        [only_on_entity, only_on_top],
    ]
}

#[tokio::test(start_paused = true)]
async fn a_spent_limit_stays_spent_whichever_of_policy_and_record_expires_first() {
    for [before, after] in moves() {
        for lead in [0, 5000] {
            let weir = deployment(&before).await;
            take(&weir, "other", 0).await;
            weir.wait(lead);
            take(&weir, "u", 10).await.expect(201);
            weir.call("PUT", "policy", &after).await.expect(200);
            for second in 0..25 {
                assert_eq!(
                    take(&weir, "u", 1).await.status,
                    429,
                    "{second} s after {after}"
                );
                weir.wait(1000);
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_spent_limit_stays_spent_while_an_apply_is_half_done() {
    for [before, after] in moves() {
        let weir = deployment(&before).await;
        take(&weir, "u", 9).await.expect(201);
        let writes_entity = |text: String| text.contains("entity#");
        weir.wire.fail_when(move |call| {
            (call.is_write() && writes_entity(call.request.to_string())).then_some(Fault::Down)
        });
        weir.call("PUT", "policy", &after).await.expect(503);
        weir.wire.mend();
        weir.wait(60_000);
        assert_eq!(
            [
                take(&weir, "u", 1).await.status,
                take(&weir, "u", 1).await.status
            ],
            [201, 429],
            "{after}"
        );
        weir.policy(&after).await;
        take(&weir, "u", 1).await.expect(429);
        weir.policy(&after.replace("10/day", "20/s")).await;
        take(&weir, "u", 20).await.expect(201);
    }
}

#[tokio::test(start_paused = true)]
async fn a_plan_that_is_being_renamed_still_governs_new_buckets_and_shared_budgets() {
    let policy = "
plans: {free: {counts_toward: [spend], resources: {spend: {limits: {r: {rate: 10/day}}}}}}
entities: {u: {plan: free}}";
    let weir = deployment(policy).await;
    weir.wire.fail_when(|call| {
        (call.is_write() && call.request.to_string().contains("entity#")).then_some(Fault::Down)
    });
    weir.call("PUT", "policy", &policy.replace("free", "basic"))
        .await
        .expect(503);
    weir.wire.mend();
    take(&weir, "u", 10).await.expect(201);
    take(&weir, "u", 1).await.expect(429);
}

#[tokio::test(start_paused = true)]
async fn an_entity_moved_to_a_plan_newer_than_the_cached_policy_gets_that_plan() {
    let weir = deployment("{entities: {other: {}}}").await;
    take(&weir, "other", 1).await.expect(404);
    weir.call(
        "PUT",
        "policy",
        "{plans: {pro: {limits: {r: {rate: 99/min}}}}}",
    )
    .await
    .expect(200);
    weir.call("PUT", "entity?id=u", "{plan: pro}")
        .await
        .expect(200);
    assert_eq!(
        take(&weir, "u", 1).await.expect(201)["limits"][0]["capacity"],
        99
    );
}

/// The first release's racing edits could leave such a record.
#[tokio::test(start_paused = true)]
async fn an_entity_on_a_missing_plan_keeps_its_stored_terms() {
    let limits = "{r: {capacity: 10, reset: '@daily'}, s: {rate: 20/day}, t: {capacity: 30, reset_after: 2day}}";
    let weir = deployment(&format!(
        "{{plans: {{free: {{limits: {limits}}}}}, entities: {{u: {{plan: free}}}}}}"
    ))
    .await;
    take(&weir, "u", 6).await.expect(201);
    let mut item = scan(&weir)
        .into_iter()
        .find(|item| item["sk"]["S"] == "u")
        .unwrap();
    item["record"]["S"] = r#"{"plan":"gone"}"#.into();
    weir.engine.call(
        "PutItem",
        json!({"TableName": TABLE, "Item": item})
            .to_string()
            .as_bytes(),
    );
    weir.wait(POLICY_DELAY_MS);
    take(&weir, "u", 5).await.expect(429);
    take(&weir, "u", 4).await.expect(201);
    weir.wait(Time::DAY);
    let next_day = take(&weir, "u", 7).await.expect(201);
    assert_eq!(
        [0, 1, 2].map(|n| next_day["limits"][n]["remaining"].clone()),
        [3, 13, 13]
    );
    weir.post("acquire", json!({"entity": "u", "resource": "new"}))
        .await
        .expect(503)
        .naming("gone");
    weir.call("PUT", "entity?id=u", "{plan: free}")
        .await
        .expect(200);
    weir.wait(POLICY_DELAY_MS);
    assert_eq!(weir.remaining("u", "default", "r").await, 3);
}

#[tokio::test(start_paused = true)]
async fn a_lengthened_quota_outlasts_its_old_ttl() {
    for shards in [1, 4] {
        let quota = |reset| {
            format!("{{shards: {shards}, limits: {{r: {{capacity: 100, reset: '{reset}'}}}}}}")
        };
        let weir = deployment(&quota("@daily")).await;
        for entity in ["idle", "knocking"] {
            take(&weir, entity, 100).await.expect(201);
        }
        weir.policy(&quota("@yearly")).await;
        weir.wait(34 * Time::DAY);
        expire(&weir);
        assert_eq!(weir.remaining("idle", "default", "r").await, 0);
        take(&weir, "knocking", 1).await.expect(429);
        weir.wait(200 * Time::DAY);
        expire(&weir);
        take(&weir, "knocking", 1).await.expect(429);
    }
}

#[tokio::test(start_paused = true)]
async fn a_spent_quota_is_remembered_through_many_renamings() {
    let named = |number: u32| format!("limits: {{q{number}: {{capacity: 5, reset: '@daily'}}}}");
    let weir = deployment(&named(0)).await;
    for number in 1..=40 {
        take(&weir, "u", 5).await.expect(201);
        weir.policy(&named(number)).await;
    }
    for number in [0, 17, 39] {
        weir.policy(&named(number)).await;
        take(&weir, "u", 1).await.expect(429);
    }
}

#[tokio::test(start_paused = true)]
async fn a_removed_quota_is_refunded_what_it_was_charged_and_no_more() {
    for shards in [1, 4] {
        let without = format!("{{shards: {shards}, limits: {{{WIDE}}}}}");
        let with = without.replace(
            WIDE,
            &format!("{WIDE}, r: {{capacity: 100, reset: '@daily'}}"),
        );
        let weir = deployment(&with).await;
        let release = async |reply: &Reply| {
            weir.post("release", json!({"lease": reply["lease"]}))
                .await
                .expect(200)
        };
        let early = [
            take(&weir, "u", 40).await,
            take(&weir, "u", 30).await,
            take(&weir, "u", 20).await,
        ];
        weir.policy(&without).await;
        let while_away = take(&weir, "u", 7).await;
        release(&early[0]).await;
        weir.policy(&with).await;
        assert_eq!(weir.remaining("u", "default", "r").await, 50);
        release(&while_away).await;
        release(&early[1]).await;
        assert_eq!(weir.remaining("u", "default", "r").await, 80);
    }
}

#[tokio::test(start_paused = true)]
async fn yesterdays_refund_does_not_pay_for_todays_extra_on_a_shared_parent() {
    for (shards, extra) in [(1, 500), (1, 400), (4, 400)] {
        let family = "entities: {org: {}, a: {parent: org}, b: {parent: org}}";
        let weir = deployment(&format!(
            "{{shards: {shards}, limits: {{r: {{capacity: 1000, reset: '0 */2 * * *'}}}}, {family}}}"
        ))
        .await;
        let body = json!({"entity": "a", "consume": {"requests": 500}, "also": [{"entity": "b"}], "lease_ttl_s": 86400});
        let lease = weir.post("acquire", body).await.expect(201)["lease"].clone();
        weir.wait(2 * Time::HOUR);
        let also = json!([{"consumed": {"requests": 1 + extra}}]);
        weir.post(
            "settle",
            json!({"lease": lease, "consumed": {"requests": 0}, "also": also}),
        )
        .await
        .expect(200);
        assert_eq!(weir.remaining("org", "default", "r").await, 1000 - extra);
    }
}

#[tokio::test(start_paused = true)]
async fn a_settlement_opens_only_the_sessions_that_it_charges() {
    let weir = deployment(
        "limits: {a: {capacity: 5, reset_after: 10min}, b: {capacity: 50, reset_after: 10min, unit: tokens}}",
    )
    .await;
    let lease = weir
        .post("acquire", json!({"entity": "u", "consume": {"tokens": 10}}))
        .await["lease"]
        .clone();
    weir.wait(601_000);
    weir.post(
        "settle",
        json!({"lease": lease, "consumed": {"tokens": 30}}),
    )
    .await
    .expect(200);
    let limits = weir.post("check", json!({"entity": "u"})).await["limits"].clone();
    assert_eq!(
        [&limits[0]["resets_at"], &limits[1]["resets_at"]],
        [&Value::Null, &json!(weir.now() + 600_000)]
    );
    assert_eq!(limits[1]["remaining"], 30);
}

#[tokio::test(start_paused = true)]
async fn a_repeat_gets_the_first_answer_whatever_has_changed() {
    for later in ["{}", "limits: {other: {rate: 1/s}}"] {
        let weir =
            deployment("{units: [images], limits: {r: {capacity: 5, reset: '@daily'}}}").await;
        let lease = take(&weir, "u", 1).await["lease"].clone();
        let calls = [
            ("top-up", json!({"entity": "u", "limit": "r", "amount": 7})),
            ("record", json!({"entity": "u", "consume": {"images": 1}})),
            ("settle", json!({"lease": lease, "consumed": {"images": 2}})),
        ];
        for replayed in [false, true] {
            for (route, body) in &calls {
                let reply = weir
                    .call_with(
                        "POST",
                        route,
                        &[("idempotency-key", "k")],
                        &body.to_string(),
                    )
                    .await;
                assert_eq!(reply.expect(200)["replayed"], replayed);
            }
            weir.policy(later).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_spent_limit_that_never_refills_says_that_it_is_used_up() {
    let weir = deployment("limits: {r: {rate: 0/day, capacity: 2}}").await;
    take(&weir, "u", 3)
        .await
        .expect(422)
        .naming("can never hold 3");
    take(&weir, "u", 2).await.expect(201);
    take(&weir, "u", 1).await.expect(422).naming("is used up");
}

#[tokio::test(start_paused = true)]
async fn concurrent_misses_share_one_read_and_a_large_policy_is_fetched_once() {
    let resources: String = (0..400).map(|n| format!("model-{n}: {{}}, ")).collect();
    let policy =
        format!("{{limits: {{{WIDE}}}, resources: {{{resources}}}, entities: {{u: {{}}}}}}");
    let weir = Weir::with_policy(&policy).await;
    let reads = Arc::new([0; 3].map(AtomicUsize::new));
    let shared = (weir.engine.clone(), reads.clone());
    let store = store_with(move |operation: String, body: Vec<u8>| {
        let (engine, reads) = shared.clone();
        async move {
            let kind = ["\"head\"", "\"text", "entity#"]
                .iter()
                .position(|key| String::from_utf8_lossy(&body).contains(key));
            kind.inspect(|kind| _ = reads[*kind].fetch_add(1, Relaxed));
            // The text takes longer than a deadline.
            tokio::time::sleep(Duration::from_millis(if kind == Some(1) {
                1500
            } else {
                5
            }))
            .await;
            Ok(engine.call(&operation, &body))
        }
    });
    let limiter = Limiter::new(store, weir.clock.clone(), Setup::default().settings);
    let requests = [Request::new(
        "u".parse().unwrap(),
        "default".parse().unwrap(),
        Default::default(),
    )];
    let namespace = Namespace::default();
    assert!(limiter.acquire(&namespace, &requests).await.is_err());
    assert!(
        limiter
            .acquire(&namespace, &requests)
            .await
            .unwrap()
            .allowed
    );
    assert_eq!(reads[1].load(Relaxed), 1);
    weir.wait(POLICY_DELAY_MS);
    reads.iter().for_each(|count| count.store(0, Relaxed));
    let decisions = join_all((0..50).map(|_| limiter.acquire(&namespace, &requests))).await;
    assert!(
        decisions
            .into_iter()
            .all(|decision| decision.unwrap().allowed)
    );
    assert_eq!([0, 1, 2].map(|kind| reads[kind].load(Relaxed)), [1, 0, 1]);
}
