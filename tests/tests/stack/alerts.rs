//! Each crossing gives one alert, which reaches its destination.

use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use weir_aggregation::{Aggregator, AlertEvent, Destination};
use weir_rules::Time;
use weir_tests::{Fault, Weir};

const DAILY: &str = "capacity: 100, reset: '@daily', alert_at: [100%, 80%]";

fn policy(shards: u8, keys: &str) -> String {
    format!("{{shards: {shards}, limits: {{q: {{{keys}}}}}}}")
}

async fn take(weir: &Weir, requests: u64) -> Value {
    let body = json!({"entity": "ada", "consume": {"requests": requests}});
    weir.post("acquire", body).await.expect(201)["lease"].clone()
}

async fn top_up(weir: &Weir, amount: u64, expires: &str) {
    let body = json!({"entity": "ada", "limit": "q", "amount": amount, "expires": expires});
    weir.post("top-up", body).await.expect(200);
}

/// The thresholds that have fired once the stream has caught up, oldest first.
async fn fired(weir: &Weir) -> Value {
    weir.stream().await;
    let page = weir.get("alerts?entity=ada").await.expect(200);
    let alerts = page["items"].as_array().unwrap().iter().rev();
    alerts.map(|alert| alert["threshold"].clone()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_threshold_fires_once_a_period_and_not_early() {
    for shards in [1, 4] {
        let weir = Weir::with_policy(&policy(shards, DAILY)).await;
        for amount in [25, 25, 25, 4] {
            take(&weir, amount).await;
            assert_eq!(fired(&weir).await, json!([]), "{shards}");
        }
        let lease = take(&weir, 1).await;
        assert_eq!(fired(&weir).await, json!(["80%"]), "{shards}");
        weir.post("release", json!({"lease": lease}))
            .await
            .expect(200);
        take(&weir, 21).await;
        assert_eq!(fired(&weir).await, json!(["80%", "100%"]), "{shards}");
        weir.wait(Time::DAY);
        take(&weir, 85).await;
        weir.redeliver(1).await;
        assert_eq!(
            fired(&weir).await,
            json!(["80%", "100%", "80%"]),
            "{shards}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_is_days_late_finds_every_crossing() {
    for shards in [1, 4] {
        let weir = Weir::with_policy(&policy(shards, DAILY)).await;
        for amount in [80, 79, 100, 1] {
            take(&weir, amount).await;
            weir.wait(Time::DAY);
        }
        assert_eq!(
            fired(&weir).await,
            json!(["80%", "80%", "100%"]),
            "{shards}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn credit_arms_a_wallet_again_and_a_settlement_can_fire() {
    for shards in [1, 4] {
        let wallet = policy(shards, "capacity: 0, reset: never, alert_below: [10]");
        let weir = Weir::with_policy(&wallet).await;
        top_up(&weir, 50, "never").await;
        take(&weir, 40).await;
        assert_eq!(fired(&weir).await, json!([]), "{shards}");
        take(&weir, 6).await;
        top_up(&weir, 1, "never").await;
        take(&weir, 1).await;
        top_up(&weir, 50, "never").await;
        let settlement = json!({"lease": take(&weir, 1).await, "consumed": {"requests": 50}});
        weir.post("settle", settlement).await.expect(200);
        assert_eq!(fired(&weir).await, json!([10, 10]), "{shards}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_that_a_parent_refuses_does_not_use_up_the_alert() {
    let org = "{limits: {q: {capacity: 100, reset: '@daily'}}}";
    let entities = format!("{{org: {org}, ada: {{parent: org}}}}");
    let text = format!("{{limits: {{q: {{{DAILY}}}}}, entities: {entities}}}");
    let weir = Weir::with_policy(&text).await;
    // Every instance sees room in the parent, and only one sees that go.
    for _ in &weir.instances {
        take(&weir, 1).await;
    }
    let body = json!({"entity": "org", "consume": {"requests": 90}});
    weir.post("acquire", body).await.expect(201);
    for _ in &weir.instances {
        let body = json!({"entity": "ada", "consume": {"requests": 85}});
        weir.post("acquire", body).await.expect(429);
    }
    assert_eq!(fired(&weir).await, json!([]));

    let body = json!({"entity": "org", "resource": "default"});
    weir.post("reset", body).await.expect(200);
    weir.wait(2 * Time::SECOND);
    take(&weir, 80).await;
    assert_eq!(fired(&weir).await, json!(["80%"]));
}

#[tokio::test(start_paused = true)]
async fn a_share_is_of_all_that_the_period_has_had() {
    let weir = Weir::with_policy(&policy(1, DAILY)).await;
    take(&weir, 80).await;
    top_up(&weir, 100, "never").await;
    take(&weir, 79).await;
    assert_eq!(fired(&weir).await, json!(["80%"]));
    take(&weir, 1).await;
    weir.policy(&policy(1, &DAILY.replace("100,", "300,")))
        .await;
    take(&weir, 159).await;
    assert_eq!(fired(&weir).await, json!(["80%", "80%"]));
    take(&weir, 1).await;
    assert_eq!(fired(&weir).await, json!(["80%", "80%", "80%"]));
}

#[tokio::test(start_paused = true)]
async fn an_unmetered_bucket_alerts_in_exact_decimals() {
    let limit = "{unit: usd, capacity: 1, reset: '@daily', alert_below: [0.3]}";
    let text = format!("{{metered: false, decimals: {{usd: 6}}, limits: {{q: {limit}}}}}");
    let weir = Weir::with_policy(&text).await;
    for (usd, expected) in [(0.7, json!([])), (0.01, json!([0.3]))] {
        let body = json!({"entity": "ada", "consume": {"usd": usd}});
        weir.post("acquire", body).await.expect(201);
        assert_eq!(fired(&weir).await, expected);
    }
    let page = weir.get("alerts").await.expect(200);
    assert_eq!(page["items"][0]["remaining"], 0.29);
    assert_eq!(page["items"][0]["resets_at"], "2027-03-02T00:00:00.000Z");
}

#[tokio::test(start_paused = true)]
async fn a_bad_threshold_is_named() {
    let weir = Weir::new().await;
    for (keys, words) in [
        ("rate: 5/s, alert_at: [80%]", "only on a quota"),
        ("capacity: 5, reset: never, alert_at: [80]", "such as 80%"),
        ("capacity: 5, reset: never, alert_at: [0%]", "above 0%"),
        ("capacity: 5, reset: never, alert_at: [5%, 5.0%]", "twice"),
        (
            "capacity: 5, reset: never, alert_below: [5%]",
            "use alert_at",
        ),
        (
            "capacity: 5, reset: never, alert_below: [0.5]",
            "whole number",
        ),
        (
            "capacity: 5, reset: never, alert_below: [1,2,3,4,5,6,7,8,9]",
            "most is 8",
        ),
    ] {
        let reply = weir
            .call("PUT", "policy", &policy(1, keys))
            .await
            .expect(400);
        assert!(reply.json.to_string().contains(words), "{}", reply.json);
    }
}

/// Refuses the first event that it is given.
#[derive(Default)]
struct Reluctant(Mutex<Vec<AlertEvent>>);

impl Destination for Reluctant {
    fn send<'a>(&'a self, events: &'a [AlertEvent]) -> BoxFuture<'a, Vec<Result<(), String>>> {
        let mut given = self.0.lock().unwrap();
        let outcomes = Vec::from_iter(events.iter().map(|event| {
            given.push(event.clone());
            if given.len() == 1 {
                Err("throttled".into())
            } else {
                Ok(())
            }
        }));
        Box::pin(async { outcomes })
    }
}

#[tokio::test(start_paused = true)]
async fn an_alert_that_cannot_leave_holds_its_record_and_is_sent_again() {
    let weir = Weir::with_policy(&policy(1, DAILY)).await;
    take(&weir, 100).await;
    let batch = weir.engine.stream().next(100).await.unwrap();
    let destination = Arc::new(Reluctant::default());
    weir.wire.fail_when(|call| {
        call.request
            .to_string()
            .contains("alert#")
            .then_some(Fault::Denied)
    });
    // The table fails, then the destination. Each time another instance gets the batch.
    for (failures, events) in [(1, 0), (1, 2), (0, 3), (0, 3)] {
        let aggregator = Aggregator::new(weir.instances[0].limiter.clone(), "test".into())
            .sending_alerts_to(destination.clone());
        let report = aggregator.process(batch.clone()).await;
        assert_eq!(report.response.batch_item_failures.len(), failures);
        assert_eq!(destination.0.lock().unwrap().len(), events);
        weir.wire.mend();
    }
    let given = destination.0.lock().unwrap().clone();
    assert_eq!(given[0], given[2]);
    assert_eq!(fired(&weir).await, json!(["80%", "100%"]));
}
