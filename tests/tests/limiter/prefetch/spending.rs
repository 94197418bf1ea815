//! What is spent from memory, and what never is.

use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;
use weir_limiter::{AcquireOptions, Error, Settings};
use weir_rules::{Namespace, Request};
use weir_tests::{Fault, Setup, Weir};

use super::rig::{QUOTA, ask, burst, left, pass, request, usage, writes};
use crate::fleet::tuned;

#[tokio::test(start_paused = true)]
async fn a_busy_key_is_decided_from_memory_with_exact_figures_and_usage() {
    let weir = tuned(QUOTA).await;
    for spent in 1..=3000 {
        let decision = ask(&weir, 0, &request("u", None)).await.unwrap();
        assert!(decision.allowed);
        assert_eq!(decision.limits[0].remaining, 100_000 - spent);
    }
    pass(&weir, 1000).await;

    assert!(writes(&weir) <= 60);
    assert_eq!(left(&weir).await, 97_000);
    assert_eq!(
        usage(&weir, "entity=u").await[0]["consumed"],
        json!({"requests": 3000})
    );
}

#[tokio::test(start_paused = true)]
async fn a_quiet_key_takes_no_batch() {
    let weir = tuned(QUOTA).await;
    for spent in 1..=30 {
        burst(&weir, 1).await;
        pass(&weir, 100).await;
        assert_eq!(left(&weir).await, 100_000 - spent);
    }
}

#[tokio::test(start_paused = true)]
async fn without_the_key_with_a_hold_or_a_lockout_or_on_lambda_the_table_decides_every_request() {
    for (policy, is_long_running) in [
        ("{limits: {q: {rate: 9000/s}}}", true),
        ("{prefetch: true, limits: {q: {concurrent: 9000}}}", true),
        (
            "{prefetch: true, limits: {q: {rate: 9000/s, lockout: 1min}}}",
            true,
        ),
        (QUOTA, false),
    ] {
        let settings = Settings {
            tuning: true,
            prefetch: is_long_running,
            ..Setup::default().settings
        };
        let weir = Weir::start(Setup {
            policy: Some(policy.into()),
            settings,
            ..Setup::default()
        })
        .await;
        assert_eq!(burst(&weir, 50).await, 50);
        assert!(writes(&weir) >= 50, "{policy}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_keyed_acquire_is_written_and_replayed_while_a_batch_is_out() {
    let weir = tuned(QUOTA).await;
    burst(&weir, 200).await;
    let before = left(&weir).await;
    let options = AcquireOptions {
        idempotency_key: Some(b"once"),
        lease_ttl_s: None,
    };
    for (instance, replayed) in [(0, false), (1, true)] {
        let limiter = &weir.instances[instance].limiter;
        let decision = limiter
            .acquire_with(&Namespace::default(), &[request("u", None)], options)
            .await;
        assert_eq!(decision.unwrap().replayed, replayed);
    }
    assert_eq!(left(&weir).await, before - 1);
}

#[tokio::test(start_paused = true)]
async fn a_lease_from_memory_settles_on_any_instance_whatever_the_kind_of_limit() {
    for kind in [
        "reset: '0 0 1 * *'",
        "rolling: 1h",
        "reset_after: 5h",
        "reset: never",
    ] {
        for shards in [1, 4] {
            let limit = format!("{{unit: tokens, capacity: 100000, {kind}}}");
            let weir = tuned(&format!(
                "{{prefetch: true, shards: {shards}, limits: {{q: {limit}}}}}"
            ))
            .await;
            let mut leases = vec![];
            for _ in 0..200 {
                leases.push(ask(&weir, 0, &request("u", Some(10))).await.unwrap().lease);
            }
            assert!(writes(&weir) < 60, "{kind}");
            let settling = json!({"lease": leases[199], "consumed": {"tokens": 3}});
            weir.post("settle", settling).await.expect(200);
            pass(&weir, 1000).await;
            weir.post("release", json!({"lease": leases[198]}))
                .await
                .expect(200);

            assert_eq!(left(&weir).await, 100_000 - 1983, "{kind} on {shards}");
            assert_eq!(
                usage(&weir, "entity=u").await[0]["consumed"]["tokens"],
                1983
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_parent_counts_its_own_requests_apart_from_its_childrens() {
    let weir = tuned("{limits: {q: {capacity: 100000, reset: '0 0 1 * *'}}, entities: {u: {prefetch: true}, kid: {parent: u}}}").await;
    for entity in ["u", "kid", "u"].into_iter().cycle().take(300) {
        assert!(ask(&weir, 0, &request(entity, None)).await.unwrap().allowed);
    }
    pass(&weir, 1000).await;

    assert!(writes(&weir) < 100 + 60);
    let row = &usage(&weir, "entity=u").await[0];
    assert_eq!(
        [&row["consumed"]["requests"], &row["direct"]["requests"]],
        [300, 200]
    );
    assert_eq!(left(&weir).await, 99_700);
}

#[tokio::test(start_paused = true)]
async fn a_request_that_its_other_bucket_refuses_keeps_nothing_of_a_batch() {
    let weir = tuned("{limits: {q: {capacity: 100000, reset: '0 0 1 * *'}}, entities: {u: {prefetch: true}, kid: {parent: u, limits: {q: {capacity: 101, reset: '0 0 1 * *'}}}}}").await;
    for _ in 0..100 {
        assert!(ask(&weir, 0, &request("kid", None)).await.unwrap().allowed);
    }
    assert!(ask(&weir, 1, &request("kid", None)).await.unwrap().allowed);
    assert!(!ask(&weir, 0, &request("kid", None)).await.unwrap().allowed);
    pass(&weir, 1000).await;

    assert_eq!(left(&weir).await, 100_000 - 101);
    assert_eq!(
        usage(&weir, "entity=u").await[0]["consumed"]["requests"],
        101
    );
}

#[tokio::test(start_paused = true)]
async fn a_bypassed_bucket_is_only_counted_and_an_unmetered_one_only_charged() {
    for (rule, remaining, rows) in [
        ("mode: bypass", 100_000, json!(300)),
        ("metered: false", 99_700, json!(null)),
    ] {
        let weir = tuned(&QUOTA.replacen('{', &format!("{{{rule}, "), 1)).await;
        assert_eq!(burst(&weir, 300).await, 300);
        pass(&weir, 1000).await;

        assert!(writes(&weir) < 60, "{rule}");
        assert_eq!(left(&weir).await, remaining);
        assert_eq!(
            usage(&weir, "entity=u").await[0]["consumed"]["requests"],
            rows
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_whose_return_outlasts_its_deadline_spends_from_no_batch() {
    let weir = tuned(
        "{prefetch: true, limits: {q: {capacity: 100000, reset: never}}, entities: {org: {}, u: {parent: org}}}",
    )
    .await;
    burst(&weir, 1).await;
    // The first instance does not know that the parent is spent, so it charges the child and has to return that.
    let rest = Request::new(
        "org".parse().unwrap(),
        "default".parse().unwrap(),
        [("requests".parse().unwrap(), 99_999)].into(),
    );
    assert!(ask(&weir, 1, &rest).await.unwrap().allowed);
    let until = Instant::now() + Duration::from_millis(1200);
    weir.wire.fail_when(move |call| {
        let returns =
            call.operation == "UpdateItem" && call.request.to_string().contains("total_returned");
        (returns && Instant::now() < until).then_some(Fault::Throttled)
    });

    let one = request("u", None);
    let (late, admitted) = tokio::join!(ask(&weir, 0, &one), async {
        pass(&weir, 100).await;
        let reset = weir.post("reset", json!({"entity": "org"})).await;
        reset.expect(200);
        burst(&weir, 1300).await
    });
    assert!(matches!(late, Err(Error::Overloaded(_))), "{late:?}");
    assert_eq!(admitted, 1300);
    pass(&weir, 1000).await;
    assert_eq!(left(&weir).await, 100_000 - 1 - 1300);
}
