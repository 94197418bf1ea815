//! Common slips are understood, or told what to write instead.

use http::Request;
use serde_json::json;
use weir_http::Caller;
use weir_tests::{Reply, Weir};

#[tokio::test(start_paused = true)]
async fn a_month_or_a_year_as_a_period_is_told_to_be_a_quota() {
    let weir = Weir::new().await;
    for (limit, reset) in [
        (json!({"rate": "1000/month"}), "@monthly"),
        (json!({"rate": "1000 / 1 Mo"}), "@monthly"),
        (json!({"rate": "1000/year"}), "@yearly"),
        (
            json!({"capacity": 1000, "reset_after": "1month"}),
            "@monthly",
        ),
    ] {
        let reply = weir
            .call(
                "PUT",
                "policy",
                &json!({"limits": {"l": limit}}).to_string(),
            )
            .await
            .expect(400);
        let advice = format!("{{ capacity: 1000, reset: \"{reset}\" }}");
        assert!(
            reply["detail"].as_str().unwrap().contains(&advice),
            "{}",
            reply.json
        );
        weir.policy(&format!("limits: {{ l: {advice} }}")).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_plus_that_became_a_space_is_told_its_escape() {
    let weir = Weir::new().await;
    for (query, is_told) in [
        ("from=2027-03-01T10:00:00+01:00", true),
        ("to=2027-03-01+12:00:00+01:00", true),
        ("from=2027-03-01+10:00", false),
        ("from=last+week", false),
    ] {
        let reply = weir
            .get(&format!("usage?{query}"))
            .await
            .expect_problem(400, "invalid-request");
        assert_eq!(
            reply["detail"].as_str().unwrap().contains("write + as %2B"),
            is_told,
            "{}",
            reply.json
        );
    }
    weir.get("usage?from=2027-03-01T10:00:00%2B01:00")
        .await
        .expect(200);
}

async fn send(weir: &Weir, method: &str, route: &str, body: Vec<u8>) -> Reply {
    let request = Request::builder()
        .method(method)
        .uri(format!("/v1/default/{route}"))
        .body(body)
        .unwrap();
    weir.send(
        request,
        Caller {
            subject: Some("ada".into()),
            ..Caller::default()
        },
    )
    .await
}

#[tokio::test(start_paused = true)]
async fn a_byte_order_mark_is_read_or_named_on_every_route() {
    let policy = json!({"public": true, "limits": {"q": {"capacity": 99, "reset": "@daily"}}});
    let weir = Weir::with_policy(&policy.to_string()).await;
    let ada = json!({"entity": "ada"});
    let lease =
        async || json!({"lease": weir.post("acquire", ada.clone()).await.expect(201)["lease"]});
    let mut settlement = lease().await;
    settlement["consumed"] = json!({"requests": 2});
    for (method, route, body, status) in [
        ("POST", "acquire", &ada, 201),
        ("POST", "check", &ada, 200),
        ("POST", "record", &ada, 200),
        ("POST", "settle", &settlement, 200),
        ("POST", "release", &lease().await, 200),
        ("POST", "me/acquire", &json!({}), 201),
        (
            "POST",
            "top-up",
            &json!({"entity": "ada", "resource": "default", "limit": "q", "amount": 1}),
            200,
        ),
        (
            "POST",
            "reset",
            &json!({"entity": "ada", "resource": "default"}),
            200,
        ),
        ("POST", "block", &ada, 200),
        ("POST", "unblock", &ada, 200),
        ("PUT", "policy", &policy, 200),
        ("PUT", "entity?id=bob", &json!({"shards": 2}), 200),
        ("PATCH", "entity?id=bob", &json!({"shards": 4}), 200),
    ] {
        let text = format!("\u{feff}{body}");
        let reply = send(&weir, method, route, text.clone().into()).await;
        assert_eq!(reply.status, status, "{route}: {}", reply.json);

        for bytes_of in [u16::to_le_bytes, u16::to_be_bytes] {
            let reply = send(
                &weir,
                method,
                route,
                text.encode_utf16().flat_map(bytes_of).collect(),
            )
            .await;
            if method == "PUT" {
                reply.expect(200);
            } else {
                let reply = reply.expect_problem(400, "invalid-request");
                assert!(
                    reply["detail"]
                        .as_str()
                        .unwrap()
                        .contains("byte-order mark"),
                    "{route}: {}",
                    reply.json
                );
            }
        }
    }
}
