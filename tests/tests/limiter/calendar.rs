//! Quotas, sessions and windows, through the HTTP routes.

use serde_json::{Value, json};
use weir_rules::Time;
use weir_tests::{Reply, START, Setup, Weir};

use crate::table::{size, stored};

const SECOND: i64 = Time::SECOND;
const MINUTE: i64 = Time::MINUTE;
const HOUR: i64 = Time::HOUR;
const DAY: i64 = Time::DAY;
const FIVE_A_DAY: &str = "limits: { l: { capacity: 5, reset: '@daily' } }";
const BEFORE_MIDNIGHT: &str = "2027-03-01T23:59:59Z";

async fn start(start: &'static str, policy: &str) -> Weir {
    Weir::start(Setup {
        policy: Some(policy.into()),
        start,
        ..Setup::default()
    })
    .await
}

async fn with_limit(at: &'static str, limit: &str) -> Weir {
    start(at, &format!("limits: {{ l: {{ {limit} }} }}")).await
}

fn request(amount: u64) -> Value {
    json!({"entity": "ada", "resource": "api", "consume": {"requests": amount}})
}

async fn take(weir: &Weir, amount: u64) -> Reply {
    weir.post("acquire", request(amount)).await
}

async fn left(weir: &Weir) -> i64 {
    weir.remaining("ada", "api", "l").await
}

/// Both routes quote `millis`, and the request passes then and no sooner.
async fn passes_after(weir: &Weir, amount: u64, millis: i64) {
    assert_eq!(
        weir.post("check", request(amount)).await.expect(200)["retry_after_ms"],
        millis
    );
    let refusal = take(weir, amount)
        .await
        .expect_problem(429, "quota-exceeded");
    assert_eq!(refusal["retry_after_ms"], millis);
    assert_eq!(
        refusal.header("retry-after"),
        Some(&*((millis + 999) / 1000).to_string())
    );
    weir.wait(millis - 1);
    take(weir, amount).await.expect(429);
    weir.wait(1);
    take(weir, amount).await.expect(201);
}

fn resets_at(reply: &Reply) -> Time {
    time(reply["limits"][0]["resets_at"].as_str().unwrap())
}

fn time(text: &str) -> Time {
    text.parse().unwrap()
}

/// The only bucket item, as DynamoDB holds it.
#[tokio::test(start_paused = true)]
async fn a_monthly_quota_resets_once_on_the_first_however_the_stream_is_delivered() {
    let weir = with_limit("2027-01-31T23:59:00Z", "capacity: 5, reset: '0 0 1 * *'").await;
    take(&weir, 5).await.expect(201);
    passes_after(&weir, 3, MINUTE).await;
    weir.stream().await;
    weir.redeliver(1).await;
    assert_eq!(left(&weir).await, 2);
}

#[tokio::test(start_paused = true)]
async fn a_daily_quota_lasts_an_hour_longer_when_clocks_go_back() {
    let weir = with_limit(
        "2027-11-07T04:30:00Z",
        "capacity: 1, reset: '0 0 * * *', tz: America/New_York",
    )
    .await;
    take(&weir, 1).await.expect(201);
    passes_after(&weir, 1, 24 * HOUR + 30 * MINUTE).await;
}

#[tokio::test(start_paused = true)]
async fn a_reset_in_the_skipped_hour_comes_as_the_clocks_jump() {
    let weir = with_limit(
        "2027-03-14T06:00:00Z",
        "capacity: 3, reset: '30 2 * * *', tz: America/New_York",
    )
    .await;
    take(&weir, 3).await.expect(201);
    passes_after(&weir, 3, HOUR).await;
    assert_eq!(left(&weir).await, 0);
}

#[tokio::test(start_paused = true)]
async fn a_reset_in_the_repeated_hour_comes_once() {
    let weir = with_limit(
        "2027-11-07T05:00:00Z",
        "capacity: 3, reset: '30 1 * * *', tz: America/New_York",
    )
    .await;
    take(&weir, 3).await.expect(201);
    passes_after(&weir, 3, 30 * MINUTE).await;
    passes_after(&weir, 3, 25 * HOUR).await;
}

#[tokio::test(start_paused = true)]
async fn time_is_refilled_at_the_rate_in_force_during_it() {
    let limit = "rate: 10/h, capacity: 100, schedule: [{ cron: '* 9-17 * * *', rate: 100/h }]";
    let weir = with_limit("2027-03-01T08:00:00Z", limit).await;
    take(&weir, 100).await.expect(201);
    weir.wait(HOUR);
    assert_eq!(left(&weir).await, 10);
    weir.wait(30 * MINUTE);
    assert_eq!(left(&weir).await, 60);
}

#[tokio::test(start_paused = true)]
async fn a_wait_counts_the_slower_window_ahead() {
    let limit = "rate: 1000/min, schedule: [{ cron: '* 9-17 * * *', scale: 0.5 }]";
    let weir = with_limit("2027-03-01T08:59:50Z", limit).await;
    take(&weir, 1000).await.expect(201);
    passes_after(&weir, 500, 50 * SECOND).await;
}

#[tokio::test(start_paused = true)]
async fn a_raised_quota_still_counts_what_was_used() {
    let weir = with_limit(START, "capacity: 10, reset: '@daily'").await;
    take(&weir, 10).await.expect(201);
    weir.policy("limits: { l: { capacity: 20, reset: '@daily' } }")
        .await;
    take(&weir, 10).await.expect(201);
    take(&weir, 1).await.expect(429);
}

#[tokio::test(start_paused = true)]
async fn a_session_runs_from_its_first_admitted_request() {
    let weir = with_limit(START, "capacity: 3, reset_after: 5h").await;
    take(&weir, 4).await.expect(422);
    assert_eq!(left(&weir).await, 3);
    weir.wait(1000 * SECOND);
    take(&weir, 3).await.expect(201);
    weir.wait(HOUR);
    passes_after(&weir, 1, 4 * HOUR).await;
}

#[tokio::test(start_paused = true)]
async fn the_aggregator_applies_an_edge_with_no_request_after_it() {
    let weir = start(BEFORE_MIDNIGHT, FIVE_A_DAY).await;
    take(&weir, 5).await.expect(201);
    assert_eq!(stored(&weir)["m0"]["N"], "5");
    weir.wait(2 * SECOND);
    weir.stream().await;
    let rolled = stored(&weir);
    assert_eq!(rolled["m0"]["N"], "0");
    assert_eq!(rolled["total_consumed:requests"]["N"], "5");

    weir.redeliver(1).await;
    assert_eq!(stored(&weir), rolled);
    // Each instance takes a turn, the one that last saw the old period among them.
    for remaining in [4, 3, 2] {
        let reply = take(&weir, 1).await.expect(201);
        assert_eq!(reply["limits"][0]["remaining"], remaining);
        assert_eq!(resets_at(&reply), time("2027-03-03T00:00:00Z"));
    }
    let charged = stored(&weir);
    weir.redeliver(1).await;
    assert_eq!(stored(&weir), charged);
}

#[tokio::test(start_paused = true)]
async fn a_slow_clock_neither_turns_a_period_back_nor_resets_it_again() {
    let weir = start(BEFORE_MIDNIGHT, FIVE_A_DAY).await;
    take(&weir, 5).await.expect(201);
    for (step, remaining) in [(2, 4), (-2, 3), (2, 2), (-2, 1), (2, 0)] {
        weir.wait(step * SECOND);
        let reply = take(&weir, 1).await.expect(201);
        assert_eq!(reply["limits"][0]["remaining"], remaining);
        assert_eq!(resets_at(&reply), time("2027-03-03T00:00:00Z"));
        weir.redeliver(100).await;
    }
    weir.wait(-2 * SECOND);
    passes_after(&weir, 1, DAY + SECOND).await;
}

#[tokio::test(start_paused = true)]
async fn a_request_overtaken_by_an_edge_is_charged_to_the_new_period() {
    let weir = start(BEFORE_MIDNIGHT, FIVE_A_DAY).await;
    take(&weir, 4).await.expect(201);
    // The request reads the clock and starts on its way; midnight and another caller come before its write.
    let mut early = std::pin::pin!(take(&weir, 1));
    assert!(futures_util::FutureExt::now_or_never(&mut early).is_none());
    weir.wait(SECOND);
    take(&weir, 2).await.expect(201);
    assert_eq!(
        resets_at(&early.await.expect(201)),
        time("2027-03-03T00:00:00Z")
    );
    assert_eq!(left(&weir).await, 2);
}

#[tokio::test(start_paused = true)]
async fn ten_idle_years_of_alternating_minutes_refill_exactly() {
    let limit = "rate: 1/day, capacity: 100000, schedule: [{ cron: '*/2 * * * *', rate: 3/day }]";
    let weir = with_limit(START, limit).await;
    take(&weir, 100_000).await.expect(201);
    weir.wait(3653 * DAY - 1);
    assert_eq!(left(&weir).await, 2 * 3653 - 1);
    weir.wait(1);
    take(&weir, 2 * 3653).await.expect(201);
    passes_after(&weir, 2 * 3653, 3653 * DAY).await;
}

#[tokio::test(start_paused = true)]
async fn a_wait_runs_through_a_closed_weekend() {
    let closed = "schedule: [{ cron: '* * * * SAT,SUN', scale: 0 }]";
    // Closing empties a rate limit, which then refills from nothing. A quota is whole as soon as it opens.
    for (limit, refill) in [
        ("rate: 60/min", 30 * SECOND),
        ("capacity: 60, reset: '@daily'", 0),
    ] {
        let weir = with_limit("2027-03-05T23:59:50Z", &format!("{limit}, {closed}")).await;
        take(&weir, 60).await.expect(201);
        passes_after(&weir, 30, 10 * SECOND + 2 * DAY + refill).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_wait_ends_when_two_alternating_limits_are_open_together() {
    // They take turns by the minute, except at 11:30.
    let policy = "limits:
      odd: { capacity: 5, reset: '@yearly', schedule: [{ cron: '30 11 * * *', scale: 1 }, { cron: '*/2 * * * *', scale: 0 }] }
      even: { capacity: 5, reset: '@yearly', schedule: [{ cron: '1-59/2 * * * *', scale: 0 }] }";
    passes_after(&start(START, policy).await, 1, 90 * MINUTE).await;
}

#[tokio::test(start_paused = true)]
async fn only_a_request_that_no_window_can_hold_exceeds_capacity() {
    let larger = "schedule: [{ cron: '* * * * SUN', capacity: 50 }]";
    for (limit, refill) in [
        ("rate: 10/min", 4 * MINUTE),
        ("capacity: 10, reset: '@daily'", 0),
    ] {
        let weir = with_limit(START, &format!("{limit}, {larger}")).await;
        take(&weir, 1).await.expect(201);
        assert_eq!(
            take(&weir, 51)
                .await
                .expect_problem(422, "exceeds-capacity")
                .header("retry-after"),
            None
        );
        passes_after(&weir, 50, 5 * DAY + 14 * HOUR + refill).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_bucket_never_written_is_full_as_soon_as_a_larger_window_opens() {
    let weir = with_limit(
        START,
        "rate: 10/min, schedule: [{ cron: '* 11 * * *', capacity: 50 }]",
    )
    .await;
    passes_after(&weir, 50, HOUR).await;
}

#[tokio::test(start_paused = true)]
async fn a_billing_day_is_local_midnight_or_the_last_day_of_a_short_month() {
    let policy = "limits: { l: { capacity: 5, reset: billing } }
entities: { ada: { billing: { day: 31, tz: Europe/Oslo } } }";
    let weir = start("2027-02-10T00:00:00Z", policy).await;
    let unlisted = weir
        .post("acquire", json!({"entity": "bob"}))
        .await
        .expect(201);
    assert_eq!(resets_at(&unlisted), time("2027-03-01T00:00:00Z"));
    take(&weir, 5).await.expect(201);
    for end in [
        "2027-02-27T23:00:00Z",
        "2027-03-30T22:00:00Z",
        "2027-04-29T22:00:00Z",
    ] {
        passes_after(&weir, 5, time(end) - weir.now()).await;
    }
}

#[tokio::test(start_paused = true)]
async fn four_limits_of_three_windows_each_fit_one_write_unit() {
    let rest = "tz: America/New_York, schedule: [{ cron: '* 9-17 * * MON-FRI', scale: 0.333 },
        { cron: '* * * * SUN', scale: 2.5 }, { cron: '* 0-5 * * *', scale: 1.75 }]";
    let policy = format!(
        "{{ limits: {{
        requests-per-minute: {{ rate: 6000/min, {rest} }},
        tokens-per-minute: {{ unit: tokens, rate: 1000000/min, {rest} }},
        daily-tokens: {{ unit: tokens, capacity: 200000000, reset: '@daily', {rest} }},
        monthly-budget: {{ unit: cents, capacity: 5000000, reset: billing, {rest} }} }} }}"
    );
    let weir = start(START, &policy).await;
    let entity = "account:3f2b8c1e-7a54-4d09-b6e3-91c0d5a7f842";
    let consume = json!({"tokens": 123_456, "cents": 789});
    for _ in 0..4 {
        weir.post(
            "acquire",
            json!({"entity": entity, "resource": "chat-completions", "consume": consume}),
        )
        .await
        .expect(201);
        weir.wait(3 * HOUR + 1234);
    }
    let bytes = size(&stored(&weir));
    println!("{bytes} bytes");
    assert!(bytes < 1024, "{bytes} bytes");
}

#[tokio::test(start_paused = true)]
async fn a_range_that_ends_on_sunday_is_followed_and_stored_in_numbers_wherever_it_is_written() {
    let limits = json!({"limits": {
        "l": {"rate": "10/min", "schedule": [{"cron": "* * * * SAT-SUN", "capacity": 20}]},
        "q": {"capacity": 99, "reset": ["0 0 * * fri-sun/2", "0 12 * * TUE,6-0"]},
    }});
    let policy =
        json!({"limits": limits["limits"], "plans": {"p": limits}, "entities": {"bob": limits}})
            .to_string();
    let weir = Weir::new().await;
    weir.policy(&policy).await;
    for (method, route) in [("PUT", "entity?id=cy"), ("PATCH", "entity?id=di")] {
        weir.call(method, route, &limits.to_string())
            .await
            .expect(200);
    }
    let written: String = weir
        .wire
        .take_calls()
        .iter()
        .map(|call| call.request.to_string())
        .collect();
    for (given, stored) in [
        ("SAT-SUN", "* * * * 6-7"),
        ("fri-sun", "0 0 * * 5-7/2"),
        ("TUE,6-0", "0 12 * * TUE,6-7"),
    ] {
        assert!(
            written.contains(stored) && !written.contains(given),
            "{given}"
        );
    }
    assert_eq!(
        weir.call("PUT", "policy", &policy).await.expect(200)["changes"],
        json!([])
    );

    // The clock starts on a Monday.
    for capacity in [10, 10, 10, 10, 10, 20, 20, 10] {
        for entity in ["ada", "bob", "cy", "di"] {
            assert_eq!(
                weir.remaining(entity, "api", "l").await,
                capacity,
                "{entity} at {}",
                weir.now()
            );
        }
        weir.wait(DAY);
    }
}
