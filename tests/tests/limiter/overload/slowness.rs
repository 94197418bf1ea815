//! Answers that are slow, or out of order.

use std::sync::Mutex;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use tokio::time::sleep;
use weir_limiter::{Error, Limiter, Settings};
use weir_local::store_with;
use weir_rules::Namespace;
use weir_tests::{Fault, Setup, Weir};

use super::rig::{CHAIN, CallFate, acquire, instance, requests};

#[tokio::test(start_paused = true)]
async fn a_queue_on_a_table_that_answers_is_overload() {
    let weir = Weir::with_policy(
        "{on_unavailable: allow, shards: 64, limits: {r: {capacity: 6000, reset: '@daily'}}}",
    )
    .await;
    let limiter = instance(&weir, false, |_, _| CallFate {
        there_ms: 10,
        ..CallFate::default()
    });
    acquire(&limiter, "u", 0).await.unwrap();
    let outcomes = join_all((0..120).map(|_| acquire(&limiter, "u", 100))).await;
    let admitted = outcomes
        .iter()
        .flatten()
        .filter(|decision| decision.allowed)
        .count() as i64;
    assert!(
        outcomes
            .iter()
            .any(|outcome| matches!(outcome, Err(Error::Overloaded(_))))
    );
    assert!(admitted > 0 && !outcomes.iter().flatten().any(|decision| decision.degraded));
    assert_eq!(
        weir.remaining("u", "default", "r").await,
        6000 - 100 * admitted
    );
}

#[tokio::test(start_paused = true)]
async fn many_slow_answers_are_overload() {
    let weir = Weir::with_policy(&format!(
        "on_unavailable: allow\nlimits: {{r: {{rate: 5/day}}}}\n{CHAIN}"
    ))
    .await;
    weir.post(
        "acquire",
        json!({"entity": "spent", "consume": {"requests": 5}}),
    )
    .await
    .expect(201);
    let limiter = instance(&weir, false, |_, _| CallFate {
        there_ms: 300,
        ..CallFate::default()
    });
    for outcome in join_all(["u", "v"].map(|entity| acquire(&limiter, entity, 1))).await {
        assert!(matches!(outcome, Err(Error::Overloaded(_))), "{outcome:?}");
    }
    assert!(!acquire(&limiter, "spent", 1).await.unwrap().allowed);
}

#[tokio::test(start_paused = true)]
async fn a_request_that_may_have_been_charged_is_not_told_that_it_was_refused() {
    let weir = Weir::with_policy("on_unavailable: allow\nlimits: {r: {rate: 3/day}}").await;
    let engine = weir.engine.clone();
    let mut writes = 0;
    let other = instance(&weir, false, |_, _| CallFate::default());
    // The second write applies, and its reply is lost only after another instance has written.
    let loses_reply = Mutex::new(move |operation: &str| {
        writes += u32::from(operation == "UpdateItem");
        operation == "UpdateItem" && writes == 2
    });
    let store = store_with(move |operation: String, body: Vec<u8>| {
        let reply = engine.call(&operation, &body);
        let is_lost = loses_reply.lock().unwrap()(&operation);
        async move {
            if !is_lost {
                return Ok(reply);
            }
            sleep(Duration::from_millis(100)).await;
            Ok((500, json!({"__type": "x#InternalServerError"}).to_string()))
        }
    });
    acquire(&other, "someone", 1).await.unwrap();
    let limiter = Limiter::new(store, weir.clock.clone(), Settings::default());
    assert!(acquire(&limiter, "u", 1).await.unwrap().allowed);
    let overtaking = async {
        sleep(Duration::from_millis(50)).await;
        acquire(&other, "u", 1).await
    };
    let (in_doubt, last) = tokio::join!(acquire(&limiter, "u", 1), overtaking);
    assert!(last.unwrap().allowed);
    assert!(
        matches!(in_doubt, Err(Error::Unavailable(_))),
        "{in_doubt:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_bucket_known_to_be_spent_stays_refused_through_an_outage() {
    let policy = format!("on_unavailable: allow\nlimits: {{r: {{rate: 5/h}}}}\n{CHAIN}");
    let weir = Weir::start(Setup {
        policy: Some(policy),
        instances: 1,
        ..Setup::default()
    })
    .await;
    weir.post(
        "acquire",
        json!({"entity": "u", "consume": {"requests": 5}}),
    )
    .await
    .expect(201);
    weir.post("acquire", json!({"entity": "v"}))
        .await
        .expect(429);
    weir.wire.fail(Fault::Silent);
    weir.wait(60_000);
    for entity in ["u", "v", "org"] {
        assert_eq!(
            weir.post("acquire", json!({"entity": entity}))
                .await
                .expect(429)["retry_after_ms"],
            660_000
        );
    }
    weir.call_with(
        "POST",
        "acquire",
        &[("idempotency-key", "k")],
        r#"{"entity": "u"}"#,
    )
    .await
    .expect(503);
    weir.wait(660_000);
    assert_eq!(
        weir.post("acquire", json!({"entity": "u"}))
            .await
            .expect(201)["degraded"],
        true
    );
}

/// A small record's reply comes after the instance has seen every shard sealed, and before it finishes the regroup.
#[tokio::test(start_paused = true)]
async fn a_late_reply_does_not_rewrite_a_sealed_shard() {
    let weir =
        Weir::with_policy("{shards: 2, limits: {r: {capacity: 100, reset: '@daily'}}}").await;
    let take = async |amount: u64| {
        weir.post(
            "acquire",
            json!({"entity": "u", "consume": {"requests": amount}}),
        )
        .await
    };
    for _ in 0..20 {
        take(0).await.expect(201);
    }
    let mut trips = [(100, 500), (0, 500)].into_iter();
    let slow = instance(&weir, false, move |operation, _| {
        let (there_ms, back_ms) = if operation == "TransactWriteItems" {
            trips.next().unwrap()
        } else {
            (0, 0)
        };
        CallFate {
            there_ms,
            back_ms,
            instead: None,
        }
    });
    let namespace = Namespace::default();
    let record = async |amount| {
        slow.record(&namespace, &requests("u", amount), None)
            .await
            .unwrap()
    };
    let meanwhile = async {
        sleep(Duration::from_millis(50)).await;
        take(40).await.expect(201);
        take(40).await.expect(201);
        sleep(Duration::from_millis(100)).await;
        slow.check(&namespace, &requests("u", 0)).await.unwrap();
        record(15).await
    };
    let sealing = async {
        sleep(Duration::from_millis(200)).await;
        let unable_to_publish = instance(&weir, false, |_, body| {
            let denied = json!({"__type": "x#AccessDeniedException"});
            CallFate {
                instead: body.contains(r#""terms""#).then_some(denied),
                ..CallFate::default()
            }
        });
        assert!(matches!(
            acquire(&unable_to_publish, "u", 0).await,
            Err(Error::Internal(_))
        ));
        assert_eq!(
            slow.check(&namespace, &requests("u", 0))
                .await
                .unwrap()
                .limits[0]
                .remaining,
            4
        );
    };
    tokio::join!(record(1), meanwhile, sealing);
    assert_eq!(weir.remaining("u", "default", "r").await, 4);
}

#[tokio::test(start_paused = true)]
async fn a_slow_renewal_does_not_bring_back_a_slot_that_another_has_taken() {
    let weir = Weir::with_policy("{shards: 4, limits: {r: {concurrent: 1, timeout: 8s}}}").await;
    let limiter = instance(&weir, false, |operation, _| CallFate {
        there_ms: if operation == "TransactWriteItems" {
            400
        } else {
            0
        },
        ..CallFate::default()
    });
    let take = || weir.post("acquire", json!({"entity": "u"}));
    let first = take().await.expect(201);
    weir.wait(7000);
    let renewal = limiter.renew(&Namespace::default(), first["lease"].as_str().unwrap());
    let rival = async {
        sleep(Duration::from_millis(100)).await;
        weir.wait(2100);
        take().await
    };
    let (renewal, rival) = tokio::join!(renewal, rival);
    assert_ne!(renewal.is_ok(), rival.status == 201, "{renewal:?}");
    assert_eq!(weir.remaining("u", "default", "r").await, 0);
}
