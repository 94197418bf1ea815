//! A client can read real replies, and a later version's, with `weir_api`'s types.

use serde_json::{Value, from_value, json};
use weir_api::{
    Action, AuditEntry, BucketReply, DecisionReply, EntityRow, ErrorCode, Page, Problem,
    PutPolicyReply, Refusal, UsagePage,
};
use weir_tests::{Reply, Weir};

/// The body, as a version with one more field would send it.
fn later(reply: Reply) -> Value {
    let mut body = reply.json;
    body["added_later"] = true.into();
    body
}

#[tokio::test(start_paused = true)]
async fn replies_are_read_with_fields_that_are_not_known() {
    let weir = Weir::new().await;
    let policy = "{limits: {rpm: {rate: 1/min}}, entities: {bob: {limits: {rpm: null}}}}";
    let reply = weir.call("PUT", "policy", policy).await;
    let applied: PutPolicyReply = from_value(later(reply)).unwrap();
    let removal = applied
        .changes
        .iter()
        .find(|change| change.path == "entities.bob.limits.rpm")
        .unwrap();
    assert!(removal.from.is_none());
    assert_eq!(removal.to.as_ref().unwrap().get(), "null");

    let ada = json!({"entity": "ada"});
    let admitted: DecisionReply =
        from_value(later(weir.post("acquire", ada.clone()).await)).unwrap();
    assert_eq!(admitted.limits[0].capacity, 1_u64.into());

    let refused = later(weir.post("acquire", ada).await);
    let problem: Problem = from_value(refused.clone()).unwrap();
    assert_eq!(problem.error_code(), Some(ErrorCode::QuotaExceeded));
    let decision: DecisionReply = from_value(refused.clone()).unwrap();
    assert!(!decision.allowed);
    let refusal: Refusal = from_value(refused).unwrap();
    assert_eq!(&*refusal.violated_policies[0], "rpm");

    let bucket: BucketReply = from_value(later(weir.get("bucket?entity=ada").await)).unwrap();
    assert_eq!(bucket.rules.limits["rpm"].capacity(), 1);
    let records: Page<EntityRow> = from_value(later(weir.get("entities").await)).unwrap();
    assert_eq!(&*records.items[0].id, "bob");
    let trail: Page<AuditEntry> = from_value(later(weir.get("audit").await)).unwrap();
    assert_eq!(trail.items[0].details["revision"], applied.revision);
    weir.stream().await;
    let usage: UsagePage = from_value(later(weir.get("usage").await)).unwrap();
    assert_eq!(usage.items[0].consumed["requests"], 1_u64.into());
}

#[test]
fn an_action_has_one_spelling() {
    for action in Action::ALL {
        assert_eq!(json!(action), action.as_str());
    }
}

#[test]
fn the_manual_lists_every_error_code_with_its_status() {
    let manual = include_str!("../../../docs/api.md");
    for code in ErrorCode::ALL {
        let row = format!("| {} | `{code}` |", code.status());
        assert!(manual.contains(&row), "{row}");
    }
}
