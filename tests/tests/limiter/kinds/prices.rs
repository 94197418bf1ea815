use serde_json::{Value, json};
use weir_tests::Weir;

fn policy(shards: u8, prices: &str) -> String {
    format!(
        "{{shards: {shards}, decimals: {{usd: 6}},
          resources: {{
            chat: {{counts_toward: [spend], prices: {{usd: {{{prices}}}}}}},
            spend: {{limits: {{budget: {{unit: usd, capacity: 10, reset: '@monthly'}}}}}}}},
          plans: {{friend: {{resources: {{chat: {{prices: {{usd: {{input: 1/1M}}}}}}}}}}}},
          entities: {{org: {{}}, u: {{parent: org}}, pal: {{parent: org, plan: friend}}}}}}"
    )
}

const LIST: &str = "input: 2.50/1M, output: 10/1M, images: 0.04";

async fn lease(weir: &Weir, entity: &str, consume: Value) -> Value {
    let body = json!({"entity": entity, "resource": "chat", "consume": consume});
    weir.post("acquire", body).await.expect(201)["lease"].clone()
}

/// What is left of an entity's budget, as the reply writes it.
async fn left(weir: &Weir, entity: &str) -> String {
    let body = json!({"entity": entity, "resource": "spend", "consume": {"usd": 0}});
    weir.post("check", body).await.expect(200)["limits"][0]["remaining"].to_string()
}

#[tokio::test(start_paused = true)]
async fn a_request_is_priced_exactly_and_rounded_up_once() {
    for shards in [1, 3] {
        let weir = Weir::with_policy(&policy(
            shards,
            "input: 0.1/1M, output: 0.2/1M, images: 1/3",
        ))
        .await;
        lease(&weir, "u", json!({"input": 4, "output": 3})).await;
        assert_eq!(left(&weir, "u").await, "9.999999");
        lease(&weir, "u", json!({"images": 3})).await;
        assert_eq!(left(&weir, "u").await, "8.999999");
        lease(&weir, "u", json!({"images": 1, "usd": 0.1})).await;
        assert_eq!(left(&weir, "org").await, "8.566665");
    }
}

#[tokio::test(start_paused = true)]
async fn a_parent_is_charged_at_the_prices_of_the_entity_that_asks() {
    let weir = Weir::with_policy(&policy(1, LIST)).await;
    lease(&weir, "pal", json!({"input": 1_000_000})).await;
    lease(&weir, "u", json!({"input": 1_000_000})).await;
    assert_eq!(left(&weir, "pal").await, "9");
    assert_eq!(left(&weir, "org").await, "6.5");
}

#[tokio::test(start_paused = true)]
async fn a_lease_settles_at_the_prices_that_it_was_admitted_at() {
    for shards in [1, 3] {
        let weir = Weir::with_policy(&policy(shards, LIST)).await;
        let settled = lease(&weir, "u", json!({"input": 1000, "output": 500})).await;
        let released = lease(&weir, "u", json!({"images": 9})).await;
        weir.policy(&policy(shards, "input: 1, output: 1, images: 1"))
            .await;
        let renewed = weir
            .post("renew", json!({"lease": settled}))
            .await
            .expect(200);
        let body = json!({"lease": renewed["lease"], "consumed": {"output": 100, "images": 2}});
        weir.post("settle", body).await.expect(200);
        weir.post("release", json!({"lease": released}))
            .await
            .expect(200);
        assert_eq!(left(&weir, "org").await, "9.9165");
        let body = json!({"entity": "u", "resource": "chat", "consume": {"images": 2}});
        weir.post("record", body).await.expect(200);
        assert_eq!(left(&weir, "org").await, "7.9165");
    }
}

#[tokio::test(start_paused = true)]
async fn each_request_under_also_has_its_own_prices() {
    let weir = Weir::with_policy(&policy(1, LIST)).await;
    let consume = json!({"input": 1_000_000});
    let body = json!({"entity": "u", "resource": "chat", "consume": consume, "also": [{"entity": "pal", "consume": consume}]});
    let lease = weir.post("acquire", body).await.expect(201)["lease"].clone();
    let body = json!({"lease": lease, "also": [{"consumed": {"input": 3_000_000}}]});
    weir.post("settle", body).await.expect(200);
    assert_eq!(left(&weir, "org").await, "4.5");
}
