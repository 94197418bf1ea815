//! `/top-up` with credit, and the 402 of a quota that never resets.

use serde_json::{Value, json};
use weir_rules::{MAX_DATED_CREDITS, Time};
use weir_tests::{Reply, Weir};

const POLICY: &str = "
public: true
decimals: { usd: 9 }
limits:
  daily: { capacity: 100, reset: '@daily' }
  rpm: { rate: 600/min }
  streams: { concurrent: 9 }
  recent: { capacity: 900, rolling: 1h }
  wallet: { unit: usd, capacity: 0, reset: never }
";

const WALLET: &str = "
public: true
limits:
  wallet: { capacity: 0, reset: never }
  rpm: { rate: 2/min }
";

fn top_up_body(limit: &str, amount: &str, expires: Option<&str>) -> String {
    let expires = expires.map_or(String::new(), |when| format!(r#", "expires": "{when}""#));
    format!(r#"{{"entity": "ada", "limit": "{limit}", "amount": {amount}{expires}}}"#)
}

async fn top_up(weir: &Weir, limit: &str, amount: &str, expires: Option<&str>) -> Reply {
    weir.call("POST", "top-up", &top_up_body(limit, amount, expires))
        .await
}

fn figures(reply: Reply) -> Value {
    let reply = reply.expect(200);
    json!([reply["added"], reply["remaining"]])
}

async fn spend(weir: &Weir, route: &str, requests: u64) -> Reply {
    weir.post(
        route,
        json!({"entity": "ada", "consume": {"requests": requests}}),
    )
    .await
}

#[tokio::test(start_paused = true)]
async fn a_top_up_says_what_it_added_and_lasts_until_it_expires() {
    let weir = Weir::with_policy(POLICY).await;
    let until = "2027-03-03T00:00:00.000Z";
    for (amount, expires, expected) in [
        ("1", None, [1, 101]),
        ("2", Some("reset"), [2, 103]),
        ("30", Some("never"), [30, 133]),
        ("400", Some(until), [400, 533]),
    ] {
        assert_eq!(
            figures(top_up(&weir, "daily", amount, expires).await),
            json!(expected)
        );
    }
    let bucket = weir.get("bucket?entity=ada").await.expect(200);
    assert_eq!(
        bucket["credits"],
        json!({"daily": [{"amount": 400, "until": until}, {"amount": 30}]})
    );
    for (remaining, credits) in [(533, 430), (530, 430), (130, 30)] {
        let checked = spend(&weir, "check", 0).await.expect(200);
        assert_eq!(checked.limit("daily")["remaining"], remaining);
        assert_eq!(checked.limit("daily")["credits"], credits);
        assert_eq!(checked.limit("rpm").get("credits"), None);
        weir.wait(Time::DAY);
    }
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_gains_only_what_fits() {
    let weir = Weir::with_policy(POLICY).await;
    spend(&weir, "acquire", 7).await.expect(201);
    assert_eq!(
        figures(top_up(&weir, "rpm", "50", None).await),
        json!([7, 600])
    );
}

#[tokio::test(start_paused = true)]
async fn a_negative_amount_takes_back_only_credit_that_is_left() {
    let weir = Weir::with_policy(POLICY).await;
    top_up(&weir, "daily", "30", Some("never"))
        .await
        .expect(200);
    for expected in [[-20, 110], [-10, 100], [0, 100]] {
        assert_eq!(
            figures(top_up(&weir, "daily", "-20", None).await),
            json!(expected)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_repeat_gets_the_first_figures_and_the_audit_has_the_exact_amount_once() {
    let weir = Weir::with_policy(POLICY).await;
    let keyed = async |expires| {
        let body = top_up_body("wallet", "999999.999999999", Some(expires));
        weir.call_with("POST", "top-up", &[("idempotency-key", "order-7")], &body)
            .await
    };
    let exact = r#""added":999999.999999999,"remaining":999999.999999999"#;
    assert_eq!(keyed("never").await.holding(exact)["replayed"], false);
    top_up(&weir, "wallet", "-1e-09", None)
        .await
        .holding(r#""added":-0.000000001,"remaining":999999.999999998"#);
    assert_eq!(keyed("never").await.holding(exact)["replayed"], true);
    keyed("2028-01-01T00:00:00Z")
        .await
        .expect_problem(422, "key-reused");

    let trail = weir
        .get("audit?action=top-up")
        .await
        .holding(r#""amount":999999.999999999,"expires":"never""#)
        .holding(r#""amount":-0.000000001,"limit""#);
    assert_eq!(trail["items"].as_array().unwrap().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_bad_top_up_is_named_and_writes_nothing() {
    let weir = Weir::with_policy(POLICY).await;
    let never = Some("never");
    for (limit, amount, expires, cause) in [
        (
            "daily",
            "5",
            Some("2027-03-01T09:59:59Z"),
            "expires: must be after now",
        ),
        ("daily", "5", Some("tomorrow"), "is not an expiry"),
        ("daily", "5", Some("2027-04-01"), "is not an expiry"),
        ("daily", "5", Some(""), "is not an expiry"),
        ("daily", "-5", Some("reset"), "expires: a negative amount"),
        ("daily", "0.5", never, "amount: must be a whole number"),
        (
            "daily",
            "-1000000000000001",
            None,
            "amount: must be from -10^15",
        ),
        ("daily", "\"5\"", None, "amount: "),
        ("wallet", "0.0000000001", never, "at most 9 decimal places"),
        ("wallet", "1000000.000000001", never, "from 0 to 10^6"),
        ("rpm", "5", never, "only a quota has credit"),
        ("rpm", "-5", None, "only a quota has credit"),
        ("streams", "5", None, "takes no top-up"),
        ("recent", "5", never, "takes no top-up"),
        ("walet", "5", never, "is not a limit of this bucket"),
    ] {
        top_up(&weir, limit, amount, expires)
            .await
            .expect_problem(400, "invalid-request")
            .naming(cause);
    }
    assert!(weir.wire.take_calls().iter().all(|call| !call.is_write()));
}

#[tokio::test(start_paused = true)]
async fn dated_credits_are_bounded_but_can_be_added_to() {
    let weir = Weir::with_policy(POLICY).await;
    let on_day = async |day: usize| {
        top_up(
            &weir,
            "daily",
            "1",
            Some(&format!("2027-04-{day:02}T00:00:00Z")),
        )
        .await
    };
    for day in 1..=MAX_DATED_CREDITS {
        on_day(day).await.expect(200);
    }
    on_day(MAX_DATED_CREDITS + 1)
        .await
        .expect_problem(400, "invalid-request")
        .naming("expires: ");
    on_day(1).await.expect(200);
    let reply = top_up(&weir, "daily", "1", Some("never")).await;
    assert_eq!(figures(reply), json!([1, 102 + MAX_DATED_CREDITS]));
}

#[tokio::test(start_paused = true)]
async fn an_empty_wallet_is_a_402_with_its_figures_and_no_wait() {
    let weir = Weir::with_policy(WALLET).await;
    top_up(&weir, "wallet", "2", Some("never"))
        .await
        .expect(200);
    spend(&weir, "acquire", 2).await.expect(201);
    // The rate limit is empty too, but waiting for it would not help.
    for route in ["acquire", "check"] {
        let refused = spend(&weir, route, 1)
            .await
            .expect_problem(402, "used-up")
            .naming(r#"limit "wallet" of "ada" on "default" has 0 requests left, for 1 asked"#);
        assert_eq!(refused.header("retry-after"), None);
        assert_eq!(refused.header("x-ratelimit-reset"), None);
        assert_eq!(
            refused.header("ratelimit-policy"),
            Some(r#""wallet";q=0, "rpm";q=2;w=60"#)
        );
        assert_eq!(refused.limit("wallet")["exceeded"], true);
        assert_eq!(refused.limit("wallet").get("resets_at"), None);
        assert_eq!(refused["allowed"], false);
    }
    top_up(&weir, "wallet", "1", Some("never"))
        .await
        .expect(200);
    spend(&weir, "acquire", 1)
        .await
        .expect_problem(429, "quota-exceeded");
}

#[tokio::test(start_paused = true)]
async fn the_balance_of_a_wallet_in_debt_can_be_checked() {
    let weir = Weir::with_policy(WALLET).await;
    spend(&weir, "record", 2).await.expect(200);
    let checked = spend(&weir, "check", 0).await.expect(200);
    assert_eq!(checked["allowed"], false);
    assert_eq!(checked.limit("wallet")["remaining"], -2);
}

#[tokio::test(start_paused = true)]
async fn an_end_user_gets_the_402_but_nothing_of_the_parents_wallet() {
    let weir = Weir::with_policy(
        "
public: true
limits: { rpm: { rate: 60/min } }
entities:
  'ip:127.0.0.1': { parent: acme }
  acme: { limits: { wallet: { capacity: 0, reset: never } } }",
    )
    .await;
    let refused = weir
        .call("POST", "me/acquire", "")
        .await
        .expect_problem(402, "used-up");
    assert_eq!(refused.header("retry-after"), None);
    assert_eq!(refused["limits"].as_array().unwrap().len(), 1);
    assert!(!format!("{refused:?}").contains("acme"), "{refused:?}");
}
