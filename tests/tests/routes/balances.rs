//! How much is left: `/balances` for an operator, and `/me/check` for an end user.

use serde_json::json;
use weir_rules::Time;
use weir_tests::{POLICY_DELAY_MS, Reply, Weir};

/// Each limit as `ENTITY/RESOURCE/NAME=REMAINING`.
fn listed(reply: &Reply) -> Vec<String> {
    let limits = reply["limits"].as_array().unwrap().iter();
    limits
        .map(|it| {
            format!(
                "{}/{}/{}={}",
                it["entity"], it["resource"], it["name"], it["remaining"]
            )
            .replace('"', "")
        })
        .collect()
}

async fn balances(weir: &Weir, entity: &str) -> Reply {
    weir.get(&format!("balances?entity={entity}"))
        .await
        .expect(200)
}

#[tokio::test(start_paused = true)]
async fn balances_cover_every_level_and_ancestor_once_and_nothing_refuses_them() {
    let weir = Weir::with_policy(
        "resources:
  chat: {counts_toward: [spend], limits: {day: {rate: 60/day}}, shards: 2}
  free: {}
  closed: {mode: disabled, cascade: false, limits: {day: {rate: 5/day}}}
  open: {mode: bypass, cascade: false, limits: {day: {rate: 6/day}}}
plans:
  pro: {resources: {images: {limits: {wallet: {capacity: 0, reset: never}}}}}
  other: {resources: {video: {limits: {day: {rate: 1/day}}}}}
entities:
  org: {resources: {spend: {limits: {budget: {capacity: 500, reset: billing}}}}}
  key: {parent: org, plan: pro}",
    )
    .await;
    let request = json!({"entity": "key", "resource": "chat", "consume": {"requests": 7}});
    weir.post("acquire", request).await.expect(201);
    weir.post("record", json!({"entity": "key", "resource": "images"}))
        .await
        .expect(200);
    weir.post("block", json!({"entity": "key"}))
        .await
        .expect(200);
    weir.wait(POLICY_DELAY_MS);
    weir.wire.take_calls();

    let reply = balances(&weir, "key").await;
    assert_eq!(
        listed(&reply),
        [
            "key/chat/day=53",
            "key/closed/day=5",
            "key/images/wallet=-1",
            "key/open/day=6",
            "org/chat/day=53",
            "org/spend/budget=493"
        ]
    );
    assert_eq!(reply["limits"][3]["bypassed"], true);
    assert!(reply["truncated"].is_null());
    assert!(!weir.wire.take_calls().iter().any(|call| call.is_write()));
    weir.get("balances")
        .await
        .expect_problem(400, "invalid-request")
        .naming("entity");
}

#[tokio::test(start_paused = true)]
async fn a_resource_that_the_policy_does_not_name_is_listed_for_31_days_after_its_use() {
    let weir = Weir::with_policy("limits: {life: {capacity: 9, reset: never}}").await;
    weir.post("acquire", json!({"entity": "ada", "resource": "maps"}))
        .await
        .expect(201);
    weir.stream().await;
    weir.wait(31 * Time::DAY);
    assert_eq!(listed(&balances(&weir, "ada").await), ["ada/maps/life=8"]);
    assert_eq!(listed(&balances(&weir, "bob").await), [""; 0]);
    weir.wait(Time::DAY);
    assert_eq!(listed(&balances(&weir, "ada").await), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn past_256_buckets_the_reply_says_so_and_keeps_what_was_used() {
    let resources = String::from_iter((0..300).map(|number| format!("r{number:03}: {{}}, ")));
    let weir = Weir::with_policy(&format!(
        "{{limits: {{day: {{rate: 9/day}}}}, resources: {{{resources}}}}}"
    ))
    .await;
    weir.post("acquire", json!({"entity": "ada", "resource": "r299"}))
        .await
        .expect(201);
    weir.stream().await;
    let reply = balances(&weir, "ada").await;
    assert_eq!(reply["truncated"], true);
    assert_eq!(listed(&reply)[254..], ["ada/r254/day=9", "ada/r299/day=8"]);
}

#[tokio::test(start_paused = true)]
async fn an_end_user_reads_their_own_balance_to_the_last_and_nothing_else() {
    let weir = Weir::with_policy(
        "limits: {life: {capacity: 2, reset: never}}
resources: {default: {public: true}}
entities: {secret-org: {}, 'ip:127.0.0.1': {parent: secret-org}}",
    )
    .await;
    for left in [2, 1, 0] {
        weir.wire.take_calls();
        let reply = weir.call("POST", "me/check", "").await.expect(200);
        assert!(!weir.wire.take_calls().iter().any(|call| call.is_write()));
        assert_eq!(
            listed(&reply),
            [format!("ip:127.0.0.1/default/life={left}")]
        );
        assert_eq!(reply["allowed"], left > 0);
        assert!(reply["lease"].is_null());
        weir.call("POST", "me/acquire", "")
            .await
            .expect(if left > 0 { 201 } else { 402 });
    }
    weir.post("me/check", json!({"resource": "private"}))
        .await
        .expect_problem(404, "no-policy");
    weir.post("me/check", json!({"entity": "secret-org"}))
        .await
        .expect_problem(400, "invalid-request");
    weir.post("block", json!({"entity": "secret-org"}))
        .await
        .expect(200);
    weir.wait(POLICY_DELAY_MS);
    let blocked = weir.call("POST", "me/check", "").await.expect(403);
    assert!(!blocked.json.to_string().contains("secret-org"));
}
