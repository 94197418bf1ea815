//! Amounts with decimal places, in bodies, replies and headers.

use serde_json::json;
use weir_tests::{Reply, Weir};

const BUDGET: &str = "
decimals: { usd: 6, fine: 9 }
units: [tokens]
limits:
  budget: { unit: usd, capacity: 10.5, reset: '@monthly' }
resources:
  fine: { limits: { budget: { unit: fine, capacity: 1000000, reset: '@monthly' } } }
  chat: { prices: { usd: { tokens: 2.50/1M } } }
";

/// `consume` is JSON text, so that its numbers arrive as they are written.
async fn send(weir: &Weir, route: &str, resource: &str, consume: &str) -> Reply {
    let body = format!(r#"{{"entity": "ada", "resource": "{resource}", "consume": {consume}}}"#);
    weir.call("POST", route, &body).await
}

async fn settle(weir: &Weir, admitted: &Reply, consumed: &str) -> Reply {
    let lease = &admitted["lease"];
    let body = format!(r#"{{"lease": {lease}, "consumed": {consumed}}}"#);
    weir.call("POST", "settle", &body).await
}

#[tokio::test(start_paused = true)]
async fn every_digit_is_read_and_written_back() {
    let weir = Weir::with_policy(BUDGET).await;
    send(&weir, "acquire", "fine", r#"{"fine": 0.000000001}"#)
        .await
        .expect(201)
        .holding(r#""capacity":1000000,"requested":0.000000001,"remaining":999999.999999999,"#);
    send(&weir, "acquire", "fine", r#"{"fine": 999999.999999999}"#)
        .await
        .expect(201)
        .holding(r#""remaining":0,"#);
    send(&weir, "acquire", "fine", r#"{"fine": 1e-9}"#)
        .await
        .expect(429)
        .naming("has 0 fine left, for 0.000000001 asked");
}

#[tokio::test(start_paused = true)]
async fn a_number_is_read_however_an_encoder_writes_it() {
    let weir = Weir::with_policy(BUDGET).await;
    for (written, read) in [
        ("1e-05", "0.00001"),
        ("1.0E-5", "0.00001"),
        ("2.5e+0", "2.5"),
        ("1e1", "10"),
        ("3.0", "3"),
        ("0.1000000000", "0.1"),
    ] {
        send(&weir, "check", "api", &format!(r#"{{"usd": {written}}}"#))
            .await
            .expect(200)
            .holding(&format!(r#""requested":{read},"#));
    }
}

#[tokio::test(start_paused = true)]
async fn an_amount_that_its_unit_cannot_have_is_named_and_charges_nothing() {
    let weir = Weir::with_policy(BUDGET).await;
    let admitted = send(&weir, "acquire", "api", r#"{"usd": 1}"#)
        .await
        .expect(201);
    weir.wire.take_calls();
    for (unit, amount, cause) in [
        ("usd", "0.0000001", "at most 6 decimal places"),
        ("usd", "1e-07", "at most 6 decimal places"),
        // As a float it is 0.1.
        ("usd", "0.10000000000000000001", "at most 6 decimal places"),
        ("usd", "1e-300", "too many decimal places"),
        ("usd", "1000000000.000001", "from 0 to 10^9"),
        ("usd", "-0.5", "from 0 to 10^15"),
        ("usd", "\"0.5\"", "not a number"),
        ("tokens", "1.5", "whole number"),
        ("tokens", "1.0", "whole number"),
        ("tokens", "1e3", "whole number"),
    ] {
        let amounts = format!(r#"{{"{unit}": {amount}}}"#);
        for route in ["acquire", "check", "record"] {
            send(&weir, route, "api", &amounts)
                .await
                .expect_problem(400, "invalid-request")
                .naming(&format!("consume.{unit}: "))
                .naming(cause);
        }
        settle(&weir, &admitted, &amounts)
            .await
            .expect_problem(400, "invalid-request")
            .naming(&format!("consumed.{unit}: "))
            .naming(cause);
    }
    let also = r#"{"entity": "ada", "also": [{"consume": {"usd": 0.1234567}}]}"#;
    weir.call("POST", "acquire", also)
        .await
        .expect_problem(400, "invalid-request")
        .naming("also[0].consume.usd: ");
    assert!(weir.wire.take_calls().iter().all(|call| !call.is_write()));
}

#[tokio::test(start_paused = true)]
async fn headers_round_down_to_whole_units() {
    let weir = Weir::with_policy(BUDGET).await;
    let reply = send(&weir, "acquire", "api", r#"{"usd": 0.500001}"#)
        .await
        .expect(201);
    assert_eq!(reply.header("x-ratelimit-limit"), Some("10"));
    assert_eq!(reply.header("x-ratelimit-remaining"), Some("9"));
    assert!(
        reply
            .header("ratelimit-policy")
            .unwrap()
            .starts_with(r#""budget";q=10;w="#)
    );
    assert!(
        reply
            .header("ratelimit")
            .unwrap()
            .starts_with(r#""budget";r=9;t="#)
    );
}

#[tokio::test(start_paused = true)]
async fn tokens_are_charged_as_dollars_and_the_bucket_shows_the_prices() {
    let weir = Weir::with_policy(BUDGET).await;
    let admitted = send(&weir, "acquire", "chat", r#"{"tokens": 1001}"#)
        .await
        .expect(201)
        .holding(r#""requested":0.002503,"remaining":10.497497,"#);
    settle(&weir, &admitted, r#"{"tokens": 1, "usd": 0.25}"#)
        .await
        .expect(200);
    let bucket = weir
        .get("bucket?entity=ada&resource=chat")
        .await
        .expect(200)
        .holding(r#""remaining":10.249997,"#);
    assert_eq!(
        bucket["rules"]["prices"],
        json!({"usd": {"tokens": "2.5/1M"}})
    );
    assert_eq!(bucket["rules"]["limits"]["budget"]["capacity"], 10.5);
    assert_eq!(bucket["shard_states"][0]["remaining"]["budget"], 10.249997);
}

#[tokio::test(start_paused = true)]
async fn a_repeat_may_write_its_amount_another_way() {
    let weir = Weir::with_policy(BUDGET).await;
    let keyed = async |amount: &str| {
        let body = format!(r#"{{"entity": "ada", "consume": {{"usd": {amount}}}}}"#);
        weir.call_with("POST", "acquire", &[("idempotency-key", "k")], &body)
            .await
    };
    keyed("0.00001").await.expect(201);
    let again = keyed("1e-05")
        .await
        .expect(201)
        .holding(r#""remaining":10.49999,"#);
    assert_eq!(again["replayed"], true);
    keyed("0.00002").await.expect_problem(422, "key-reused");
}
