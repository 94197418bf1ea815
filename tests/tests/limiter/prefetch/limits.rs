//! Batches give way to limits, to other processes and to changes.

use serde_json::json;
use weir_limiter::Error;
use weir_rules::Time;
use weir_tests::{POLICY_DELAY_MS, Weir};

use super::rig::{QUOTA, ask, burst, left, pass, request, usage};
use crate::fleet::tuned;

#[tokio::test(start_paused = true)]
async fn busy_processes_share_a_quota_to_its_last_token_and_no_further() {
    let weir = tuned(&QUOTA.replace("100000", "900")).await;
    let mut admitted = [0; 3];
    for _ in 0..2 {
        for instance in (0..3).cycle().take(1000) {
            admitted[instance] += i64::from(
                ask(&weir, instance, &request("u", None))
                    .await
                    .unwrap()
                    .allowed,
            );
        }
        pass(&weir, 2000).await;
    }
    assert_eq!(admitted.iter().sum::<i64>(), 900);
    assert!(admitted.iter().all(|each| *each >= 270), "{admitted:?}");
}

#[tokio::test(start_paused = true)]
async fn a_batch_holds_at_most_a_tenth_of_what_was_left() {
    let weir = tuned(&QUOTA.replace("100000", "1000")).await;
    let mut most_held = 0;
    for own_left in (0..1000).rev() {
        assert_eq!(burst(&weir, 1).await, 1);
        let in_table = left(&weir).await;
        let held = own_left - in_table;
        assert!(held * 9 <= in_table, "{held} beside {in_table}");
        most_held = most_held.max(held);
    }
    assert!(most_held > 50);
}

/// Keeps the first instance busy until it answers otherwise than by admitting. Gives how long that took.
async fn until_stopped(weir: &Weir) -> (i64, Result<bool, Error>) {
    let began = weir.now();
    loop {
        let answer = ask(weir, 0, &request("u", None))
            .await
            .map(|decision| decision.allowed);
        if !matches!(answer, Ok(true)) || weir.now() - began > POLICY_DELAY_MS {
            return (weir.now() - began, answer);
        }
        pass(weir, 9).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_block_or_a_lowered_limit_arrives_within_ten_seconds() {
    for (method, route, body) in [
        ("POST", "block", r#"{"entity": "u"}"#.into()),
        ("PUT", "policy", QUOTA.replace("100000", "100")),
    ] {
        let weir = tuned(QUOTA).await;
        burst(&weir, 200).await;
        // Calls go to the instances in turn, and the busy one must hear of this from the table.
        left(&weir).await;
        weir.call(method, route, &body).await.expect(200);

        let (took, answer) = until_stopped(&weir).await;
        assert!(took <= 10 * Time::SECOND, "{route}");
        assert!(
            matches!(answer, Ok(false) | Err(Error::Disabled(_))),
            "{answer:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn nothing_is_carried_over_a_reset_or_into_the_next_hours_usage() {
    let weir = tuned(&QUOTA.replace("0 0 1 * *", "0 * * * *")).await;
    weir.wait(Time::HOUR - 701);
    assert_eq!(burst(&weir, 1000).await, 1000);
    pass(&weir, 1000).await;

    assert_eq!(left(&weir).await, 100_000 - 300);
    let rows = usage(&weir, "entity=u&window=hour").await;
    let hours = rows
        .as_array()
        .unwrap()
        .iter()
        .map(|row| &row["consumed"]["requests"]);
    assert_eq!(Vec::from_iter(hours), [700, 300]);
}

#[tokio::test(start_paused = true)]
async fn a_batch_does_not_cross_an_alerts_threshold() {
    let weir = tuned(
        "{prefetch: true, limits: {q: {capacity: 10000, reset: '0 0 1 * *', alert_at: [5%]}}}",
    )
    .await;
    for (requests, alerts) in [(499, 0), (1, 1)] {
        burst(&weir, requests).await;
        pass(&weir, 1000).await;
        weir.stream().await;
        let items = weir.get("alerts?entity=u").await.expect(200)["items"].clone();
        assert_eq!(items.as_array().unwrap().len(), alerts);
    }
}

#[tokio::test(start_paused = true)]
async fn credit_that_a_batch_did_not_use_goes_back() {
    let weir = tuned("{prefetch: true, limits: {q: {capacity: 100, reset: '0 0 1 * *'}}}").await;
    weir.post(
        "top-up",
        json!({"entity": "u", "limit": "q", "amount": 5000, "expires": "never"}),
    )
    .await
    .expect(200);
    assert_eq!(burst(&weir, 400).await, 400);
    pass(&weir, 1000).await;
    assert_eq!(left(&weir).await, 4700);

    weir.wait(31 * Time::DAY);
    assert_eq!(left(&weir).await, 4800);
}
