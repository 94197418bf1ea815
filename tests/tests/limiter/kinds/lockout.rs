use serde_json::json;
use weir_rules::Time;

use super::customer::{Customer, LAYOUTS, wait_of};
use crate::table::expire;

const MINUTE: i64 = Time::MINUTE;

const LIMITS: [&str; 3] = [
    "capacity: 3, rolling: 5min, lockout: 15min",
    "rate: 3/5min, lockout: 15min",
    "capacity: 3, reset_after: 5min, lockout: 15min",
];

#[tokio::test(start_paused = true)]
async fn a_lock_lasts_as_stated_and_knocking_does_not_lengthen_it() {
    for layout in LAYOUTS {
        for limit in LIMITS {
            let customer = Customer::new(layout, limit).await;
            customer.take(3).await.expect(201);
            for minutes_left in [15, 12, 9, 6, 3] {
                assert_eq!(
                    wait_of(customer.take(1).await),
                    minutes_left * MINUTE,
                    "{limit}"
                );
                assert_eq!(customer.left().await, 0);
                customer.wait(3 * MINUTE);
            }
            customer.take(3).await.expect(201);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn releases_and_checks_start_no_lock_and_a_reset_lifts_one() {
    for layout in LAYOUTS {
        let customer = Customer::new(layout, LIMITS[0]).await;
        for _ in 0..8 {
            let success = customer.lease(1).await;
            customer.send("release", &success).await.expect(200);
        }
        assert_eq!(customer.admitted(3).await, 3);
        assert_eq!(customer.ask("check", 1).await["allowed"], false);
        customer.wait(6 * MINUTE);
        assert_eq!(customer.admitted(4).await, 3);
        customer.wait(6 * MINUTE);
        assert_eq!(customer.admitted(1).await, 0);
        customer.reset().await;
        assert_eq!(customer.admitted(3).await, 3);
    }
}

#[tokio::test(start_paused = true)]
async fn a_lock_outlasts_idling_a_refund_and_a_policy_edit() {
    for layout in LAYOUTS {
        let mut customer = Customer::new(layout, "rate: 2/min, lockout: 10day").await;
        let lease = customer.lease(2).await;
        customer.take(1).await.expect(429);
        let ends = customer.weir.now() + 10 * Time::DAY;
        customer.send("release", &lease).await.expect(200);
        customer.shards(2, "rate: 9/min, lockout: 10day").await;
        customer.wait(9 * Time::DAY);
        expire(&customer.weir);
        assert_eq!(wait_of(customer.take(1).await), ends - customer.weir.now());
    }
}

#[tokio::test(start_paused = true)]
async fn another_limits_refusal_starts_no_lock() {
    let customer = Customer::new(LAYOUTS[0], LIMITS[0]).await;
    customer
        .limits(&format!("l: {{{}}}, other: {{rate: 1/min}}", LIMITS[0]))
        .await;
    customer.take(1).await.expect(201);
    assert_eq!(wait_of(customer.take(1).await), MINUTE);
    customer.wait(MINUTE);
    customer.take(1).await.expect(201);
}

#[tokio::test(start_paused = true)]
async fn a_request_that_can_never_fit_starts_no_lock_in_shadow_either() {
    for (shadow, status) in [(false, 422), (true, 201)] {
        let customer = Customer::new(LAYOUTS[0], &format!("{}, shadow: {shadow}", LIMITS[0])).await;
        customer.take(4).await.expect(status);
        assert_eq!(customer.left().await, 3);
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_that_an_empty_wallet_outranks_still_starts_the_lock() {
    let customer = Customer::new(LAYOUTS[0], LIMITS[0]).await;
    customer
        .limits(&format!(
            "l: {{{}}}, wallet: {{capacity: 3, reset: never}}",
            LIMITS[0]
        ))
        .await;
    customer.take(3).await.expect(201);
    customer.take(1).await.expect(402);
    assert_eq!(
        customer.shown().await["locked_until"],
        json!(customer.weir.now() + 15 * MINUTE)
    );
}
