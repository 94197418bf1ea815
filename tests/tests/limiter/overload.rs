//! A table that answers, but slowly, out of order, or with throttles.

use std::cell::Cell;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use weir_limiter::{AcquireOptions, Error, Limiter, Settings};
use weir_local::store_with;
use weir_rules::{Decision, Namespace, Request, Time};
use weir_tests::{Fault, Setup, Weir};

const CHAIN: &str =
    "entities: {org: {}, project: {parent: org}, u: {parent: project}, v: {parent: project}}";

thread_local! {
    /// No two limiters on one table may share a seed.
    static SEED: Cell<u64> = const { Cell::new(77) };
}

/// What becomes of one call.
#[derive(Default)]
struct CallFate {
    there_ms: u64,
    back_ms: u64,
    /// An error to answer with, with nothing applied.
    instead: Option<Value>,
}

fn instance(
    weir: &Weir,
    tuning: bool,
    trip: impl FnMut(&str, &str) -> CallFate + Send + 'static,
) -> Limiter {
    let engine = weir.engine.clone();
    let trip = Mutex::new(trip);
    let store = store_with(move |operation: String, body: Vec<u8>| {
        let engine = engine.clone();
        let trip = trip.lock().unwrap()(&operation, std::str::from_utf8(&body).unwrap());
        async move {
            sleep(Duration::from_millis(trip.there_ms)).await;
            let reply = trip.instead.map_or_else(
                || engine.call(&operation, &body),
                |error| (400, error.to_string()),
            );
            sleep(Duration::from_millis(trip.back_ms)).await;
            Ok(reply)
        }
    });
    Limiter::new(
        store,
        weir.clock.clone(),
        Settings {
            tuning,
            seed: Some(SEED.replace(SEED.get() + 1)),
            ..Settings::default()
        },
    )
}

fn requests(entity: &str, amount: u64) -> [Request; 1] {
    let consume = [("requests".parse().unwrap(), amount)].into();
    [Request::new(
        entity.parse().unwrap(),
        "default".parse().unwrap(),
        consume,
    )]
}

async fn acquire(limiter: &Limiter, entity: &str, amount: u64) -> Result<Decision, Error> {
    limiter
        .acquire(&Namespace::default(), &requests(entity, amount))
        .await
}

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
