//! Input past a limit, ids that look like syntax, and attempts to reach into another namespace.

use serde_json::{Value, json};
use weir_tests::{POLICY_DELAY_MS, Weir};

const QUOTA: &str = "limits: { r: { capacity: 100, reset: '@daily' } }";

/// Those that a separator, an escape, a trim or a normalisation would confuse stand side by side.
const IDS: [&str; 20] = [
    "a",
    "A",
    "a ",
    "a#b",
    "a%23b",
    "a#",
    "#",
    "a|b",
    "a/b",
    "../a",
    "a\\",
    "a+b&c=d",
    "\"a\"",
    "' OR :v",
    "=1+1",
    "\u{e9}",
    "e\u{301}",
    "\u{202e}a\u{2028}",
    "null",
    "<<",
];

fn encoded(text: &str) -> String {
    text.bytes().map(|byte| format!("%{byte:02X}")).collect()
}

async fn items(weir: &Weir, route: &str) -> Vec<Value> {
    weir.get(route).await.expect(200)["items"]
        .as_array()
        .unwrap()
        .clone()
}

#[tokio::test(start_paused = true)]
async fn deep_or_large_bodies_are_refused_on_every_route_with_no_write() {
    let weir = Weir::with_policy(QUOTA).await;
    let posts =
        "acquire check record settle release me/acquire me/check block unblock reset top-up"
            .split(' ');
    let documents = [
        ("PUT", "policy"),
        ("PUT", "entity?id=u"),
        ("PATCH", "entity?id=u"),
    ];
    for (method, route) in posts.map(|route| ("POST", route)).chain(documents) {
        for (open, close, depth) in [
            ("[", "]", 30_000),
            ("{\"a\":", "}", 10_000),
            ("{\"a\":", "}", 40),
        ] {
            let body = format!(
                "{{\"resource\":{}1{}}}",
                open.repeat(depth),
                close.repeat(depth)
            );
            let reply = weir.call(method, route, &body).await.expect(400);
            assert!(
                reply.json.to_string().len() < 1000,
                "{route}: {}",
                reply.json
            );
        }
        let most = if route == "policy" { 4 << 20 } else { 64 << 10 };
        weir.call(method, route, &" ".repeat(most + 1))
            .await
            .expect_problem(413, "too-large");
    }
    assert!(!weir.wire.take_calls().iter().any(|call| call.is_write()));
}

#[tokio::test(start_paused = true)]
async fn long_queries_and_headers_get_a_short_refusal() {
    let (weir, long) = (Weir::with_policy(QUOTA).await, "x".repeat(60_000));
    let starts = "usage?cursor= usage?from= usage?window= usage? audit?cursor= audit?action= blocks?limit= \
                  entities?parent= entity?id= bucket?entity= policy?revision=";
    for start in starts.split(' ') {
        let reply = weir
            .get(&format!("{start}{long}"))
            .await
            .expect_problem(400, "invalid-request");
        assert!(reply.json.to_string().len() < 1000, "{start}");
    }
    for (length, status) in [(256, 201), (257, 400), (60_000, 400)] {
        weir.call_with(
            "POST",
            "acquire",
            &[("idempotency-key", &long[..length])],
            r#"{"entity": "u"}"#,
        )
        .await
        .expect(status);
    }
    weir.call_with("PUT", "policy", &[("if-match", &long)], "{}")
        .await
        .expect_problem(412, "revision-mismatch");
}

#[tokio::test(start_paused = true)]
async fn a_patch_may_not_repeat_a_key() {
    let weir = Weir::with_policy(QUOTA).await;
    let patch = r#"{"limits": {"r": {"rate": "1/s"}, "r": null}}"#;
    weir.call("PATCH", "entity?id=u", patch)
        .await
        .expect_problem(400, "invalid-policy")
        .naming("duplicate");
    weir.get("entity?id=u")
        .await
        .expect_problem(404, "not-found");
}

#[tokio::test(start_paused = true)]
async fn blocks_and_their_reasons_are_bounded() {
    let weir = Weir::with_policy(QUOTA).await;
    for route in ["block", "unblock"] {
        weir.post(route, json!({"reason": "x".repeat(1001)}))
            .await
            .expect(400)
            .naming("1000 bytes");
        weir.post(route, json!({"reason": "x".repeat(1000)}))
            .await
            .expect(200);
    }
    for resource in 0..100 {
        weir.post("block", json!({"resource": resource.to_string()}))
            .await
            .expect(200);
    }
    weir.post("block", json!({"resource": "more"}))
        .await
        .expect(400)
        .naming("100 resources");
    weir.post("block", json!({"resource": "0", "reason": "a replacement"}))
        .await
        .expect(200);
}

#[tokio::test(start_paused = true)]
async fn a_mistyped_action_is_refused_rather_than_matching_nothing() {
    let weir = Weir::with_policy(QUOTA).await;
    weir.get("audit?action=typo")
        .await
        .expect_problem(400, "invalid-request")
        .naming("apply-policy");
    assert_eq!(items(&weir, "audit?action=apply-policy").await.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn odd_ids_keep_their_own_record_balance_usage_and_trail() {
    let weir = Weir::with_policy(QUOTA).await;
    for (amount, id) in (1..).zip(IDS) {
        weir.call(
            "PATCH",
            &format!("entity?id={}", encoded(id)),
            &json!({"name": id}).to_string(),
        )
        .await
        .expect(200);
        weir.post(
            "acquire",
            json!({"entity": id, "resource": id, "consume": {"requests": amount}}),
        )
        .await
        .expect(201);
    }
    weir.stream().await;
    for (amount, id) in (1..).zip(IDS) {
        let query = encoded(id);
        assert_eq!(weir.remaining(id, id, "r").await, 100 - amount);
        assert_eq!(weir.get(&format!("entity?id={query}")).await["name"], id);
        assert_eq!(
            items(&weir, &format!("audit?entity={query}")).await.len(),
            1,
            "{id}"
        );
        for filter in ["entity", "resource"] {
            let rows = items(&weir, &format!("usage?{filter}={query}")).await;
            let seen = Vec::from_iter(
                rows.iter()
                    .map(|row| json!([row["entity"], row["resource"], row["consumed"]])),
            );
            assert_eq!(seen, [json!([id, id, {"requests": amount}])]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn no_separator_joins_two_buckets() {
    let weir = Weir::with_policy(QUOTA).await;
    for mark in ["#", "|", "/", ":", " ", "\\", "%"] {
        weir.post(
            "acquire",
            json!({"entity": format!("a{mark}b"), "resource": "c"}),
        )
        .await
        .expect(201);
        assert_eq!(weir.remaining("a", &format!("b{mark}c"), "r").await, 100);
    }
}

#[tokio::test(start_paused = true)]
async fn an_id_with_a_terminal_escape_is_refused_and_not_echoed() {
    let weir = Weir::with_policy(QUOTA).await;
    for id in ["\u{1b}[2J", "\u{9b}2J", "a\nb", "a\0", "a\u{7f}"] {
        let by_body = weir.post("acquire", json!({"entity": id})).await;
        for reply in [
            by_body,
            weir.get(&format!("bucket?entity={}", encoded(id))).await,
        ] {
            assert!(
                !reply.expect(400)["detail"]
                    .as_str()
                    .unwrap()
                    .contains(char::is_control)
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_unknown_field_is_quoted_short_and_escaped() {
    let weir = Weir::with_policy(QUOTA).await;
    let name = "\u{1b}[2J".repeat(2000);
    for reply in [
        weir.post("acquire", json!({"entity": "a", &name: 1})).await,
        weir.get(&format!("usage?{}=1", encoded(&name))).await,
        weir.get(&format!("usage?window={}", encoded(&name))).await,
    ] {
        let reply = reply.expect(400).naming("[2J").naming("expected one of");
        let detail = reply["detail"].as_str().unwrap();
        assert!(
            detail.len() < 1500 && !detail.contains(char::is_control),
            "{detail:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_cursor_or_a_path_shows_nothing_of_another_namespace() {
    let weir = Weir::with_policy(&format!(
        "{QUOTA}\nentities: {{ a: {{}}, b: {{parent: a}}, c: {{parent: a}} }}"
    ))
    .await;
    for entity in ["a", "b", "c"] {
        weir.post("record", json!({"entity": entity}))
            .await
            .expect(200);
        weir.post("block", json!({"entity": entity}))
            .await
            .expect(200);
    }
    weir.stream().await;
    weir.wait(POLICY_DELAY_MS);
    for list in [
        "entities?",
        "entities?parent=a&",
        "blocks?",
        "audit?",
        "usage?",
    ] {
        let next = weir.get(&format!("{list}limit=1")).await["next"]
            .as_str()
            .unwrap()
            .to_owned();
        assert!(
            !items(&weir, &format!("{list}cursor={next}"))
                .await
                .is_empty(),
            "{list}"
        );
        for other in ["defaul", "default-2"] {
            let reply = weir.get(&format!("/v1/{other}/{list}cursor={next}")).await;
            assert!(
                reply.status == 400 || reply["items"] == json!([]),
                "{list}: {}",
                reply.json
            );
        }
    }
    for namespace in [
        "other/../default",
        "other%2F..%2Fdefault",
        "default%23",
        "DEFAULT",
        "%64efault",
        "",
    ] {
        let reply = weir.get(&format!("/v1/{namespace}/entities")).await;
        assert!(
            matches!(reply.status, 400 | 404),
            "{namespace}: {}",
            reply.json
        );
    }
}
