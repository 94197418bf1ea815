//! What the routes say of concurrency limits, rolling limits, lockouts and shadow limits, and `/renew`.

use serde_json::{Value, json};
use weir_api::Route;
use weir_rules::Time;
use weir_tests::{Reply, Weir};

const STREAMS: &str = "limits: { streams: { concurrent: 1, timeout: 80s } }";

async fn acquire(weir: &Weir) -> Reply {
    weir.post("acquire", json!({"entity": "ada"})).await
}

/// Sends the lease that `holder` has.
async fn with_lease(weir: &Weir, route: &str, holder: &Reply) -> Reply {
    weir.post(route, json!({"lease": holder["lease"]})).await
}

fn millis_until(weir: &Weir, time: &Value) -> i64 {
    time.as_str().unwrap().parse::<Time>().unwrap() - weir.now()
}

#[tokio::test(start_paused = true)]
async fn a_concurrency_limit_has_no_window_and_a_wait_of_a_second() {
    let weir = Weir::with_policy(STREAMS).await;
    let admitted = acquire(&weir).await.expect(201);
    let refused = acquire(&weir).await.expect_problem(429, "quota-exceeded");
    for reply in [&admitted, &refused] {
        assert_eq!(
            reply.header("ratelimit-policy"),
            Some(r#""streams";q=1;qu="concurrent-requests""#)
        );
        assert_eq!(
            reply.header("ratelimit"),
            Some(r#""streams";r=0;t=1;a=0;w=1"#)
        );
        assert_eq!(reply.header("x-ratelimit-reset"), Some("1"));
    }
    assert_eq!(refused.header("retry-after"), Some("1"));
    let bucket = weir.get("bucket?entity=ada").await.expect(200);
    assert_eq!(
        bucket["returns"],
        json!({"streams": [{"amount": 1, "until": admitted["holds_end_at"]}]})
    );
}

#[tokio::test(start_paused = true)]
async fn a_renewal_starts_the_hold_and_the_lease_afresh_and_any_token_settles_once() {
    let weir = Weir::with_policy(STREAMS).await;
    let first = weir
        .post("acquire", json!({"entity": "ada", "lease_ttl_s": 100}))
        .await
        .expect(201);
    let mut newest = first.clone();
    for _ in 0..3 {
        weir.wait(70_000);
        newest = with_lease(&weir, "renew", &first).await.expect(200);
        assert_eq!(millis_until(&weir, &newest["lease_expires_at"]), 100_000);
        assert!((80_000..=90_000).contains(&millis_until(&weir, &newest["holds_end_at"])));
        acquire(&weir).await.expect(429);
    }
    assert_eq!(
        with_lease(&weir, "settle", &first).await.expect(200)["replayed"],
        false
    );
    assert_eq!(
        with_lease(&weir, "settle", &newest).await.expect(200)["replayed"],
        true
    );
    with_lease(&weir, "renew", &newest)
        .await
        .expect_problem(409, "already-settled");
    assert_eq!(weir.remaining("ada", "default", "streams").await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_hold_that_has_ended_is_not_renewed_but_its_lease_still_settles() {
    let weir = Weir::with_policy(STREAMS).await;
    let admitted = acquire(&weir).await.expect(201);
    weir.wait(millis_until(&weir, &admitted["holds_end_at"]));
    with_lease(&weir, "renew", &admitted)
        .await
        .expect_problem(410, "lease-expired")
        .naming("\"streams\"");
    with_lease(&weir, "settle", &admitted).await.expect(200);
    assert_eq!(weir.remaining("ada", "default", "streams").await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_lease_without_holds_is_renewed_until_it_expires() {
    let weir = Weir::with_policy("limits: { rpm: { rate: 60/min } }").await;
    let admitted = acquire(&weir).await.expect(201);
    weir.wait(Time::HOUR - 1);
    let renewed = with_lease(&weir, "renew", &admitted).await.expect(200);
    assert_eq!(
        millis_until(&weir, &renewed["lease_expires_at"]),
        Time::HOUR
    );
    assert_eq!(admitted.json.get("holds_end_at"), None);
    assert_eq!(renewed.json.get("holds_end_at"), None);
    weir.wait(Time::HOUR + 1);
    with_lease(&weir, "renew", &renewed)
        .await
        .expect_problem(410, "lease-expired");
}

#[tokio::test(start_paused = true)]
async fn a_bad_renewal_is_named_and_writes_nothing() {
    let weir = Weir::with_policy(STREAMS).await;
    let admitted = acquire(&weir).await.expect(201);
    weir.wire.take_calls();
    for (body, cause) in [
        (json!({}), "lease"),
        (json!({"lease": 7}), "lease: "),
        (
            json!({"lease": admitted["lease"], "timeout": "1h"}),
            "timeout",
        ),
    ] {
        weir.post("renew", body)
            .await
            .expect_problem(400, "invalid-request")
            .naming(cause);
    }
    weir.post("renew", json!({"lease": "made-up"}))
        .await
        .expect_problem(400, "invalid-lease");
    with_lease(&weir, "/v1/other/renew", &admitted)
        .await
        .expect_problem(400, "invalid-lease");
    assert!(weir.wire.take_calls().iter().all(|call| !call.is_write()));
}

#[tokio::test(start_paused = true)]
async fn a_lease_does_not_count_toward_a_bodys_size_but_has_a_limit_of_its_own() {
    let weir = Weir::with_policy(STREAMS).await;
    for route in [Route::Settle, Route::Release, Route::Renew] {
        let send = async |lease: usize, blanks: usize| {
            let body = json!({"lease": "a".repeat(lease)}).to_string() + &" ".repeat(blanks);
            weir.call("POST", &route.path_in("default"), &body).await
        };
        send(512 << 10, 60 << 10)
            .await
            .expect_problem(400, "invalid-lease");
        send(576 << 10, 0).await.expect_problem(413, "too-large");
        send(1, 64 << 10).await.expect_problem(413, "too-large");
    }
}

#[tokio::test(start_paused = true)]
async fn a_rolling_limit_heads_with_its_length_and_its_wait_is_true() {
    let weir = Weir::with_policy("limits: { recent: { capacity: 1, rolling: 8min } }").await;
    let admitted = acquire(&weir).await.expect(201);
    assert_eq!(
        admitted.header("ratelimit-policy"),
        Some(r#""recent";q=1;w=480"#)
    );
    let refused = acquire(&weir).await.expect(429);
    let wait_s: i64 = refused.header("retry-after").unwrap().parse().unwrap();
    weir.wait((wait_s - 1) * 1000);
    acquire(&weir).await.expect(429);
    weir.wait(1000);
    acquire(&weir).await.expect(201);
}

#[tokio::test(start_paused = true)]
async fn a_lock_shows_in_the_refusal_and_the_bucket_until_a_reset() {
    let weir = Weir::with_policy("limits: { tries: { rate: 1/s, lockout: 15min } }").await;
    acquire(&weir).await.expect(201);
    let checked = weir
        .post("check", json!({"entity": "ada"}))
        .await
        .expect(200);
    assert_eq!(checked.limit("tries").get("locked_until"), None);

    let until = "2027-03-01T10:15:00.000Z";
    for wait_s in ["900", "840"] {
        let refused = acquire(&weir)
            .await
            .expect(429)
            .naming(&format!("is locked out until {until}"));
        assert_eq!(refused.header("retry-after"), Some(wait_s));
        assert_eq!(refused.header("x-ratelimit-reset"), Some(wait_s));
        assert_eq!(refused.header("x-ratelimit-remaining"), Some("0"));
        weir.wait(60_000);
    }
    let bucket = weir.get("bucket?entity=ada").await;
    assert_eq!(bucket.limit("tries")["locked_until"], until);
    weir.post("reset", json!({"entity": "ada"}))
        .await
        .expect(200);
    let admitted = acquire(&weir).await.expect(201);
    assert_eq!(admitted.limit("tries").get("locked_until"), None);
}

#[tokio::test(start_paused = true)]
async fn a_shadow_limit_is_in_the_body_but_in_no_header_and_is_never_violated() {
    let weir = Weir::with_policy(
        "
limits: { trial: { rate: 1/h, shadow: true }, rpm: { rate: 2/min } }
resources: { alone: { limits: { rpm: null } } }",
    )
    .await;
    for (status, exceeded) in [(201, false), (201, true), (429, true)] {
        let reply = acquire(&weir).await.expect(status);
        assert_eq!(reply.limit("trial")["shadow"], true);
        assert_eq!(reply.limit("trial")["exceeded"], exceeded);
        assert_eq!(reply.header("ratelimit-policy"), Some(r#""rpm";q=2;w=60"#));
        assert_eq!(reply.header("x-ratelimit-limit"), Some("2"));
    }
    let refused = acquire(&weir).await;
    assert_eq!(refused["violated-policies"], json!(["rpm"]));
    assert_eq!(refused.header("retry-after"), Some("30"));

    let alone = weir
        .post("acquire", json!({"entity": "ada", "resource": "alone"}))
        .await
        .expect(201);
    assert!(
        alone
            .headers
            .keys()
            .all(|name| !name.as_str().contains("ratelimit"))
    );
}
