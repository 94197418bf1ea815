//! Applying plans and parents over the entities that are already stored.

use serde_json::json;
use weir_control::{Apply, Control, Error};
use weir_rules::Namespace;
use weir_tests::{StoreCall, Weir};

const FAMILY: &str = "plans: { pro: }\nentities: { org: { plan: pro }, key: { parent: org } }";

#[tokio::test]
async fn a_parent_may_be_only_in_the_table_until_it_is_pruned() {
    let weir = Weir::with_policy(FAMILY).await;
    let child = "plans: { pro: }\nentities: { key: { parent: org } }";
    weir.call("PUT", "policy", child).await.expect(200);
    let refusal = weir
        .call("PUT", "policy?prune=true", child)
        .await
        .expect_problem(400, "invalid-policy");
    refusal.naming("entities.key.parent: \"org\" would have no entity record");
}

#[tokio::test]
async fn a_kept_entity_keeps_its_plan() {
    let weir = Weir::with_policy(FAMILY).await;
    weir.call("PUT", "policy", "{}")
        .await
        .expect(400)
        .naming("entities.org.plan: \"pro\" is not a plan");
    weir.call("PUT", "policy?prune=true", "{}")
        .await
        .expect(200);
}

#[tokio::test]
async fn cycles_and_long_chains_are_found_through_stored_entities() {
    let weir = Weir::with_policy(FAMILY).await;
    weir.call("PUT", "policy", "entities: { org: { parent: key } }")
        .await
        .expect(400)
        .naming("cycle");
    let taller = "entities: { org: { parent: a }, a: { parent: b }, b: { parent: c }, c: {} }";
    weir.call("PUT", "policy", taller)
        .await
        .expect(400)
        .naming("entities.key.parent: \"org\" makes a chain");
}

#[tokio::test]
async fn a_refusal_is_placed_in_the_document_unless_it_concerns_a_stored_entity() {
    let weir = Weir::with_policy(FAMILY).await;
    let control = Control::new(
        weir.engine.endpoint().store(),
        weir.instances[0].limiter.clone(),
    );
    let (text, namespace) = (
        b"entities:\n  new: { parent: nobody }",
        Namespace::default(),
    );
    let outcome = control
        .apply(
            &namespace,
            weir_document::read(text).unwrap(),
            Apply::default(),
        )
        .await;
    let Err(Error::InvalidPolicy(mistakes)) = outcome else {
        panic!("{outcome:?}")
    };
    let mistakes = weir_document::locate(text, mistakes);
    let places: Vec<_> = mistakes
        .iter()
        .map(|mistake| (&*mistake.path, mistake.line, mistake.column))
        .collect();
    assert_eq!(
        places,
        [("entities.org.plan", 0, 0), ("entities.new.parent", 2, 18)]
    );
}

#[tokio::test]
async fn parents_are_written_before_their_children() {
    let weir = Weir::new().await;
    weir.wire.take_calls();
    weir.policy("entities: { a-key: { parent: b-team }, b-team: { parent: c-org }, c-org: {} }")
        .await;
    let writes = weir
        .wire
        .take_calls()
        .into_iter()
        .filter(StoreCall::is_write);
    let keys: Vec<_> = writes.map(|call| call.request.to_string()).collect();
    let order = ["c-org", "b-team", "a-key"].map(|id| {
        keys.iter()
            .position(|key| key.contains(&format!(r#""sk":{{"S":"{id}"}}"#)))
            .unwrap()
    });
    assert!(order.is_sorted(), "{keys:?}");
}

#[tokio::test]
async fn a_resource_that_only_a_plan_declares_is_named_in_metrics() {
    let policy = "plans: { pro: { resources: { chat: { limits: { rpm: { rate: 9/min } } } } } }\nprefixes: { k: pro }";
    let weir = Weir::with_policy(policy).await;
    weir.post("acquire", json!({"entity": "key", "resource": "chat"}))
        .await
        .expect(201);
    let lines = weir.stream().await;
    assert!(
        lines
            .iter()
            .any(|line| line["Resource"] == "chat" && line["Consumed"] == 1),
        "{lines:?}"
    );
}

#[tokio::test]
async fn a_record_must_suit_each_child_plan_and_such_a_plan_cannot_be_removed() {
    let limits = |prefix: &str, count: usize| -> serde_json::Value {
        (0..count)
            .map(|n| (format!("{prefix}{n}"), json!({"rate": "1/s"})))
            .collect()
    };
    let mut policy = json!({
        "plans": {"team": {"child_plan": "team-key"}, "team-key": {"limits": limits("a", 5)}},
        "entities": {"org": {}}});
    let weir = Weir::with_policy(&policy.to_string()).await;
    let record = |count| json!({"parent": "org", "limits": limits("b", count)}).to_string();
    // First as a new child, and then as one that keeps its parent.
    for method in ["PUT", "PATCH"] {
        weir.call(method, "entity?id=key", &record(4))
            .await
            .expect_problem(400, "invalid-policy")
            .naming("9 limits apply with the child_plan \"team-key\"");
        weir.call(method, "entity?id=key", &record(3))
            .await
            .expect(200);
    }
    policy["plans"].as_object_mut().unwrap().remove("team-key");
    weir.call("PUT", "policy", &policy.to_string())
        .await
        .expect_problem(400, "invalid-policy")
        .naming("plans.team.child_plan: \"team-key\" is not a plan");
}
