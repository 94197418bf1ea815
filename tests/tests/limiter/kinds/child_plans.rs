use serde_json::json;
use weir_tests::{POLICY_DELAY_MS, Weir};

const POLICY: &str = "
prefixes: {'key:': unknown}
plans:
  unknown: {mode: disabled}
  free: {child_plan: free-key}
  pro: {child_plan: pro-key}
  free-key: {limits: {l: {capacity: 5, reset: '@daily'}}, child_plan: session}
  pro-key: {limits: {l: {capacity: 500, reset: '@daily'}}}
  session: {limits: {l: {capacity: 2, reset: '@daily'}}}
entities:
  org: {plan: free}
  'key:1': {parent: org}
  'key:2': {parent: org}
  'key:own': {parent: org, plan: session}
  tab: {parent: 'key:1'}
";

#[tokio::test(start_paused = true)]
async fn one_change_of_plan_moves_every_child_that_names_none() {
    let weir = Weir::with_policy(POLICY).await;
    weir.post("acquire", json!({"entity": "key:1"}))
        .await
        .expect(201);
    assert_eq!(weir.remaining("key:1", "default", "l").await, 4);
    assert_eq!(weir.remaining("tab", "default", "l").await, 2);
    weir.call("PATCH", "entity?id=org", r#"{"plan": "pro"}"#)
        .await
        .expect(200);
    weir.wait(POLICY_DELAY_MS);
    for (key, left) in [("key:1", 499), ("key:2", 500), ("key:own", 2)] {
        assert_eq!(weir.remaining(key, "default", "l").await, left, "{key}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_deleted_key_stops_working() {
    let weir = Weir::with_policy(POLICY).await;
    for _ in 0..3 {
        weir.post("acquire", json!({"entity": "key:2"}))
            .await
            .expect(201);
    }
    weir.call("DELETE", "entity?id=key:2", "").await.expect(200);
    weir.wait(POLICY_DELAY_MS);
    for _ in 0..3 {
        weir.post("acquire", json!({"entity": "key:2"}))
            .await
            .expect_problem(403, "disabled");
    }
}
