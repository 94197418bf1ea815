use serde_json::{Value, json};
use weir_tests::Weir;

const POLICY: &str = "
limits: { r: { rate: 20/day } }
plans:
  visitor: { metered: false, resources: { chat: { counts_toward: [budget] }, budget: { metered: true } } }
entities:
  org: {}
  kid: { plan: visitor, parent: org }
  wide: { plan: visitor, shards: 4 }
  free: { plan: visitor, mode: bypass }
  one: { plan: visitor }
";

/// Each row's entity, resource and requests.
async fn usage(weir: &Weir) -> Value {
    weir.stream().await;
    let page = weir.get("usage?window=day").await.expect(200);
    let rows = page["items"].as_array().unwrap().iter();
    rows.map(|row| json!([row["entity"], row["resource"], row["consumed"]["requests"]]))
        .collect()
}

async fn acquire(weir: &Weir, request: Value) -> Value {
    weir.post("acquire", request).await.expect(201)["lease"].clone()
}

async fn settle(weir: &Weir, lease: Value, requests: u64) {
    let body = json!({"lease": lease, "consumed": {"requests": requests}});
    weir.post("settle", body).await.expect(200);
}

#[tokio::test(start_paused = true)]
async fn every_kind_of_charge_is_limited_and_writes_no_counter() {
    let weir = Weir::with_policy(POLICY).await;
    for (entity, left) in [("one", 15), ("wide", 15), ("free", 20)] {
        let request = json!({"entity": entity});
        settle(&weir, acquire(&weir, request.clone()).await, 3).await;
        let lease = acquire(&weir, request.clone()).await;
        weir.post("release", json!({"lease": lease}))
            .await
            .expect(200);
        let key = [("idempotency-key", "k")];
        weir.call_with("POST", "acquire", &key, &request.to_string())
            .await
            .expect(201);
        weir.post("record", request).await.expect(200);
        assert_eq!(weir.remaining(entity, "default", "r").await, left);
    }
    for call in weir.wire.take_calls() {
        assert!(!call.request.to_string().contains("total_"), "{call:?}");
    }
    assert_eq!(usage(&weir).await, json!([]));
    let bucket = weir.get("bucket?entity=one").await.expect(200);
    assert_eq!(bucket["rules"]["metered"], false);
}

#[tokio::test(start_paused = true)]
async fn parents_and_shared_budgets_go_by_their_own_rule() {
    let weir = Weir::with_policy(POLICY).await;
    let lease = acquire(&weir, json!({"entity": "kid", "resource": "chat"})).await;
    settle(&weir, lease, 4).await;
    assert_eq!(
        usage(&weir).await,
        json!([["kid", "budget", 4], ["org", "chat", 4]])
    );
}

#[tokio::test(start_paused = true)]
async fn a_settlement_is_counted_if_its_acquire_was() {
    for (before, after, expected) in [
        (true, false, json!([["u", "default", 2]])),
        (false, true, json!([])),
    ] {
        let policy = |metered| format!("{{metered: {metered}, limits: {{r: {{rate: 9/day}}}}}}");
        let weir = Weir::with_policy(&policy(before)).await;
        let lease = acquire(&weir, json!({"entity": "u", "consume": {"requests": 5}})).await;
        weir.policy(&policy(after)).await;
        let renewed = weir.post("renew", json!({"lease": lease})).await;
        settle(&weir, renewed.expect(200)["lease"].clone(), 2).await;
        assert_eq!(weir.remaining("u", "default", "r").await, 7);
        assert_eq!(usage(&weir).await, expected);
    }
}
