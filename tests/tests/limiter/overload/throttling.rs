//! Writes that are throttled, and returns that fail.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use tokio::time::{Instant, sleep};
use weir_limiter::{AcquireOptions, Error, Limiter, Settings};
use weir_rules::{Namespace, Time};
use weir_tests::{Fault, Setup, Weir};

use super::rig::{CHAIN, CallFate, acquire, instance, requests};

/// Each partition takes a write every 300 ms, and a transaction needs that of all its buckets.
#[tokio::test(start_paused = true)]
async fn throttled_cascades_are_not_billed() {
    let weir = Weir::with_policy(&format!(
        "limits: {{r: {{capacity: 100000, reset: '@yearly'}}}}\n{CHAIN}"
    ))
    .await;
    let free_at = Arc::new(Mutex::new([Instant::now(); 3]));
    let throttling = || {
        let free_at = free_at.clone();
        instance(&weir, false, move |operation, body| {
            let mut free_at = free_at.lock().unwrap();
            let writes = |entity: &str| {
                !operation.contains("Get") && body.contains(&format!("u001f{entity}\\u001f"))
            };
            let written = Vec::from_iter((0..3).filter(|n| writes(["u", "project", "org"][*n])));
            let throttled = written.iter().any(|n| free_at[*n] > Instant::now());
            for n in written.into_iter().filter(|_| !throttled) {
                free_at[n] = Instant::now() + Duration::from_millis(300);
            }
            let instead = throttled.then(|| json!({"__type": "x#ThrottlingException"}));
            CallFate {
                there_ms: 2,
                back_ms: 2,
                instead,
            }
        })
    };
    let caller = async |limiter: Limiter| {
        let mut admitted = 0;
        for _ in 0..8 {
            admitted += i64::from(acquire(&limiter, "u", 1).await.is_ok());
            weir.wait(1);
        }
        admitted
    };
    let admitted: i64 = join_all((0..6).map(|_| caller(throttling())))
        .await
        .into_iter()
        .sum();
    assert!((1..48).contains(&admitted));
    // The clock is paused, so this only lets the late returns run.
    tokio::time::sleep(Duration::from_secs(10)).await;
    weir.stream().await;
    for entity in ["u", "project", "org"] {
        assert_eq!(
            weir.get(&format!("usage?entity={entity}")).await["items"][0]["consumed"]["requests"],
            admitted
        );
    }
}

/// A process whose cascade has been throttled on `org`, as it is while `is_throttling` stays set. It counts the
/// transactions that it sends.
async fn throttled_process(weir: &Weir) -> (Limiter, Arc<AtomicBool>, Arc<AtomicU32>) {
    let is_throttling = Arc::new(AtomicBool::new(true));
    let transactions = Arc::new(AtomicU32::new(0));
    let limiter = instance(weir, false, {
        let (is_throttling, transactions) = (is_throttling.clone(), transactions.clone());
        move |operation, body| {
            transactions.fetch_add((operation == "TransactWriteItems").into(), Relaxed);
            let writes_org = !operation.contains("Get") && body.contains("u001forg");
            let throttled = writes_org && is_throttling.load(Relaxed);
            CallFate {
                there_ms: 2,
                back_ms: 2,
                instead: throttled.then(|| json!({"__type": "x#ThrottlingException"})),
            }
        }
    });
    let first = acquire(&limiter, "u", 1).await;
    assert!(matches!(first, Err(Error::Overloaded(_))));
    (limiter, is_throttling, transactions)
}

#[tokio::test(start_paused = true)]
async fn a_busy_process_tries_a_throttled_bucket_with_one_transaction_at_a_time() {
    let weir = Weir::with_policy(&format!("limits: {{r: {{rate: 1000/day}}}}\n{CHAIN}")).await;
    let (limiter, is_throttling, transactions) = throttled_process(&weir).await;
    let burst = || join_all((0..100).map(|n| acquire(&limiter, ["u", "v"][n % 2], 1)));

    let answers = burst().await;
    assert!(
        answers
            .iter()
            .all(|it| matches!(it, Err(Error::Overloaded(_))))
    );
    // One request's retries.
    assert!(transactions.swap(0, Relaxed) < 50);
    assert_eq!(weir.remaining("project", "default", "r").await, 1000);

    is_throttling.store(false, Relaxed);
    assert!(burst().await.into_iter().all(|it| it.unwrap().allowed));
    assert_eq!(transactions.load(Relaxed), 1);
    assert_eq!(weir.remaining("org", "default", "r").await, 900);
}

#[tokio::test(start_paused = true)]
async fn a_refusal_does_not_wait_for_a_throttled_bucket() {
    let weir = Weir::with_policy(&format!("limits: {{r: {{rate: 1000/day}}}}\n{CHAIN}")).await;
    let spend = json!({"entity": "v", "consume": {"requests": 900}});
    weir.post("acquire", spend).await.expect(201);
    let (limiter, ..) = throttled_process(&weir).await;
    let (fitting, too_large) = tokio::join!(acquire(&limiter, "u", 1), async {
        let began = Instant::now();
        let decision = acquire(&limiter, "u", 500).await.unwrap();
        (
            decision.allowed,
            began.elapsed() < Duration::from_millis(100),
        )
    });
    assert!(matches!(fitting, Err(Error::Overloaded(_))));
    assert_eq!(too_large, (false, true));
}

#[tokio::test(start_paused = true)]
async fn a_return_has_its_own_time_and_goes_on_after_the_answer() {
    returns_after_throttling_for(Duration::from_millis(1200)).await;
    returns_after_throttling_for(Duration::from_secs(6)).await;
}

async fn returns_after_throttling_for(throttling: Duration) {
    let weir = Weir::with_policy(&format!("limits: {{r: {{rate: 100/day}}}}\n{CHAIN}")).await;
    let began = Instant::now();
    let limiter = instance(&weir, false, move |operation, body| {
        let returning = body.contains("total_returned") && began.elapsed() < throttling;
        let throttled = operation == "UpdateItem" && (body.contains("u001forg") || returning);
        CallFate {
            instead: throttled.then(|| json!({"__type": "x#ThrottlingException"})),
            ..CallFate::default()
        }
    });
    assert!(matches!(
        acquire(&limiter, "u", 7).await,
        Err(Error::Overloaded(_))
    ));
    assert!(began.elapsed() < Duration::from_millis(1900));
    if began.elapsed() < throttling {
        tokio::time::sleep(throttling).await;
    }
    assert_eq!(
        [
            weir.remaining("u", "default", "r").await,
            weir.remaining("project", "default", "r").await
        ],
        [100; 2]
    );
}

#[tokio::test(start_paused = true)]
async fn a_request_whose_return_fails_is_not_charged_again() {
    let policy = "limits: {r: {rate: 100/day}}
entities: {org: {}, u: {parent: org, shards: 4, limits: {r: {capacity: 100, reset: never}}}}";
    let weir = Weir::with_policy(policy).await;
    weir.wire.fail_when(|call| {
        let returns =
            call.operation == "UpdateItem" && call.request.to_string().contains("total_returned");
        returns.then_some(Fault::Down)
    });
    // No one shard holds it, so it starts again as a transaction once the parent is charged.
    weir.post(
        "acquire",
        json!({"entity": "u", "consume": {"requests": 40}}),
    )
    .await
    .expect(503);
    assert_eq!(weir.remaining("org", "default", "r").await, 60);
}

#[tokio::test(start_paused = true)]
async fn a_cascade_that_fails_across_a_reset_costs_no_credit() {
    let policy = "limits: {r: {rate: 100/day}}
entities: {org: {limits: {r: {capacity: 0, reset: '@daily'}}}, u: {parent: org}}";
    let weir = Weir::with_policy(policy).await;
    let credit = json!({"entity": "org", "limit": "r", "amount": 50, "expires": "never"});
    weir.post("top-up", credit).await.expect(200);
    weir.wait(Time::DAY - weir.now().millis() % Time::DAY - 100);
    let limiter = instance(&weir, false, |operation, body| CallFate {
        instead: (!operation.contains("Get") && body.contains("u001fu\\u001f"))
            .then(|| json!({"__type": "x#ThrottlingException"})),
        ..CallFate::default()
    });
    let midnight = async {
        sleep(Duration::from_millis(100)).await;
        weir.wait(200);
        weir.post("acquire", json!({"entity": "org"}))
            .await
            .expect(201);
    };
    let (failed, ()) = tokio::join!(acquire(&limiter, "u", 7), midnight);
    assert!(matches!(failed, Err(Error::Overloaded(_))));
    assert_eq!(weir.remaining("org", "default", "r").await, 49);
}

#[tokio::test(start_paused = true)]
async fn a_quiet_key_does_not_keep_growing_for_a_neighbours_throttling() {
    let policy = "limits: {r: {rate: 1000000/s}}";
    let settings = Settings {
        tuning: true,
        ..Setup::default().settings
    };
    let weir = Weir::start(Setup {
        policy: Some(policy.into()),
        settings,
        ..Setup::default()
    })
    .await;
    for _ in 0..30 {
        weir.wire.fail_next_write(Fault::HotKey);
        weir.post("acquire", json!({"entity": "u"}))
            .await
            .expect(201);
        weir.wait(1000);
    }
    assert_eq!(weir.get("bucket?entity=u").await["shards"], 4);
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_transaction_grows_a_busy_bucket_and_not_a_quiet_one() {
    for (gap_ms, shards) in [(10, 4), (1000, 1)] {
        let weir = Weir::with_policy("limits: {r: {rate: 1000000/s}}").await;
        let mut transactions = 0;
        let limiter = instance(&weir, true, move |operation, _| {
            transactions += u32::from(operation == "TransactWriteItems");
            let message = "Throughput exceeds the current capacity of your table or index.";
            let reasons =
                json!([{"Code": "ThrottlingError", "Message": message}, {"Code": "None"}]);
            let cancelled =
                json!({"__type": "x#TransactionCanceledException", "CancellationReasons": reasons});
            CallFate {
                instead: (operation == "TransactWriteItems" && transactions == 20)
                    .then_some(cancelled),
                ..CallFate::default()
            }
        });
        for key in 0..20u8 {
            let options = AcquireOptions {
                idempotency_key: Some(&[key]),
                ..AcquireOptions::default()
            };
            assert!(
                limiter
                    .acquire_with(&Namespace::default(), &requests("u", 1), options)
                    .await
                    .unwrap()
                    .allowed
            );
            weir.wait(gap_ms);
        }
        assert_eq!(weir.get("bucket?entity=u").await["shards"], shards);
    }
}
