//! The administering routes at their size limits, through the code that the Lambda function runs.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use weir_http::GatewayEvent;
use weir_tests::{POLICY_DELAY_MS, Weir};

const LAMBDA_BYTES: usize = 6_000_000;
const MIB: usize = 1 << 20;

/// The body of a reply that has this status, is within 4 MiB and fits Lambda.
async fn invoke(weir: &Weir, method: &str, route: &str, body: &str, status: u16) -> Value {
    let (path, query) = route.split_once('?').unwrap_or((route, ""));
    let event = json!({
        "routeKey": format!("{method} /v1/{{namespace}}/{path}"),
        "pathParameters": {"namespace": "default"},
        "rawQueryString": query,
        "body": BASE64_STANDARD.encode(body),
        "isBase64Encoded": true,
    })
    .to_string();
    assert!(event.len() <= LAMBDA_BYTES);
    let reply = json!(
        serde_json::from_str::<GatewayEvent>(&event)
            .unwrap()
            .answer(|call| weir.handle(call))
            .await
    );
    weir.wire.take_calls();
    assert!(reply.to_string().len() <= LAMBDA_BYTES, "{route}");
    let body = reply["body"].as_str().unwrap();
    let body = if reply["isBase64Encoded"] == true {
        BASE64_STANDARD.decode(body).unwrap()
    } else {
        body.into()
    };
    assert_eq!(
        reply["statusCode"],
        status,
        "{:.500}",
        String::from_utf8_lossy(&body)
    );
    assert!(body.len() <= 4 * MIB, "{route}");
    serde_json::from_slice(&body).unwrap()
}

/// Every item of a list, and how many pages that took.
async fn listed(weir: &Weir, route: &str) -> (Vec<Value>, usize) {
    let mut items = vec![];
    let mut cursor = String::new();
    for pages in 1.. {
        let page = invoke(weir, "GET", &format!("{route}limit=1000{cursor}"), "", 200).await;
        items.extend(page["items"].as_array().unwrap().iter().cloned());
        let Some(next) = page["next"].as_str() else {
            return (items, pages);
        };
        cursor = format!("&cursor={next}");
    }
    unreachable!()
}

/// The longest id, in characters that JSON escapes.
fn long_id(number: usize) -> String {
    format!("{number:\\<256}")
}

/// Text that takes this much as JSON, and twice that once escaped again.
fn slashes(bytes: usize) -> String {
    "\\".repeat(bytes / 2)
}

#[tokio::test(start_paused = true)]
async fn a_hundred_of_the_longest_blocks_fit_beside_the_largest_record_and_on_the_head() {
    let reason = "\u{1}".repeat(1000);
    for entity in [Some("\"".repeat(256)), None] {
        let id = entity.clone().unwrap_or("u".into());
        let policy = json!({"limits": {"r": {"rate": "1/s"}}, "entities": {&id: {"name": "x".repeat(32 * 1024 - 11)}}});
        let weir = Weir::with_policy(&policy.to_string()).await;
        for number in 0..=100 {
            let mut block = json!({"resource": long_id(number), "reason": reason, "until": "2030-01-01T00:00:00Z"});
            block
                .as_object_mut()
                .unwrap()
                .extend(entity.clone().map(|id| ("entity".into(), id.into())));
            invoke(
                &weir,
                "POST",
                "block",
                &block.to_string(),
                if number < 100 { 200 } else { 400 },
            )
            .await;
        }
        weir.wait(POLICY_DELAY_MS);
        weir.post("acquire", json!({"entity": id, "resource": long_id(99)}))
            .await
            .expect_problem(403, "disabled");
        for route in ["blocks?", "audit?action=block&"] {
            let (items, _) = listed(&weir, route).await;
            assert_eq!(
                items
                    .iter()
                    .filter(|block| block["reason"] == reason)
                    .count(),
                100
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_largest_document_is_applied_given_back_and_listed() {
    let weir = Weir::new().await;
    let record = |n| {
        (
            format!("e{n:03}"),
            json!({"parent": "org", "name": slashes(32_700)}),
        )
    };
    let entities: Value = (0..128)
        .map(record)
        .chain([("org".into(), json!({}))])
        .collect();
    let document = json!({ "entities": entities });
    assert!(document.to_string().len() > 4 * MIB - 5000);
    invoke(&weir, "PUT", "policy", &document.to_string(), 200).await;
    assert!(invoke(&weir, "GET", "policy", "", 200).await == document);
    for (route, count) in [("entities?", 129), ("entities?parent=org&", 128)] {
        let (items, pages) = listed(&weir, route).await;
        assert_eq!((items.len(), pages), (count, 2));
        assert!(items.is_sorted_by(|a, b| a["id"].as_str() < b["id"].as_str()));
    }

    // Each change has both names, so about half of them fit.
    let renamed = document.to_string().replace(r#""name":""#, r#""name":"x"#);
    let plan = invoke(&weir, "PUT", "policy?dry_run=true", &renamed, 200).await;
    assert_eq!(plan["change_count"], 128);
    assert_eq!(plan["changes"].as_array().unwrap().len(), 64);
    assert_eq!(plan["changes"][63]["path"], "entities.e063.name");
}

#[tokio::test(start_paused = true)]
async fn an_edit_with_more_changes_than_fit_is_made_and_audited() {
    let weir = Weir::new().await;
    let record = |prefix: &str| {
        let limits: Value = (0..2400)
            .map(|n| (format!("{prefix}{n}"), Value::Null))
            .collect();
        json!({"resources": {long_id(0): {"limits": limits}}})
    };
    invoke(&weir, "PUT", "entity?id=u", &record("a").to_string(), 200).await;
    let reply = invoke(&weir, "PUT", "entity?id=u", &record("b").to_string(), 200).await;
    assert_eq!(reply["change_count"], 4800);
    assert!((3000..4800).contains(&reply["changes"].as_array().unwrap().len()));
    assert_eq!(
        invoke(&weir, "GET", "entity?id=u", "", 200).await,
        record("b")
    );
    let (entries, _) = listed(&weir, "audit?entity=u&").await;
    assert_eq!(
        Vec::from_iter(entries.iter().map(|entry| &entry["change_count"])),
        [4800, 2400]
    );
}

#[tokio::test(start_paused = true)]
async fn a_hundred_mistakes_at_the_longest_paths_fit_a_reply() {
    let weir = Weir::new().await;
    let repeated = Vec::from_iter((0..200).map(|n| format!(r#""k{}":1"#, n / 2))).join(",");
    let patch = (0..30).fold(format!("{{{repeated}}}"), |inner, n| {
        format!("{{{}:{inner}}}", json!(long_id(n)))
    });
    let refusal = invoke(&weir, "PATCH", "entity?id=u", &patch, 400).await;
    assert_eq!(refusal["mistakes"].as_array().unwrap().len(), 100);
}

#[tokio::test(start_paused = true)]
async fn a_page_of_usage_ends_before_it_outgrows_a_reply() {
    let units = Vec::from_iter((0..64).map(|n| format!("u{n:x<63}")));
    let weir =
        Weir::with_policy(&json!({"units": units, "limits": {"r": {"rate": "99/s"}}}).to_string())
            .await;
    for _ in 0..3 {
        for entity in 0..70 {
            for units in units.chunks(8) {
                let consume: Value = units
                    .iter()
                    .map(|unit| (unit.clone(), json!(10_u64.pow(15))))
                    .collect();
                weir.post(
                    "record",
                    json!({"entity": long_id(entity), "consume": consume}),
                )
                .await
                .expect(200);
            }
        }
        weir.wait(3_600_000);
    }
    weir.stream().await;
    let (rows, pages) = listed(&weir, "usage?").await;
    assert_eq!((rows.len(), pages), (210, 2));
}
