//! Every route while the table is down, silent, slow, throttled or denied.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use weir_api::Route;
use weir_limiter::{Error, Limiter};
use weir_local::store_with;
use weir_rules::{Decision, Namespace, Request};
use weir_tests::{Fault, POLICY_DELAY_MS, Reply, Setup, Weir};

use crate::setups::alone;

const ALLOW: &str =
    "{on_unavailable: allow, limits: {r: {rate: 1000/day}}, resources: {default: {public: true}}}";
const DEADLINE: Duration = Duration::from_secs(1);

async fn take(weir: &Weir) -> Reply {
    weir.post("acquire", json!({"entity": "ada"})).await
}

async fn timed<T>(work: impl Future<Output = T>) -> (T, Duration) {
    let began = Instant::now();
    (work.await, began.elapsed())
}

/// A sound call to a route.
async fn ask(weir: &Weir, route: Route, leases: &[Value; 3], policy: &str) -> Reply {
    let (query, body) = match route {
        Route::Acquire | Route::Check | Route::Record | Route::Reset => {
            ("", json!({"entity": "ada"}).to_string())
        }
        Route::Settle => (
            "",
            json!({"lease": leases[0], "consumed": {"requests": 2}}).to_string(),
        ),
        Route::Release => ("", json!({"lease": leases[1]}).to_string()),
        Route::Renew => ("", json!({"lease": leases[2]}).to_string()),
        Route::PutPolicy => ("", policy.into()),
        Route::Bucket => ("?entity=ada&resource=default", String::new()),
        Route::Balances => ("?entity=ada", String::new()),
        Route::GetEntity | Route::DeleteEntity => ("?id=bob", String::new()),
        Route::PutEntity | Route::PatchEntity => {
            ("?id=bob", json!({"name": route.method()}).to_string())
        }
        Route::Block | Route::Unblock => ("", json!({"entity": "eve"}).to_string()),
        Route::TopUp => (
            "",
            json!({"entity": "ada", "resource": "default", "limit": "r", "amount": 1}).to_string(),
        ),
        _ => ("", String::new()),
    };
    weir.call(
        route.method(),
        &(route.path().replace("{namespace}", "default") + query),
        &body,
    )
    .await
}

#[tokio::test(start_paused = true)]
async fn every_route_answers_in_time_under_each_fault_and_recovers() {
    for fault in [Fault::Down, Fault::Silent, Fault::Throttled, Fault::Denied] {
        for mode in ["allow", "block"] {
            let policy = ALLOW.replace("allow", mode);
            let weir = alone(&policy).await;
            weir.call("PUT", "entity?id=bob", "{}").await.expect(200);
            let leases = [
                take(&weir).await["lease"].clone(),
                take(&weir).await["lease"].clone(),
                take(&weir).await["lease"].clone(),
            ];
            weir.wait(POLICY_DELAY_MS);
            weir.wire.fail(fault);
            for &route in Route::ALL {
                let (reply, took) = timed(ask(&weir, route, &leases, &policy)).await;
                let admits = mode == "allow" && matches!(fault, Fault::Down | Fault::Silent);
                let expected = match route {
                    Route::Health | Route::OpenApi => (200, None),
                    _ if fault == Fault::Denied => (500, Some("internal")),
                    Route::Acquire | Route::MeAcquire if admits => (201, None),
                    _ => (503, Some("unavailable")),
                };
                let case = format!("{route:?}, {fault:?}, {mode}: {took:?} {}", reply.json);
                let seconds = match route {
                    Route::PutPolicy | Route::GetPolicy => 27,
                    Route::Usage | Route::Refusals => 10,
                    _ if route.is_deciding() => 1,
                    _ => 4,
                };
                assert_eq!((reply.status, reply["code"].as_str()), expected, "{case}");
                assert!(took <= Duration::from_secs(seconds), "{case}");
                assert_eq!(
                    reply.header("retry-after").is_some(),
                    reply.status == 503,
                    "{case}"
                );
                assert_eq!(reply["degraded"] == true, reply.status == 201, "{case}");
                assert!(reply["lease"].is_null(), "{case}");
            }
            weir.wire.mend();
            assert_eq!(weir.remaining("ada", "default", "r").await, 997);
            for &route in Route::ALL {
                let reply = ask(&weir, route, &leases, &policy).await;
                assert!(
                    reply.status < 300 && reply["degraded"] != true,
                    "{route:?} after {fault:?}: {}",
                    reply.json
                );
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_outage_costs_few_callers_the_whole_deadline() {
    let weir = alone(ALLOW).await;
    take(&weir).await.expect(201);
    weir.wire.fail(Fault::Silent);
    let mut slow = 0;
    for _ in 0..100 {
        let (reply, took) = timed(take(&weir)).await;
        assert_eq!(reply.expect(201)["degraded"], true);
        slow += u32::from(took > DEADLINE / 10);
    }
    assert!((1..=12).contains(&slow), "{slow} of 100 waited");
    weir.wire.mend();
    assert!(take(&weir).await.expect(201)["lease"].is_string());
}

#[tokio::test(start_paused = true)]
async fn throttling_and_conflicts_never_admit_even_straight_after_an_outage() {
    for fault in [Fault::Throttled, Fault::HotKey, Fault::Conflict] {
        let weir = alone(ALLOW).await;
        take(&weir).await.expect(201);
        weir.wire.fail(Fault::Silent);
        for _ in 0..3 {
            assert_eq!(take(&weir).await["degraded"], true);
        }
        weir.wire
            .fail_when(move |call| call.is_write().then_some(fault));
        for key in [&[][..], &[("idempotency-key", "k")]] {
            weir.call_with("POST", "acquire", key, r#"{"entity": "ada"}"#)
                .await
                .expect_problem(503, "unavailable");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_blocked_entity_stays_refused_through_an_outage() {
    let weir = alone(ALLOW).await;
    weir.call("PUT", "entity?id=key", r#"{"mode": "disabled"}"#)
        .await
        .expect(200);
    weir.post("block", json!({"entity": "eve"}))
        .await
        .expect(200);
    for entity in ["eve", "key"] {
        weir.post("acquire", json!({"entity": entity}))
            .await
            .expect(403);
    }
    weir.wait(3_600_000);
    weir.wire.fail(Fault::Down);
    for body in [
        json!({"entity": "eve"}),
        json!({"entity": "key"}),
        json!({"entity": "ada", "also": [{"entity": "eve"}]}),
        json!({"entity": "eve", "consume": {"unheard-of": 1}}),
    ] {
        weir.post("acquire", body)
            .await
            .expect_problem(403, "disabled");
    }
    assert_eq!(take(&weir).await.expect(201)["degraded"], true);
}

#[derive(Clone, Copy, Default)]
struct Network {
    delay_ms: u64,
    /// Every write fails its condition, as if another writer always came first.
    outrun: bool,
}

/// A warm instance whose link to the table can be slowed.
async fn behind_a_link(weir: &Weir) -> (Limiter, Arc<Mutex<Network>>) {
    let engine = weir.engine.clone();
    let link = Arc::new(Mutex::new(Network::default()));
    let shared = link.clone();
    let store = store_with(move |operation: String, body: Vec<u8>| {
        let engine = engine.clone();
        let link = *shared.lock().unwrap();
        async move {
            sleep(Duration::from_millis(link.delay_ms)).await;
            if link.outrun && operation == "UpdateItem" {
                let write: Value = serde_json::from_slice(&body).unwrap();
                let read =
                    json!({"TableName": write["TableName"], "Key": write["Key"]}).to_string();
                let mut reply: Value =
                    serde_json::from_str(&engine.call("GetItem", read.as_bytes()).1).unwrap();
                reply["__type"] = "ConditionalCheckFailedException".into();
                return Ok((400, reply.to_string()));
            }
            Ok(engine.call(&operation, &body))
        }
    });
    let limiter = Limiter::new(store, weir.clock.clone(), Setup::default().settings);
    assert!(acquire(&limiter).await.unwrap().allowed);
    (limiter, link)
}

async fn acquire(limiter: &Limiter) -> Result<Decision, Error> {
    let request = Request::new(
        "ada".parse().unwrap(),
        "default".parse().unwrap(),
        Default::default(),
    );
    limiter.acquire(&Namespace::default(), &[request]).await
}

#[tokio::test(start_paused = true)]
async fn a_table_that_comes_back_slow_is_waited_for_again() {
    let (limiter, link) = behind_a_link(&alone(ALLOW).await).await;
    link.lock().unwrap().delay_ms = 20_000;
    for wait in [DEADLINE, DEADLINE, DEADLINE / 10] {
        let (decision, took) = timed(acquire(&limiter)).await;
        assert!(decision.unwrap().degraded && took == wait, "{took:?}");
    }
    link.lock().unwrap().delay_ms = 300;
    let began = Instant::now();
    while acquire(&limiter).await.unwrap().degraded {
        assert!(
            began.elapsed() < DEADLINE * 6,
            "the instance never waits for the table again"
        );
    }
    for _ in 0..5 {
        assert!(!acquire(&limiter).await.unwrap().degraded);
    }
}

#[tokio::test(start_paused = true)]
async fn contention_on_a_slow_table_never_admits() {
    let (limiter, link) = behind_a_link(&alone(ALLOW).await).await;
    for delay_ms in [5, 100, 220, 300] {
        *link.lock().unwrap() = Network {
            delay_ms,
            outrun: true,
        };
        let outcome = acquire(&limiter).await;
        assert!(
            matches!(outcome, Err(Error::Overloaded(_))),
            "at {delay_ms} ms: {outcome:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn lost_replies_never_charge_twice() {
    let weir = Weir::with_policy("limits: {r: {rate: 1000/day}}").await;
    let mut rng = fastrand::Rng::with_seed(7);
    weir.wire
        .fail_when(move |call| (call.is_write() && rng.f32() < 0.3).then_some(Fault::LostReply));
    let mut admitted = 0;
    for _ in 0..100 {
        let reply = take(&weir).await;
        assert!([201, 503].contains(&reply.status), "{}", reply.json);
        admitted += i64::from(reply.status == 201);
    }
    weir.wire.mend();
    let charged = 1000 - weir.remaining("ada", "default", "r").await;
    assert!(
        admitted >= 90 && (admitted..=100).contains(&charged),
        "{admitted} admitted, {charged} charged"
    );
}
