//! Policies whose entities are also edited through `/entity`.

use serde_json::{Value, json};
use weir_tests::{Fault, Reply, Weir};

const PLANS: &str = "plans: { starter: , pro: , max: }";

fn declaring(entities: &str) -> String {
    format!("{PLANS}\nentities: {{ {entities} }}")
}

async fn edit(weir: &Weir, id: &str, patch: Value) {
    let route = format!("entity?id={id}");
    let reply = match patch {
        Value::Null => weir.call("DELETE", &route, "").await,
        patch => weir.call("PATCH", &route, &patch.to_string()).await,
    };
    reply.expect(200);
}

async fn put(weir: &Weir, query: &str, document: &str) -> Reply {
    weir.call("PUT", &format!("policy?{query}"), document).await
}

async fn applies_in_trail(weir: &Weir, id: &str) -> Vec<Value> {
    let route = format!("audit?entity={id}&action=apply-policy");
    let trail = weir.get(&route).await.expect(200);
    trail["items"].as_array().unwrap().clone()
}

#[tokio::test(start_paused = true)]
async fn what_is_read_has_the_edits_and_applies_without_a_trace() {
    // The second is past what is read by key.
    for others in [0, 1001] {
        let others: String = (0..others).map(|n| format!("e{n}: {{}}, ")).collect();
        let entities = others + "up: {plan: starter}, gone: {}, moved: {}, again: {name: a}";
        let weir = Weir::with_policy(&declaring(&entities)).await;
        edit(&weir, "up", json!({"plan": "pro"})).await;
        edit(&weir, "gone", Value::Null).await;
        edit(&weir, "org", json!({"name": "undeclared"})).await;
        edit(&weir, "moved", json!({"parent": "org"})).await;
        edit(&weir, "again", Value::Null).await;
        edit(&weir, "again", json!({"name": "b"})).await;

        let standing = weir.get("policy").await.expect(200);
        let mut entities = standing["entities"].as_object().unwrap().clone();
        entities.retain(|id, _| !id.starts_with('e'));
        assert_eq!(
            json!(entities),
            json!({"up": {"plan": "pro"}, "moved": {"parent": "org"}, "again": {"name": "b"}})
        );
        let applied = weir.get("policy?revision=1").await;
        assert_eq!(applied["entities"]["up"]["plan"], "starter");

        weir.wire.take_calls();
        let reply = put(&weir, "prune=true", &standing.text).await.expect(200);
        assert_eq!([&reply["revision"], &reply["change_count"]], [1, 0]);
        assert!(!weir.wire.take_calls().iter().any(|call| call.is_write()));
    }
}

#[tokio::test(start_paused = true)]
async fn to_declare_or_omit_a_record_as_it_stands_makes_a_revision() {
    let weir = Weir::with_policy(&declaring("a: {}")).await;
    edit(&weir, "b", json!({"name": "b"})).await;
    for (entities, revision) in [("a: {}, b: {name: b}", 2), ("b: {name: b}", 3)] {
        let reply = put(&weir, "", &declaring(entities)).await.expect(200);
        assert_eq!([&reply["revision"], &reply["change_count"]], [revision, 0]);
    }
    assert!(applies_in_trail(&weir, "b").await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn only_changes_that_overwrite_an_edit_are_marked() {
    let first = "u: {plan: starter, name: a}, gone: {name: a}, kept: {name: a}, pruned: {}";
    let weir = Weir::with_policy(&declaring(first)).await;
    weir.policy(&declaring("u: {plan: starter, name: a}, gone: {name: a}"))
        .await;
    edit(&weir, "u", json!({"plan": "pro"})).await;
    edit(&weir, "gone", Value::Null).await;
    edit(&weir, "signup", json!({"name": "a"})).await;
    let next = "u: {plan: starter, name: b}, gone: {plan: pro}, kept: {name: b}, signup: {name: b}, new: {}";
    let reply = put(&weir, "prune=true", &declaring(next)).await.expect(200);
    let changes = reply["changes"].as_array().unwrap();
    let marked = changes
        .iter()
        .filter(|change| change["overwrites_edit"] == true);
    assert_eq!(
        Vec::from_iter(marked.map(|change| &change["path"])),
        [
            "entities.gone.plan",
            "entities.signup.name",
            "entities.u.plan"
        ]
    );
    assert_eq!([&reply["change_count"], &reply["overwrite_count"]], [7, 3]);
    let entry = &applies_in_trail(&weir, "u").await[0];
    assert_eq!(entry["revision"], 3);
    assert_eq!(
        entry["changes"],
        json!([
            {"path": "name", "from": "a", "to": "b"},
            {"path": "plan", "from": "pro", "to": "starter", "overwrites_edit": true},
        ])
    );
    assert_eq!(applies_in_trail(&weir, "pruned").await.len(), 2);
    let own = weir.get("audit?action=apply-policy").await;
    assert_eq!(own["items"].as_array().unwrap().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn an_apply_that_is_resumed_is_in_each_trail_once() {
    let weir = Weir::new().await;
    let entities: String = (0..100).map(|n| format!("e{n}: {{plan: pro}}, ")).collect();
    let document = declaring(&entities);
    let mut transactions = 0;
    weir.wire.fail_when(move |call| {
        transactions += usize::from(call.operation == "TransactWriteItems");
        (call.is_write() && transactions > 10).then_some(Fault::Denied)
    });
    put(&weir, "", &document).await.expect(500);
    weir.wire.mend();
    let standing = weir.get("policy").await.expect(200);
    assert_eq!(standing["entities"].as_object().unwrap().len(), 100);
    let rest = put(&weir, "if_changes=stale", &document).await.expect(200);
    assert!((1..100).contains(&rest["change_count"].as_u64().unwrap()));
    for n in 0..100 {
        assert_eq!(applies_in_trail(&weir, &format!("e{n}")).await.len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn an_apply_can_require_the_changes_of_its_dry_run() {
    let weir = Weir::with_policy(&declaring("u: {plan: starter}")).await;
    let next = declaring("u: {plan: pro}");
    let planned = async || {
        let plan = put(&weir, "dry_run=true", &next).await.expect(200);
        format!("if_changes={}", plan["changes_digest"].as_str().unwrap())
    };
    let stale = planned().await;
    edit(&weir, "u", json!({"plan": "max"})).await;
    put(&weir, &stale, &next)
        .await
        .expect_problem(412, "changed-meanwhile");
    assert_eq!(weir.get("entity?id=u").await["plan"], "max");
    let fresh = planned().await;
    edit(&weir, "stranger", json!({"plan": "max"})).await;
    for _ in 0..2 {
        assert_eq!(put(&weir, &fresh, &next).await.expect(200)["revision"], 2);
    }
}

#[tokio::test(start_paused = true)]
async fn an_edit_can_require_the_record_that_was_read() {
    let weir = Weir::with_policy(PLANS).await;
    let call = async |method, header, tag: &str, body| {
        weir.call_with(method, "entity?id=u", &[(header, tag)], body)
            .await
    };
    call("PUT", "if-match", "*", "{}").await.expect(412);
    let made = call("PUT", "if-none-match", "*", "plan: starter")
        .await
        .expect(200);
    call("PUT", "if-none-match", "*", "{}").await.expect(412);
    let read = weir.get("entity?id=u").await;
    let seen = read.header("etag").unwrap();
    assert_eq!(made.header("etag"), Some(seen));
    let patched = call("PATCH", "if-match", seen, r#"{"plan": "pro"}"#)
        .await
        .expect(200);
    for method in ["PUT", "PATCH", "DELETE"] {
        call(method, "if-match", seen, "{}")
            .await
            .expect_problem(412, "changed-meanwhile");
    }
    assert_eq!(weir.get("entity?id=u").await["plan"], "pro");
    call("DELETE", "if-match", patched.header("etag").unwrap(), "")
        .await
        .expect(200);
}

#[tokio::test(start_paused = true)]
async fn a_record_may_have_its_own_id_and_no_other() {
    let weir = Weir::with_policy(&declaring("'007': {plan: pro}")).await;
    let row = weir.get("entities").await["items"][0].to_string();
    for method in ["PUT", "PATCH"] {
        let own = weir.call(method, "entity?id=007", &row).await.expect(200);
        assert_eq!(own["change_count"], 0);
        let other = weir.call(method, "entity?id=7", &row).await;
        other
            .expect_problem(400, "invalid-policy")
            .naming("not the id");
    }
    put(&weir, "", "entities: {u: {id: u}}").await.expect(400);
}

#[tokio::test(start_paused = true)]
async fn a_top_ups_entry_has_what_was_added_in_plain_digits() {
    let policy = "decimals: {usd: 9}\nlimits: {r: {unit: usd, rate: 1/day}}";
    let weir = Weir::with_policy(policy).await;
    let request = r#"{"entity": "u", "consume": {"usd": 0.000000002}}"#;
    weir.call("POST", "acquire", request).await.expect(201);
    let top_up = r#"{"entity": "u", "limit": "r", "amount": 0.000000005}"#;
    weir.call("POST", "top-up", top_up).await.expect(200);
    let trail = weir.get("audit?entity=u").await;
    trail.holding(r#""added":0.000000002,"amount":0.000000005"#);
}
