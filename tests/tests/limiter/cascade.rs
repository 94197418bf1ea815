//! Which rules apply to a request, and which buckets it is charged to.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use weir_http::Deciding;
use weir_limiter::Limiter;
use weir_tests::{Reply, Setup, StoreCall, Weir};

use crate::setups::alone;

const FAMILY: &str = "
entities:
  org: { limits: { rpd: { rate: 10/day } } }
  ada: { parent: org, limits: { rpd: { rate: 3/day } } }
  bob: { parent: org, limits: { rpd: { rate: 50/day } } }";

const GATEWAY: &str = "
limits: { rpm: { rate: 600/min }, tpm: { rate: 100000/min, unit: tokens } }
resources:
  chat-large: { counts_toward: [spend] }
  chat-small: { counts_toward: [spend] }
  spend: { limits: { rpm: null, tpm: null, budget: { unit: cents, capacity: 500, reset: billing } } }
entities:
  org-northwind-traders: { billing: { day: 15 } }
  project-support-assistant: { parent: org-northwind-traders }
  key-7f3a9c2e-41b8-4d06-9a55-0c1de2f6b7a4: { parent: project-support-assistant }";
const ORG: &str = "org-northwind-traders";
const KEY: &str = "key-7f3a9c2e-41b8-4d06-9a55-0c1de2f6b7a4";

async fn take(weir: &Weir, entity: &str, requests: u64) -> Reply {
    weir.post(
        "acquire",
        json!({"entity": entity, "consume": {"requests": requests}}),
    )
    .await
}

async fn admitted(weir: &Weir, entity: &str, tries: usize) -> usize {
    let mut count = 0;
    for _ in 0..tries {
        count += usize::from(take(weir, entity, 1).await.status == 201);
    }
    count
}

async fn left(weir: &Weir, entity: &str) -> i64 {
    weir.remaining(entity, "default", "rpd").await
}

/// These fields of each row.
fn columns(rows: &Value, fields: &[&str]) -> Value {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| Value::from_iter(fields.iter().map(|f| row[f].clone())))
        .collect()
}

#[tokio::test(start_paused = true)]
async fn a_refusal_by_child_or_parent_charges_neither() {
    let weir = Weir::with_policy(FAMILY).await;
    assert_eq!(
        [
            admitted(&weir, "ada", 6).await,
            admitted(&weir, "bob", 11).await
        ],
        [3, 7]
    );
    assert_eq!(
        [left(&weir, "org").await, left(&weir, "bob").await],
        [0, 43]
    );
    let refused = take(&weir, "bob", 1)
        .await
        .expect_problem(429, "quota-exceeded")
        .naming("org");
    assert_eq!(
        columns(&refused["limits"], &["entity", "exceeded"]),
        json!([["bob", false], ["org", true]])
    );
    take(&weir, "bob", 11)
        .await
        .expect_problem(422, "exceeds-capacity");
    weir.stream().await;
    assert_eq!(
        columns(
            &weir.get("usage").await["items"],
            &["entity", "consumed", "direct"]
        ),
        json!([
            ["ada", {"requests": 3}, {"requests": 3}],
            ["bob", {"requests": 7}, {"requests": 7}],
            ["org", {"requests": 10}, {}]
        ])
    );
}

#[tokio::test(start_paused = true)]
async fn each_limit_comes_from_the_narrowest_level_that_names_it() {
    let level = |capacity: u64, names: &str| json!({"limits": Value::from_iter(names.chars().map(|name| (name, json!({"rate": format!("{capacity}/min")}))))});
    let with = |mut wide: Value, narrow: Value| {
        wide["resources"] = json!({ "chat": narrow });
        wide
    };
    let mut policy = with(level(6, "abcdefg"), level(5, "abcde"));
    policy["plans"] = json!({"pro": with(level(4, "abcd"), level(3, "abc"))});
    policy["entities"] = json!({"ada": with(level(2, "ab"), level(1, "a"))});
    policy["entities"]["ada"]["plan"] = json!("pro");
    policy["entities"]["ada"]["limits"]["g"] = Value::Null;
    let weir = Weir::with_policy(&policy.to_string()).await;
    let reply = weir
        .post("acquire", json!({"entity": "ada", "resource": "chat"}))
        .await
        .expect(201);
    assert_eq!(
        columns(&reply["limits"], &["name", "capacity", "source"]),
        json!([
            ["a", 1, "entity_resource"],
            ["b", 2, "entity"],
            ["c", 3, "plan_resource"],
            ["d", 4, "plan"],
            ["e", 5, "resource"],
            ["f", 6, "top"]
        ])
    );
}

#[tokio::test(start_paused = true)]
async fn the_longest_prefix_gives_a_plan_to_whoever_names_none_and_children_inherit_none() {
    let weir = Weir::with_policy(
        "
limits: { rpd: { rate: 1/day } }
plans: { wide: { limits: { rpd: { rate: 2/day } } }, near: { limits: { rpd: { rate: 3/day } } } }
prefixes: { 'ip:': wide, 'ip:10.': near }
entities: { 'ip:10.1': { plan: wide }, 'ip:10.2': { name: Office }, child: { parent: 'ip:10.1' } }",
    )
    .await;
    for (entity, capacity) in [
        ("ip:9", 2),
        ("ip:10.9", 3),
        ("ip:10.1", 2),
        ("ip:10.2", 3),
        ("child", 1),
        ("IP:é", 1),
    ] {
        assert_eq!(left(&weir, entity).await, capacity, "{entity}");
    }
}

#[tokio::test(start_paused = true)]
async fn bypass_spares_only_its_own_bucket_and_is_metered() {
    let weir = Weir::with_policy(&FAMILY.replace("ada: {", "ada: { mode: bypass,")).await;
    assert_eq!(admitted(&weir, "ada", 12).await, 10);
    weir.policy(FAMILY).await;
    assert_eq!(left(&weir, "ada").await, 3);
    weir.stream().await;
    assert_eq!(
        weir.get("usage?entity=ada").await["items"][0]["direct"],
        json!({"requests": 10})
    );
}

#[tokio::test(start_paused = true)]
async fn a_disabled_ancestor_outranks_a_refusal_but_does_not_stop_a_record() {
    let weir = Weir::with_policy(&FAMILY.replace("org: {", "org: { mode: disabled,")).await;
    for route in ["acquire", "check"] {
        let body = json!({"entity": "ada", "consume": {"requests": 99}});
        weir.post(route, body)
            .await
            .expect_problem(403, "disabled")
            .naming("org");
    }
    weir.post(
        "record",
        json!({"entity": "ada", "consume": {"requests": 4}}),
    )
    .await
    .expect(200);
    weir.policy(FAMILY).await;
    assert_eq!(
        [left(&weir, "ada").await, left(&weir, "org").await],
        [-1, 6]
    );
}

#[tokio::test(start_paused = true)]
async fn a_record_in_bypass_is_metered_and_spares_the_limits() {
    let weir = Weir::with_policy(&FAMILY.replace("ada: {", "ada: { mode: bypass,")).await;
    weir.post("record", json!({"entity": "ada"}))
        .await
        .expect(200);
    assert_eq!([left(&weir, "ada").await, left(&weir, "org").await], [3, 9]);
    let own = &weir.post("check", json!({"entity": "ada"})).await["limits"][0];
    assert_eq!(
        (&own["bypassed"], &own["requested"]),
        (&json!(true), &json!(0))
    );
}

#[tokio::test(start_paused = true)]
async fn cascade_false_stops_the_charge_at_that_entity() {
    let middle = FAMILY.replace("bob: {", "bob: { cascade: false,");
    let weir = Weir::with_policy(&format!("{middle}\n  kid: {{ parent: bob }}")).await;
    take(&weir, "kid", 20).await.expect(201);
    assert_eq!(
        [left(&weir, "bob").await, left(&weir, "org").await],
        [30, 10]
    );
}

#[tokio::test(start_paused = true)]
async fn a_unit_is_known_wherever_the_document_names_it() {
    let weir = Weir::with_policy(&format!(
        "{FAMILY}\n  eve: {{ limits: {{ art: {{ rate: 1/h, unit: images }} }} }}"
    ))
    .await;
    weir.post(
        "acquire",
        json!({"entity": "ada", "consume": {"images": 5}}),
    )
    .await
    .expect(201);
    let unknown = json!({"entity": "ada", "also": [{"consume": {"films": 1}}]});
    weir.post("acquire", unknown)
        .await
        .expect_problem(400, "unknown-unit")
        .naming("films");
    take(&weir, "stranger", 1)
        .await
        .expect_problem(404, "no-policy");
}

#[tokio::test(start_paused = true)]
async fn models_share_a_budget_that_resets_on_the_ancestors_billing_day() {
    let weir = Weir::with_policy(GATEWAY).await;
    let spend = |resource, cents| {
        weir.post(
            "acquire",
            json!({"entity": KEY, "resource": resource, "consume": {"cents": cents}}),
        )
    };
    spend("chat-small", 350).await.expect(201);
    let refused = spend("chat-large", 151).await.expect(429);
    assert_eq!(refused["violated-policies"], json!(["budget"]));
    assert_eq!(refused["retry_after_ms"], (14 * 24 - 10) * 3_600_000);
    spend("chat-large", 150).await.expect(201);
    assert_eq!(weir.remaining(ORG, "spend", "budget").await, 0);
}

#[tokio::test(start_paused = true)]
async fn counts_toward_is_not_transitive_and_each_ancestor_applies_its_own() {
    let weir = Weir::with_policy(
        "
limits: { rpd: { rate: 9/day } }
resources: { a: { counts_toward: [b] }, b: { counts_toward: [c] } }
entities: { org: { resources: { a: { counts_toward: [d] } } }, ada: { parent: org } }",
    )
    .await;
    let reply = weir
        .post("acquire", json!({"entity": "ada", "resource": "a"}))
        .await
        .expect(201);
    let reached = json!([["ada", "a"], ["ada", "b"], ["org", "a"], ["org", "d"]]);
    assert_eq!(columns(&reply["limits"], &["entity", "resource"]), reached);
}

#[tokio::test(start_paused = true)]
async fn paths_to_one_bucket_are_summed_and_all_or_nothing() {
    let weir = Weir::with_policy(FAMILY).await;
    let both = |bob: u64| json!({"entity": "ada", "also": [{"entity": "bob", "consume": {"requests": bob}}, {"entity": "org"}]});
    weir.post("acquire", both(9))
        .await
        .expect_problem(422, "exceeds-capacity");
    let reply = weir.post("acquire", both(4)).await.expect(201);
    let charged = json!([["ada", 1, 2], ["org", 6, 4], ["bob", 4, 46]]);
    assert_eq!(
        columns(&reply["limits"], &["entity", "requested", "remaining"]),
        charged
    );
    weir.post("acquire", both(3)).await.expect(429);
    assert_eq!(
        [
            left(&weir, "ada").await,
            left(&weir, "bob").await,
            left(&weir, "org").await
        ],
        [2, 46, 4]
    );
    weir.stream().await;
    let usage = weir.get("usage?entity=org").await;
    assert_eq!(
        columns(&usage["items"], &["consumed", "direct"]),
        json!([[{"requests": 6}, {"requests": 1}]])
    );
}

#[tokio::test(start_paused = true)]
async fn racing_children_share_exactly_what_the_parent_holds() {
    let weir = Weir::with_policy(&FAMILY.replace("3/day", "50/day")).await;
    let replies =
        futures_util::future::join_all((0..24).map(|n| take(&weir, ["ada", "bob"][n % 2], 1)))
            .await;
    assert_eq!(
        replies.iter().filter(|reply| reply.status == 201).count(),
        10
    );
    assert_eq!(left(&weir, "ada").await + left(&weir, "bob").await, 90);
}

#[tokio::test(start_paused = true)]
async fn a_bucket_known_to_be_empty_refuses_before_any_write() {
    let weir = alone(FAMILY).await;
    take(&weir, "bob", 10).await.expect(201);
    weir.wire.take_calls();
    for child in ["bob", "ada"] {
        take(&weir, child, 1).await.expect(429);
    }
    assert!(!weir.wire.take_calls().iter().any(StoreCall::is_write));
}

#[tokio::test(start_paused = true)]
async fn a_warm_cascade_of_three_takes_one_round_trip_and_its_lease_is_small() {
    const LATENCY: Duration = Duration::from_millis(50);
    let mut weir = alone(GATEWAY).await;
    let engine = weir.engine.clone();
    let store = weir_local::store_with(move |operation, body| {
        let engine = engine.clone();
        async move {
            tokio::time::sleep(LATENCY).await;
            Ok(engine.call(&operation, &body))
        }
    });
    weir.instances[0].deciding = Deciding::new(Arc::new(Limiter::new(
        store,
        weir.clock.clone(),
        Setup::default().settings,
    )));
    let body =
        json!({"entity": KEY, "resource": "chat-large", "consume": {"tokens": 1500, "cents": 12}});
    weir.post("acquire", body.clone()).await.expect(201);
    for pause_ms in [0, 50, 3000] {
        weir.wait(pause_ms);
        let began = tokio::time::Instant::now();
        let reply = weir.post("acquire", body.clone()).await.expect(201);
        assert_eq!(
            began.elapsed().as_millis() / LATENCY.as_millis(),
            1,
            "after {pause_ms} ms"
        );
        assert_eq!(reply["limits"].as_array().unwrap().len(), 9);
        let bytes = reply["lease"].as_str().unwrap().len();
        println!("a lease for six buckets has {bytes} bytes");
        assert!(bytes < 1000);
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_may_hold_16_requests_and_reach_64_buckets() {
    let weir = Weir::with_policy(
        "
limits: { rpd: { rate: 99/day } }
resources: { r0: { counts_toward: [extra] } }
entities: { a: {}, b: { parent: a }, c: { parent: b }, d: { parent: c } }",
    )
    .await;
    let body = |first: &str, more: usize| {
        let also = Vec::from_iter((0..more).map(|n| json!({"resource": format!("r{}", n + 2)})));
        json!({"entity": "d", "resource": first, "also": also})
    };
    weir.post("acquire", body("r1", 16))
        .await
        .expect_problem(400, "invalid-request")
        .naming("15");
    weir.post("acquire", body("r0", 15))
        .await
        .expect_problem(400, "invalid-request")
        .naming("64");
    let widest = weir.post("acquire", body("r1", 15)).await.expect(201);
    assert_eq!(widest["limits"].as_array().unwrap().len(), 64);
    weir.post("release", json!({"lease": widest["lease"]}))
        .await
        .expect(200);
    assert_eq!(weir.remaining("a", "r16", "rpd").await, 99);
}

#[tokio::test(start_paused = true)]
async fn an_end_user_is_held_by_a_parent_without_learning_of_it() {
    let family = FAMILY.replace("bob:", "'ip:127.0.0.1':");
    let weir = Weir::with_policy(&format!(
        "resources: {{ default: {{ public: true }} }}{family}"
    ))
    .await;
    take(&weir, "org", 9).await.expect(201);
    for status in [201, 429] {
        let reply = weir.call("POST", "me/acquire", "").await.expect(status);
        assert_eq!(
            columns(&reply["limits"], &["entity", "remaining"]),
            json!([["ip:127.0.0.1", 49]])
        );
        assert!(
            reply["lease"].is_null() && !reply["detail"].to_string().contains("org"),
            "{}",
            reply.json
        );
    }
}

#[tokio::test(start_paused = true)]
async fn direct_usage_sums_to_what_callers_were_charged() {
    let weir = Weir::with_policy(GATEWAY).await;
    let body = json!({"entity": KEY, "resource": "chat-large", "consume": {"cents": 40}});
    let lease = weir.post("acquire", body).await.expect(201)["lease"].clone();
    weir.post("settle", json!({"lease": lease, "consumed": {"cents": 25}}))
        .await
        .expect(200);
    weir.post(
        "record",
        json!({"entity": ORG, "resource": "chat-small", "consume": {"cents": 7}}),
    )
    .await
    .expect(200);
    weir.stream().await;
    weir.redeliver(2).await;
    let by_org = format!("entity={ORG}");
    for (filter, consumed, direct) in [
        (&*by_org, 64, 7),
        ("resource=chat-large", 75, 25),
        ("resource=spend", 82, 0),
        ("window=day", 164, 32),
    ] {
        let mut sums = [0, 0];
        let mut route = format!("usage?{filter}&limit=2");
        loop {
            let page = weir.get(&route).await.expect(200);
            for row in page["items"].as_array().unwrap() {
                sums[0] += row["consumed"]["cents"].as_i64().unwrap_or(0);
                sums[1] += row["direct"]["cents"].as_i64().unwrap_or(0);
            }
            let Some(next) = page["next"].as_str() else {
                break;
            };
            route = format!("usage?{filter}&limit=2&cursor={next}");
        }
        assert_eq!(sums, [consumed, direct], "{filter}");
    }
}
