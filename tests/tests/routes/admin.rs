//! Entities, blocks, resets, top-ups and the audit trail.

use serde_json::{Value, json};
use weir_http::Caller;
use weir_tests::{Fault, POLICY_DELAY_MS, Reply, Weir};

const HOUR: i64 = 3_600_000;
const QUOTA: &str = "limits: { r: { capacity: 20, reset: '@daily' } }";

async fn take(weir: &Weir, entity: &str, requests: u64) -> Reply {
    weir.post(
        "acquire",
        json!({"entity": entity, "consume": {"requests": requests}}),
    )
    .await
}

async fn left(weir: &Weir, entity: &str) -> i64 {
    weir.remaining(entity, "default", "r").await
}

async fn put(weir: &Weir, id: &str, record: Value) -> Reply {
    weir.call("PUT", &format!("entity?id={id}"), &record.to_string())
        .await
}

/// One field of every item of a list, read two at a time.
async fn listed(weir: &Weir, route: &str, field: &str) -> Vec<Value> {
    let (mut all, mut cursor) = (vec![], String::new());
    loop {
        let page = weir
            .get(&format!("{route}&limit=2{cursor}"))
            .await
            .expect(200);
        all.extend(
            page["items"]
                .as_array()
                .unwrap()
                .iter()
                .map(|item| item[field].clone()),
        );
        let Some(next) = page["next"].as_str() else {
            return all;
        };
        cursor = format!("&cursor={next}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_reset_fills_every_shard_forgives_debt_and_keeps_usage() {
    for shards in [1, 4] {
        let weir = Weir::with_policy(&format!("{QUOTA}\nshards: {shards}")).await;
        let lease = take(&weir, "u", 18).await.expect(201)["lease"].clone();
        weir.post(
            "record",
            json!({"entity": "u", "consume": {"requests": 30}}),
        )
        .await
        .expect(200);
        weir.post("reset", json!({"entity": "u"})).await.expect(200);
        take(&weir, "u", 10).await.expect(201);
        weir.post("release", json!({ "lease": lease }))
            .await
            .expect(200);
        assert_eq!(left(&weir, "u").await, 10);
        assert_eq!(weir.get("bucket?entity=u").await["shards"], shards);
        weir.stream().await;
        assert_eq!(
            weir.get("usage?entity=u").await["items"][0]["consumed"],
            json!({"requests": 40})
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_reset_touches_only_the_named_limits_and_not_the_parent() {
    let limits = "limits: { r: { rate: 20/day }, s: { capacity: 20, reset_after: 5h } }";
    let weir = Weir::with_policy(&format!(
        "{limits}\nentities: {{ org: {{}}, u: {{ parent: org }} }}"
    ))
    .await;
    take(&weir, "u", 15).await.expect(201);
    weir.post("reset", json!({"entity": "u", "limits": ["s"]}))
        .await
        .expect(200);
    assert_eq!(
        [
            left(&weir, "u").await,
            weir.remaining("u", "default", "s").await
        ],
        [5, 20]
    );
    assert!(weir.get("bucket?entity=u").await["limits"][1]["resets_at"].is_null());
    weir.post("reset", json!({"entity": "u"})).await.expect(200);
    assert_eq!([left(&weir, "u").await, left(&weir, "org").await], [20, 5]);
    weir.post("reset", json!({"entity": "u", "limits": ["x"]}))
        .await
        .expect_problem(400, "invalid-request")
        .naming("r, s");
}

#[tokio::test(start_paused = true)]
async fn a_top_up_lifts_a_quota_above_capacity_until_its_reset() {
    for shards in [1, 4] {
        let weir = Weir::with_policy(&format!("{QUOTA}\nshards: {shards}")).await;
        take(&weir, "u", 25)
            .await
            .expect_problem(422, "exceeds-capacity");
        let body = json!({"entity": "u", "limit": "r", "amount": 15}).to_string();
        for replayed in [false, true] {
            let reply = weir
                .call_with("POST", "top-up", &[("idempotency-key", "k")], &body)
                .await
                .expect(200);
            assert_eq!(reply["replayed"], replayed);
        }
        let other = body.replace("15", "16");
        weir.call_with("POST", "top-up", &[("idempotency-key", "k")], &other)
            .await
            .expect_problem(422, "key-reused");
        take(&weir, "u", 25).await.expect(201);
        assert_eq!(left(&weir, "u").await, 10);
        assert_eq!(listed(&weir, "audit?entity=u", "action").await, ["top-up"]);
        weir.wait(24 * HOUR);
        assert_eq!(left(&weir, "u").await, 20);
    }
}

#[tokio::test(start_paused = true)]
async fn a_top_up_stops_at_a_rate_limits_capacity_and_applies_once_through_a_lost_reply() {
    let weir = Weir::with_policy("limits: { r: { rate: 20/day } }").await;
    take(&weir, "u", 15).await.expect(201);
    weir.wire.fail_next_write(Fault::LostReply);
    weir.post("top-up", json!({"entity": "u", "limit": "r", "amount": 4}))
        .await
        .expect(200);
    assert_eq!(left(&weir, "u").await, 9);
    weir.post(
        "top-up",
        json!({"entity": "u", "limit": "r", "amount": 400}),
    )
    .await
    .expect(200);
    assert_eq!(left(&weir, "u").await, 20);
}

#[tokio::test(start_paused = true)]
async fn a_block_outlives_policies_reaches_children_and_ends_by_itself() {
    let family = format!("{QUOTA}\nentities: {{ org: {{ mode: bypass }}, u: {{ parent: org }} }}");
    let weir = Weir::with_policy(&family).await;
    weir.post(
        "block",
        json!({"entity": "org", "until": weir.now() + HOUR, "reason": "unpaid"}),
    )
    .await
    .expect(200);
    weir.policy(&family.replace("20", "30")).await;
    take(&weir, "u", 99)
        .await
        .expect_problem(403, "disabled")
        .naming("org")
        .naming("unpaid");
    take(&weir, "other", 1).await.expect(201);
    assert_eq!(listed(&weir, "blocks?", "entity").await, ["org"]);
    weir.wait(HOUR);
    take(&weir, "u", 1).await.expect(201);
    assert!(listed(&weir, "blocks?", "entity").await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_block_on_a_resource_covers_every_entity_even_before_any_policy() {
    let weir = Weir::new().await;
    for resource in ["a", "b", "default"] {
        weir.post("block", json!({ "resource": resource }))
            .await
            .expect(200);
    }
    take(&weir, "u", 1).await.expect_problem(403, "disabled");
    weir.post("acquire", json!({"entity": "u", "resource": "c"}))
        .await
        .expect(201);
    weir.policy(QUOTA).await;
    take(&weir, "u", 1).await.expect_problem(403, "disabled");
    assert_eq!(
        listed(&weir, "blocks?", "resource").await,
        ["a", "b", "default"]
    );
    for removed in [true, false] {
        assert_eq!(
            weir.post("unblock", json!({"resource": "default"}))
                .await
                .expect(200)["removed"],
            removed
        );
    }
    weir.wait(POLICY_DELAY_MS);
    take(&weir, "u", 1).await.expect(201);
    assert_eq!(listed(&weir, "blocks?", "resource").await, ["a", "b"]);
    weir.post("block", json!({"until": weir.now()}))
        .await
        .expect_problem(400, "invalid-request")
        .naming("until");
}

#[tokio::test(start_paused = true)]
async fn an_entity_is_put_patched_and_deleted_without_losing_its_block() {
    let weir = Weir::with_policy(QUOTA).await;
    weir.get("entity?id=u")
        .await
        .expect_problem(404, "not-found");
    put(
        &weir,
        "u",
        json!({"name": "Una", "limits": {"r": {"rate": "5/day"}}}),
    )
    .await
    .expect(200);
    weir.call(
        "PATCH",
        "entity?id=u",
        r#"{"name": null, "limits": {"r": {"capacity": 7}}}"#,
    )
    .await
    .expect(200);
    assert_eq!(
        weir.get("entity?id=u").await.json,
        json!({"limits": {"r": {"rate": "5/day", "capacity": 7}}})
    );
    weir.wait(POLICY_DELAY_MS);
    assert_eq!(left(&weir, "u").await, 7);
    weir.call("PATCH", "entity?id=u", r#"{"shards": 0}"#)
        .await
        .expect_problem(400, "invalid-policy")
        .naming("shards");
    weir.post("block", json!({"entity": "u"})).await.expect(200);
    weir.call("DELETE", "entity?id=u", "").await.expect(200);
    weir.wait(POLICY_DELAY_MS);
    take(&weir, "u", 1).await.expect(403);
    assert_eq!(
        listed(&weir, "audit?entity=u", "action").await,
        ["delete-entity", "block", "patch-entity", "put-entity"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_family_stays_sound() {
    let weir = Weir::with_policy(QUOTA).await;
    put(&weir, "a", json!({"parent": "ghost"}))
        .await
        .expect_problem(400, "invalid-policy")
        .naming("ghost");
    put(&weir, "a", json!({"plan": "gold"}))
        .await
        .expect_problem(400, "invalid-policy")
        .naming("gold");
    for (id, parent) in [
        ("a", None),
        ("b", Some("a")),
        ("c", Some("b")),
        ("d", Some("c")),
        ("top", None),
    ] {
        put(&weir, id, json!({ "parent": parent }))
            .await
            .expect(200);
    }
    for (id, parent) in [("e", "d"), ("a", "top"), ("a", "c"), ("top", "top")] {
        put(&weir, id, json!({ "parent": parent }))
            .await
            .expect_problem(400, "invalid-policy");
    }
    weir.call("DELETE", "entity?id=c", "")
        .await
        .expect_problem(409, "has-children")
        .naming("\"d\"");
    put(&weir, "d", json!({"parent": "top"})).await.expect(200);
    weir.call("DELETE", "entity?id=c", "").await.expect(200);
}

#[tokio::test(start_paused = true)]
async fn entities_are_listed_once_each_in_order() {
    let children = Vec::from_iter((0..25).map(|n| format!("k{n:02}")));
    let records: String = children
        .iter()
        .map(|id| format!("{id}: {{ parent: org }}, "))
        .collect();
    let weir = Weir::with_policy(&format!("{QUOTA}\nentities: {{ {records} org: {{}} }}")).await;
    weir.post("block", json!({"entity": "no-record"}))
        .await
        .expect(200);
    assert_eq!(listed(&weir, "entities?parent=org", "id").await, children);
    assert_eq!(
        listed(&weir, "entities?", "id").await,
        [&children[..], &["org".into()]].concat()
    );
    weir.get("entities?cursor=nonsense")
        .await
        .expect_problem(400, "invalid-request")
        .naming("cursor");
    assert_eq!(weir.get("/v1/other/entities").await["items"], json!([]));
}

#[tokio::test(start_paused = true)]
async fn every_change_is_one_transaction_with_its_callers_entry() {
    let weir = Weir::with_policy(QUOTA).await;
    take(&weir, "u", 1).await.expect(201);
    let arn = "arn:aws:iam::123456789012:user/operator";
    let changes = [
        ("PUT", "policy", QUOTA.replace("20", "30")),
        ("PUT", "entity?id=u", "{}".into()),
        ("POST", "block", r#"{"entity": "u"}"#.into()),
        ("POST", "unblock", r#"{"entity": "u"}"#.into()),
        ("POST", "reset", r#"{"entity": "u"}"#.into()),
        (
            "POST",
            "top-up",
            r#"{"entity": "u", "limit": "r", "amount": 1}"#.into(),
        ),
        ("POST", "rotate-key", String::new()),
    ];
    for (method, route, body) in &changes {
        let request = http::Request::builder()
            .method(*method)
            .uri(format!("/v1/default/{route}"));
        let caller = Caller {
            principal: Some(arn.into()),
            ..Caller::default()
        };
        let mut lost = Some(Fault::LostReply);
        weir.wire
            .fail_when(move |call| lost.take_if(|_| call.operation == "TransactWriteItems"));
        weir.wire.take_calls();
        weir.send(request.body(body.clone().into()).unwrap(), caller)
            .await
            .expect(200);
        let audited = weir
            .wire
            .take_calls()
            .into_iter()
            .find(|call| call.request.to_string().contains("audit#"))
            .unwrap();
        let items = audited.request["TransactItems"].as_array().unwrap();
        assert!(
            items
                .iter()
                .any(|item| !item.to_string().contains("audit#")),
            "{route}"
        );
    }
    let actions = [
        "rotate-key",
        "top-up",
        "reset",
        "unblock",
        "block",
        "put-entity",
        "apply-policy",
        "apply-policy",
    ];
    assert_eq!(listed(&weir, "audit?", "action").await, actions);
    assert_eq!(
        listed(&weir, "audit?", "principal").await[..changes.len()],
        [arn; 7]
    );
    assert_eq!(
        listed(&weir, "audit?action=apply-policy", "revision").await,
        [2, 1]
    );
}

#[tokio::test(start_paused = true)]
async fn an_edit_counts_from_when_it_was_made_though_its_regroup_is_left_unfinished() {
    let weir = Weir::with_policy("limits: { r: { rate: 60/min } }\nshards: 4").await;
    take(&weir, "u", 1).await.expect(201);
    weir.wait(4000);
    weir.wire
        .fail_when(|call| (call.operation == "UpdateItem").then_some(Fault::Down));
    weir.post(
        "record",
        json!({"entity": "u", "consume": {"requests": 50}}),
    )
    .await
    .expect(200);
    weir.wire.mend();
    assert_eq!(weir.get("bucket?entity=u").await["regrouping"], true);
    weir.wait(5000);
    assert_eq!(
        take(&weir, "u", 20).await.expect(429)["retry_after_ms"],
        5000
    );
    weir.wait(5000);
    take(&weir, "u", 20).await.expect(201);
}
