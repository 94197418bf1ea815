//! What whole pieces of work cost in capacity units.

use serde_json::json;
use weir_tests::{Setup, Weir};

const HOUR: i64 = 3_600_000;

async fn one_instance(policy: &str) -> Weir {
    let mut setup = Setup {
        policy: Some(policy.into()),
        start: "2027-03-01T00:01:00Z",
        instances: 1,
        ..Setup::default()
    };
    setup.settings.tuning = true;
    Weir::start(setup).await
}

fn dollars_each(weir: &Weir, count: u32) -> f64 {
    let units = weir.wire.units();
    let dollars = units.dollars_a_million() / f64::from(count);
    println!("{count} took {units:?}: ${dollars:.2} a million");
    dollars
}

/// An acquire, its settlement and their usage, on three levels and a budget.
async fn model_call(weir: &Weir, key: Option<u32>) {
    let key = key.map(|key| key.to_string());
    let headers = Vec::from_iter(key.as_deref().map(|key| ("idempotency-key", key)));
    let asked = json!({"entity": "u", "resource": "api", "consume": {"tokens": 1000, "cents": 2}});
    let reply = weir
        .call_with("POST", "acquire", &headers, &asked.to_string())
        .await
        .expect(201);
    weir.wait(2000);
    weir.stream().await;
    let used = json!({"lease": reply["lease"], "consumed": {"tokens": 700, "cents": 1}});
    weir.post("settle", used).await.expect(200);
    weir.wait(2000);
    weir.stream().await;
}

/// In the last hour of a day with a call in every hour, when its usage items are largest.
async fn cost_of_a_model_call(keyed: bool) -> f64 {
    let weir = one_instance(
        "resources: { api: { counts_toward: [spend] } }
entities:
  org:
    resources:
      api: { limits: { rpm: { rate: 600/min }, tpm: { unit: tokens, rate: 200000/min } } }
      spend: { limits: { budget: { unit: cents, capacity: 50000, reset: billing } } }
  project: { parent: org }
  u:
    parent: project
    resources:
      api: { limits: { rpm: { rate: 600/min }, tpm: { unit: tokens, rate: 200000/min } } }",
    )
    .await;
    for hour in 0..23 {
        model_call(&weir, keyed.then_some(hour)).await;
        weir.wait(HOUR - 4000);
    }
    weir.wire.start_metering();
    for call in 23..43 {
        model_call(&weir, keyed.then_some(call)).await;
    }
    dollars_each(&weir, 20)
}

#[tokio::test(start_paused = true)]
async fn a_model_call_costs_little_more_than_its_writes() {
    // A write for each of four buckets, then a transaction on them and a marker.
    let writes = (4.0 + 2.0 * 5.0) * 0.625;
    assert!((writes..=9.7).contains(&cost_of_a_model_call(false).await));
}

#[tokio::test(start_paused = true)]
async fn a_keyed_model_call_costs_little_more_than_two_transactions() {
    let writes = 2.0 * 2.0 * 5.0 * 0.625;
    assert!((writes..=15.1).contains(&cost_of_a_model_call(true).await));
}

#[tokio::test(start_paused = true)]
async fn a_refund_on_quiet_shards_costs_a_read_of_each_and_one_transaction() {
    let weir = one_instance("{shards: 32, limits: {r: {unit: tokens, rate: 2000000/min}}}").await;
    for _ in 0..6 {
        let asked = json!({"entity": "u", "consume": {"tokens": 1000}});
        let reply = weir.post("acquire", asked).await.expect(201);
        weir.wait(10_000);
        weir.wire.start_metering();
        let used = json!({"lease": reply["lease"], "consumed": {"tokens": 730}});
        weir.post("settle", used).await.expect(200);
        assert_eq!(weir.wire.units().write, 4.0);
        assert!(dollars_each(&weir, 1) <= 7.5);
    }
}
