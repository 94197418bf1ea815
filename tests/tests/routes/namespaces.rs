//! `GET /namespaces`.

use serde_json::{Value, json};
use weir_tests::Weir;

const POLICY: &str = "limits: { r: { rate: 5/min } }";

async fn apply(weir: &Weir, namespace: &str, policy: &str) {
    let path = format!("/v1/{namespace}/policy");
    weir.call("PUT", &path, policy).await.expect(200);
}

async fn names(weir: &Weir, query: &str) -> (Vec<Value>, Value) {
    let page = weir.get(&format!("/namespaces?{query}")).await.expect(200);
    let items = page["items"].as_array().unwrap();
    (
        items.iter().map(|row| row["name"].clone()).collect(),
        page["next"].clone(),
    )
}

#[tokio::test(start_paused = true)]
async fn those_with_a_policy_are_listed_by_name_without_a_scan() {
    let weir = Weir::new().await;
    for namespace in ["shop", "blog", "shop-eu"] {
        apply(&weir, namespace, POLICY).await;
    }
    apply(&weir, "blog", "limits: { r: { rate: 6/min } }").await;
    weir.wait(60_000);
    for namespace in ["blog", "blgo"] {
        let path = format!("/v1/{namespace}/block");
        weir.post(&path, json!({"entity": "u"})).await.expect(200);
    }
    weir.wire.take_calls();
    let page = weir.get("/namespaces").await.expect(200);
    assert!(
        weir.wire
            .take_calls()
            .iter()
            .all(|call| call.operation != "Scan" && !call.is_write())
    );
    let blog = &page["items"][0];
    assert_eq!(blog["revision"], 2);
    assert_eq!(blog["last_change"]["action"], "block");
    assert_eq!(blog["last_change"]["at"], json!(weir.now()));

    let (first, next) = names(&weir, "limit=2").await;
    assert_eq!(first, ["blog", "shop"]);
    let (second, next) = names(&weir, &format!("limit=2&cursor={}", next.as_str().unwrap())).await;
    assert_eq!((second, next), (vec![json!("shop-eu")], Value::Null));
    weir.get("/namespaces?cursor=x")
        .await
        .expect_problem(400, "invalid-request");
}
