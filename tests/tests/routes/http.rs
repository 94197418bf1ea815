//! The routes' statuses, bodies and headers.

use http::Request;
use serde_json::{Value, json};
use weir_api::Route;
use weir_http::Caller;
use weir_tests::{Fault, Reply, StoreCall, Weir};

const CHAT: &str = "
limits:
  rpm: { rate: 60/min }
  tpm: { rate: 1000/min, unit: tokens }
";

async fn spend(weir: &Weir, consume: Value) -> Reply {
    weir.post("acquire", json!({"entity": "ada", "consume": consume}))
        .await
}

fn tightest(reply: &Reply) -> [&str; 3] {
    ["limit", "remaining", "reset"]
        .map(|name| reply.header(&format!("x-ratelimit-{name}")).unwrap())
}

async fn end_user(weir: &Weir, subject: Option<&str>, address: &str, body: &str) -> Reply {
    let caller = Caller {
        principal: None,
        subject: subject.map(Into::into),
        source_ip: address.parse().ok(),
    };
    weir.send(
        Request::post("/v1/default/me/acquire")
            .body(body.into())
            .unwrap(),
        caller,
    )
    .await
}

#[tokio::test(start_paused = true)]
async fn an_admission_reports_every_limit_and_heads_with_the_tightest() {
    let weir = Weir::with_policy(CHAT).await;
    let reply = spend(&weir, json!({"tokens": 400})).await.expect(201);
    assert_eq!(reply.header("content-type"), Some("application/json"));
    assert_eq!(reply["allowed"], true);
    assert_eq!(reply["checked_at"], "2027-03-01T10:00:00.000Z");
    assert_eq!(reply["policy_revision"], 1);
    assert_eq!(
        reply["limits"][1],
        json!({"entity": "ada", "resource": "default", "name": "tpm", "source": "top", "unit": "tokens",
               "capacity": 1000, "requested": 400, "remaining": 600, "exceeded": false, "retry_after_ms": 0})
    );
    assert_eq!(tightest(&reply), ["1000", "600", "24"]);
    assert_eq!(
        reply.header("ratelimit-policy"),
        Some(r#""tpm";q=1000;w=60, "rpm";q=60;w=60"#)
    );
    assert_eq!(
        reply.header("ratelimit"),
        Some(r#""tpm";r=600;t=24;a=600;w=24, "rpm";r=59;t=1;a=59;w=1"#)
    );
    assert_eq!(reply.header("retry-after"), None);
}

#[tokio::test(start_paused = true)]
async fn a_refusal_names_the_limit_and_rounds_its_wait_up() {
    let weir = Weir::with_policy("limits: { rpm: { rate: 60/min } }").await;
    spend(&weir, json!({"requests": 60})).await.expect(201);
    weir.wait(999);
    let reply = spend(&weir, json!({}))
        .await
        .expect_problem(429, "quota-exceeded")
        .naming("rpm");
    assert_eq!(
        reply["type"],
        "https://iana.org/assignments/http-problem-types#quota-exceeded"
    );
    assert_eq!(reply["violated-policies"], json!(["rpm"]));
    assert_eq!(
        (&reply["allowed"], &reply["retry_after_ms"]),
        (&json!(false), &json!(1))
    );
    assert_eq!(reply.header("retry-after"), Some("1"));
    assert_eq!(reply.header("ratelimit"), Some(r#""rpm";r=0;t=1;a=0;w=1"#));
    assert_eq!(tightest(&reply), ["60", "0", "1"]);
}

#[tokio::test(start_paused = true)]
async fn check_answers_200_either_way_and_writes_nothing() {
    let weir = Weir::with_policy(CHAT).await;
    spend(&weir, json!({"tokens": 900})).await.expect(201);
    weir.wire.take_calls();
    for (tokens, allowed, wait) in [(100, true, 0), (200, false, 6000)] {
        let reply = weir
            .post(
                "check",
                json!({"entity": "ada", "consume": {"tokens": tokens}}),
            )
            .await
            .expect(200);
        assert_eq!(
            (&reply["allowed"], &reply["retry_after_ms"]),
            (&json!(allowed), &json!(wait))
        );
        assert_eq!(reply["limits"][1]["remaining"], 100);
    }
    let calls = weir.wire.take_calls();
    assert!(
        !calls.is_empty() && !calls.iter().any(StoreCall::is_write),
        "{calls:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn acquire_and_check_agree_on_what_can_never_pass() {
    let weir = Weir::with_policy(CHAT).await;
    for route in ["acquire", "check"] {
        let never = weir
            .post(route, json!({"entity": "ada", "consume": {"tokens": 1001}}))
            .await;
        assert_eq!(
            never
                .expect_problem(422, "exceeds-capacity")
                .naming("tpm")
                .header("retry-after"),
            None
        );
        let mistyped = weir
            .post(route, json!({"entity": "ada", "consume": {"tokns": 1}}))
            .await;
        mistyped.expect_problem(400, "unknown-unit").naming("tokns");
        weir.post(&format!("/v1/other/{route}"), json!({"entity": "ada"}))
            .await
            .expect_problem(404, "no-policy");
    }
}

#[tokio::test(start_paused = true)]
async fn a_bad_body_is_named_and_never_reaches_the_table() {
    let weir = Weir::with_policy(CHAT).await;
    let bodies = [
        ("", "empty"),
        (r#"{"entity": "#, "not JSON"),
        (r#"{"entity": "a"} x"#, "not JSON"),
        (r#"["a"]"#, "expected a JSON object"),
        ("{}", "missing field `entity`"),
        (
            r#"{"entity": 7}"#,
            "entity: invalid type: integer `7`, expected a string",
        ),
        (r#"{"entity": ""}"#, "entity: "),
        (r#"{"entity": "a\nb"}"#, "entity: "),
        (r#"{"entity": "\ud800"}"#, "entity: "),
        (r#"{"entity": "a", "resource": null}"#, "resource: "),
        (
            r#"{"entity": "a", "entit\u0079": "b"}"#,
            r#""entity" is given twice"#,
        ),
        (r#"{"entity": "a", "cost": 1}"#, "unknown field `cost`"),
        (
            r#"{"entity": "a", "consume": []}"#,
            "consume: invalid type: sequence",
        ),
        (
            r#"{"entity": "a", "consume": {"tokens": 1, "tokens": 2}}"#,
            r#"consume: "tokens" is given twice"#,
        ),
        (
            r#"{"entity": "a", "consume": {"9 lives": 1}}"#,
            r#"consume.9 lives: "9 lives" is not a name"#,
        ),
        (
            r#"{"entity": "a", "consume": {"a":1,"b":1,"c":1,"d":1,"e":1,"f":1,"g":1,"h":1,"i":1}}"#,
            "9 units",
        ),
        (r#"{"entity": "a", "also": [["b"]]}"#, "also[0]: "),
        (
            r#"{"entity": "a", "also": [{"entity": null}]}"#,
            "also[0].entity: ",
        ),
        (
            r#"{"entity": "a", "also": [{"consume": {"a": -1}}]}"#,
            "also[0].consume.a: ",
        ),
        (
            r#"{"entity": "a", "also": [{"consume": {"a": 1, "a": 1}}]}"#,
            "also[0].consume: ",
        ),
        (r#"{"entity": "a", "lease_ttl_s": 1.0}"#, "lease_ttl_s: "),
        (r#"{"entity": "a", "lease_ttl_s": 1e3}"#, "lease_ttl_s: "),
    ];
    for (body, cause) in bodies {
        weir.call("POST", "acquire", body)
            .await
            .expect_problem(400, "invalid-request")
            .naming(cause);
    }
    let nested = "[".repeat(20_000) + &"]".repeat(20_000);
    for amount in [
        "-1",
        "-0",
        "1e400",
        "\"3\"",
        "null",
        "true",
        "1000000000000001",
        "18446744073709551616",
        &nested,
    ] {
        let body = format!(r#"{{"entity": "a", "consume": {{"tokens": {amount} }}}}"#);
        weir.call("POST", "acquire", &body)
            .await
            .expect_problem(400, "invalid-request")
            .naming("consume.tokens");
    }
    assert_eq!(weir.wire.take_calls().len(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_request_may_name_eight_units_and_the_largest_amount() {
    let weir = Weir::with_policy(
        "{units: [b,c,d,e,f,g,h], limits: {big: {unit: a, rate: 1000000000000000/s}}}",
    )
    .await;
    let consume =
        json!({"a": 10u64.pow(15), "b": 1, "c": 1, "d": 1, "e": 1, "f": 1, "g": 1, "h": 1});
    let reply = spend(&weir, consume).await.expect(201);
    assert_eq!(
        reply.header("ratelimit-policy"),
        Some(r#""big";q=999999999999999;w=1"#)
    );
}

#[tokio::test(start_paused = true)]
async fn a_body_may_fill_its_size_limit_but_not_pass_it() {
    let weir = Weir::new().await;
    for (method, route, body, most, status) in [
        ("POST", "acquire", r#"{"entity": "a"}"#, 65_536, 201),
        ("PUT", "policy", CHAT, 4_194_304, 200),
    ] {
        let full = body.to_owned() + &" ".repeat(most - body.len());
        weir.call(method, route, &full).await.expect(status);
        weir.call(method, route, &(full + " "))
            .await
            .expect_problem(413, "too-large");
    }
}

#[tokio::test(start_paused = true)]
async fn a_wrong_path_method_namespace_or_query_is_named() {
    let weir = Weir::new().await;
    assert_eq!(weir.get("/healthz").await.expect(200)["status"], "ok");
    for path in [
        "/",
        "/v1/acquire",
        "/v1//acquire",
        "/v1/a/b/acquire",
        "/v1/default/acquire/",
    ] {
        weir.call("POST", path, "")
            .await
            .expect_problem(404, "not-found");
    }
    let reply = weir
        .call("DELETE", "policy", "")
        .await
        .expect_problem(405, "method-not-allowed");
    assert_eq!(reply.header("allow"), Some("PUT, GET"));
    weir.get("/v1/Shop/usage")
        .await
        .expect_problem(400, "invalid-request")
        .naming("Shop");
    for route in Route::ALL
        .iter()
        .filter(|route| route.path().starts_with("/v1"))
    {
        let path = route.path().replace("{namespace}", "default") + "?colour=red";
        weir.call(route.method(), &path, "{}")
            .await
            .expect_problem(400, "invalid-request")
            .naming("colour");
    }
    for query in [
        "window=week",
        "from=monday",
        "limit=-1",
        "limit=0",
        "entity=%FF",
        "entity=a&entity=b",
        "cursor=x",
    ] {
        let parameter = query.split('=').next().unwrap();
        weir.get(&format!("usage?{query}"))
            .await
            .expect_problem(400, "invalid-request")
            .naming(parameter);
    }
}

#[tokio::test(start_paused = true)]
async fn an_end_user_is_their_subject_or_else_their_network() {
    let weir = Weir::new().await;
    for (subject, address, entity) in [
        (Some("u-1"), "192.0.2.1", "account:u-1"),
        (None, "192.0.2.1", "ip:192.0.2.1"),
        (None, "::ffff:192.0.2.9", "ip:192.0.2.9"),
        (None, "2001:db8::1:2:3:4", "ip:2001:db8::/64"),
    ] {
        assert_eq!(
            end_user(&weir, subject, address, "").await.expect(201)["limits"][0]["entity"],
            entity
        );
    }
    let forwarded = weir
        .call_with(
            "POST",
            "me/acquire",
            &[("x-forwarded-for", "203.0.113.9")],
            "",
        )
        .await;
    assert_eq!(forwarded["limits"][0]["entity"], "ip:127.0.0.1");
    end_user(&weir, None, "", "")
        .await
        .expect_problem(400, "invalid-request");
}

#[tokio::test(start_paused = true)]
async fn the_policy_says_how_much_of_an_ipv6_address_is_one_visitor() {
    let weir = Weir::new().await;
    let policy =
        |bits| format!("{{ipv6_prefix: {bits}, public: true, limits: {{r: {{rate: 1/day}}}}}}");
    for (bits, entity, same, other) in [
        (32, "ip:2001:db8::/32", "2001:db8:ffff::", "2001:db9::"),
        (
            56,
            "ip:2001:db8:1:200::/56",
            "2001:db8:1:2ff::",
            "2001:db8:1:300::",
        ),
        (
            128,
            "ip:2001:db8:1:203::4/128",
            "2001:DB8:1:203:0::4",
            "2001:db8:1:203::5",
        ),
    ] {
        weir.policy(&policy(bits)).await;
        let first = end_user(&weir, None, "2001:db8:1:203::4", "").await;
        assert_eq!(first.expect(201)["limits"][0]["entity"], entity);
        end_user(&weir, None, same, "").await.expect(429);
        end_user(&weir, None, other, "").await.expect(201);
    }
    for bits in [31, 129] {
        let refused = weir.call("PUT", "policy", &policy(bits)).await;
        assert_eq!(refused.expect(400)["mistakes"][0]["path"], "ipv6_prefix");
    }
}

#[tokio::test(start_paused = true)]
async fn an_end_user_chooses_only_a_public_resource() {
    let weir =
        Weir::with_policy("{limits: {rpm: {rate: 5/min}}, resources: {search: {public: true}}}")
            .await;
    let ask = async |body| end_user(&weir, None, "192.0.2.1", body).await;
    assert_eq!(
        tightest(&ask(r#"{"resource": "search"}"#).await.expect(201)),
        ["5", "4", "12"]
    );
    ask(r#"{"resource": "billing"}"#)
        .await
        .expect_problem(404, "no-policy");
    ask(r#"{"resource": "search", "entity": "ada"}"#)
        .await
        .expect_problem(400, "invalid-request")
        .naming("entity");
    ask(r#"{"resource": "search", "consume": {}}"#)
        .await
        .expect_problem(400, "invalid-request")
        .naming("consume");
}

#[tokio::test(start_paused = true)]
async fn only_an_outage_under_allow_is_admitted() {
    for (choice, fault, status) in [
        ("block", Fault::Down, 503),
        ("block", Fault::Silent, 503),
        ("allow", Fault::Down, 201),
        ("allow", Fault::Throttled, 503),
        ("allow", Fault::Conflict, 503),
        ("allow", Fault::Denied, 500),
    ] {
        let weir = Weir::with_policy(&format!("on_unavailable: {choice}{CHAT}")).await;
        for _ in &weir.instances {
            assert_eq!(
                spend(&weir, json!({})).await.expect(201)["degraded"],
                Value::Null
            );
        }
        weir.wire.fail(fault);
        let reply = spend(&weir, json!({})).await;
        assert_eq!(reply.status, status, "{choice}, {fault:?}: {}", reply.json);
        assert_eq!(reply["degraded"] == true, status == 201);
        assert_eq!(reply["code"] == "unavailable", status == 503);
        assert_eq!(reply.header("retry-after"), (status == 503).then_some("1"));
    }
}

#[tokio::test(start_paused = true)]
async fn the_stores_errors_reach_operators_but_not_end_users() {
    let weir = Weir::new().await;
    weir.wire.fail(Fault::Denied);
    spend(&weir, json!({}))
        .await
        .expect_problem(500, "internal")
        .naming("AccessDenied");
    weir.get("usage")
        .await
        .expect_problem(500, "internal")
        .naming("AccessDenied");
    let reply = weir
        .call("POST", "me/acquire", "")
        .await
        .expect_problem(500, "internal");
    assert!(
        !reply.json.to_string().contains("AccessDenied"),
        "{}",
        reply.json
    );
}

#[tokio::test(start_paused = true)]
async fn usage_is_filtered_by_an_encoded_id_and_paged() {
    let weir = Weir::with_policy(CHAT).await;
    for (entity, tokens) in [("a+b &é", 5), ("other", 6), ("a+b &é", 7)] {
        weir.post(
            "acquire",
            json!({"entity": entity, "consume": {"tokens": tokens}}),
        )
        .await
        .expect(201);
        weir.wait(3_600_000);
    }
    weir.stream().await;
    weir.redeliver(1).await;
    let route = "usage?entity=a%2Bb+%26%C3%A9&limit=1";
    let first = weir.get(route).await.expect(200);
    let amounts = json!({"requests": 1, "tokens": 5});
    assert_eq!(
        first["items"],
        json!([{"entity": "a+b &é", "resource": "default", "start": "2027-03-01T10:00:00Z",
                "end": "2027-03-01T11:00:00Z", "consumed": amounts, "direct": amounts}])
    );
    let second = weir
        .get(&format!(
            "{route}&cursor={}",
            first["next"].as_str().unwrap()
        ))
        .await
        .expect(200);
    assert_eq!(second["items"][0]["consumed"]["tokens"], 7);
    let day = weir
        .get("usage?resource=default&window=day&from=2027-03-01T00:00:00Z&to=2027-03-02T00:00:00Z")
        .await;
    assert_eq!(day.expect(200)["items"].as_array().unwrap().len(), 2);
}
