//! The `testing` feature.

use std::time::Duration;

use weir::testing::{self, ManualClock};
use weir::{Clock, ErrorKind, Request};

const DAY: Duration = Duration::from_secs(86_400);

#[tokio::test(start_paused = true)]
async fn a_quota_counts_exactly_through_a_burst_and_resets_by_the_clock() {
    let clock = ManualClock::default();
    let policy = "limits: { monthly: { capacity: 300, reset: '0 0 1 * *' } }";
    let limiter = testing::limiter(policy, clock.clone()).await.unwrap();
    let request = Request::new("ada", "chat");
    for left in (0..300).rev() {
        let decision = limiter.acquire(&request).await.unwrap();
        assert_eq!(decision.limits()[0].remaining, left);
    }
    let refusal = limiter.acquire(&request).await.unwrap();
    assert_eq!(refusal.limits()[0].resets_at, Some(clock.now() + 31 * DAY));

    let other = testing::limiter(policy, clock.clone()).await.unwrap();
    assert!(other.acquire(&request).await.unwrap().is_allowed());

    clock.advance(31 * DAY);
    assert!(limiter.acquire(&request).await.unwrap().is_allowed());
}

#[tokio::test(start_paused = true)]
async fn a_policy_with_a_mistake_is_refused_with_it() {
    for (policy, cause) in [
        ("limits: { rpm: { rtae: 1/min } }", "rtae"),
        ("entities: { ada: { parent: nobody } }", "nobody"),
    ] {
        let error = testing::limiter(policy, ManualClock::default())
            .await
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidRequest);
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn each_error_has_the_kind_of_its_code() {
    let clock = ManualClock::default();
    let policy = "
resources: { chat: { limits: { rpm: { rate: 10/min } } } }
entities: { eve: { mode: disabled } }";
    let limiter = testing::limiter(policy, clock.clone()).await.unwrap();
    let chat = || Request::new("ada", "chat");
    let acquire = async |request| limiter.acquire(&request).await;
    let settled = acquire(chat().idempotency_key("k")).await.unwrap();
    let settled = settled.lease().unwrap();
    limiter.release(settled).await.unwrap();
    let open = acquire(chat()).await.unwrap();

    let mut errors = vec![
        (
            acquire(Request::new("", "chat")).await.err(),
            ErrorKind::InvalidRequest,
            "invalid-request",
        ),
        (
            acquire(chat().consume("gold", 1)).await.err(),
            ErrorKind::UnknownUnit,
            "unknown-unit",
        ),
        (
            acquire(Request::new("ada", "other")).await.err(),
            ErrorKind::NoPolicy,
            "no-policy",
        ),
        (
            acquire(chat().consume("requests", 11)).await.err(),
            ErrorKind::ExceedsCapacity,
            "exceeds-capacity",
        ),
        (
            acquire(Request::new("eve", "chat")).await.err(),
            ErrorKind::Disabled,
            "disabled",
        ),
        (
            acquire(chat().consume("requests", 2).idempotency_key("k"))
                .await
                .err(),
            ErrorKind::KeyReused,
            "key-reused",
        ),
        (
            limiter.release("forged").await.err(),
            ErrorKind::InvalidLease,
            "invalid-lease",
        ),
        (
            limiter.settle(settled, &[("requests", 2)]).await.err(),
            ErrorKind::AlreadySettled,
            "already-settled",
        ),
    ];
    clock.advance(DAY);
    let late = limiter.release(open.lease().unwrap()).await;
    errors.push((late.err(), ErrorKind::LeaseExpired, "lease-expired"));
    for (error, kind, code) in errors {
        let found = error.map(|error| (error.kind(), error.code()));
        assert_eq!(found, Some((kind, code)));
    }
}
