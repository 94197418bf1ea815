//! Decimal amounts, credit, and the limits that show in `Limit`'s later fields.

use std::sync::Arc;
use std::time::Duration;

use weir::testing::{self, ManualClock};
use weir::{Amount, Clock, ErrorKind, Limit, Limiter, Request};
use weir_api::Expires;
use weir_control::{Apply, Control};
use weir_local::{Engine, TABLE};
use weir_rules::{BucketId, Namespace};

const POLICY: &str = "
decimals: { usd: 6 }
prices: { usd: { tokens: 2.50/1M } }
limits: { budget: { unit: usd, capacity: 10.5, reset: never } }";

fn amount(text: &str) -> Amount {
    text.parse().unwrap()
}

async fn limiter(policy: &str) -> Limiter {
    testing::limiter(policy, ManualClock::default())
        .await
        .unwrap()
}

async fn budget(limiter: &Limiter, entity: &str) -> Limit {
    let decision = limiter.check(&Request::new(entity, "chat")).await.unwrap();
    decision.limits().remove(0)
}

#[test]
fn amounts_compare_by_value_and_print_every_digit() {
    let rising = [
        "-1e30", "-1.5", "-1.25", "-1e-24", "0", "1e-24", "0.09", "0.1", "1", "1e30",
    ]
    .map(amount);
    assert!(rising.is_sorted_by(|low, high| low < high));
    assert_eq!(amount("5.0"), Amount::from(5));
    assert_eq!(amount("1e-05").to_string(), "0.00001");
    assert_eq!(format!("{:8.2}", amount("-125.5")), "  -125.5");
    for text in ["", "1,5", "NaN", "$1"] {
        let error = weir::Error::from(text.parse::<Amount>().unwrap_err());
        assert_eq!(error.kind(), ErrorKind::InvalidRequest);
    }
}

#[tokio::test(start_paused = true)]
async fn money_is_exact_and_the_whole_number_fields_round_down() {
    let limiter = limiter(POLICY).await;
    let request = Request::new("ada", "chat")
        .consume("usd", 1)
        .consume_exact("tokens", amount("1000.0"))
        .also(Request::new("bob", "chat").consume_exact("usd", amount("0.1")));
    let decision = limiter.acquire(&request).await.unwrap();
    let ada = budget(&limiter, "ada").await;
    assert_eq!(
        [ada.exact_capacity, ada.exact_remaining],
        ["10.5", "9.4975"].map(amount)
    );
    assert_eq!((ada.capacity, ada.remaining), (10, 9));

    let totals: [&[_]; 2] = [&[("usd", amount("0.000001"))], &[("usd", amount("10.75"))]];
    let lease = decision.lease().unwrap();
    limiter.settle_each_exact(lease, &totals).await.unwrap();
    assert_eq!(
        budget(&limiter, "ada").await.exact_remaining,
        amount("10.497499")
    );
    let bob = budget(&limiter, "bob").await;
    assert_eq!((bob.exact_remaining, bob.remaining), (amount("-0.25"), -1));
}

#[tokio::test(start_paused = true)]
async fn an_amount_that_its_unit_cannot_have_is_refused_and_changes_nothing() {
    let limiter = limiter(POLICY).await;
    let open = limiter.acquire(&Request::new("ada", "chat")).await.unwrap();
    for (unit, text, cause) in [
        ("usd", "0.0000001", "6 decimal places"),
        ("usd", "-1", "from 0"),
        ("usd", "1e10", "10^9"),
        ("tokens", "0.5", "whole number"),
    ] {
        let request = Request::new("ada", "chat").consume_exact(unit, amount(text));
        let totals = [(unit, amount(text))];
        for error in [
            limiter.acquire(&request).await.unwrap_err(),
            limiter
                .settle_exact(open.lease().unwrap(), &totals)
                .await
                .unwrap_err(),
        ] {
            assert_eq!(error.kind(), ErrorKind::InvalidRequest);
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
    assert_eq!(
        budget(&limiter, "ada").await.exact_remaining,
        amount("10.5")
    );
}

#[tokio::test(start_paused = true)]
async fn a_lifetime_quota_that_is_used_up_is_an_error_with_its_figures() {
    let limiter = limiter(POLICY).await;
    let request = Request::new("ada", "chat").consume("usd", 10);
    assert!(limiter.acquire(&request).await.unwrap().is_allowed());
    for outcome in [
        limiter.check(&request).await,
        limiter.acquire(&request).await,
    ] {
        let error = outcome.unwrap_err();
        assert_eq!(
            (error.kind(), error.status(), error.code()),
            (ErrorKind::UsedUp, 402, "used-up")
        );
        let budget = &error.limits()[0];
        assert!(budget.exceeded);
        assert_eq!(budget.exact_remaining, amount("0.5"));
        assert_eq!(budget.credits, Some(amount("0")));
    }
}

#[tokio::test(start_paused = true)]
async fn credit_shows_as_its_part_of_what_remains() {
    let engine = Engine::memory();
    let store = engine.store().await.unwrap();
    let clock = weir_local::ManualClock::new("2024-01-01T00:00:00Z".parse().unwrap());
    let admin = weir_limiter::Limiter::new(store.clone(), Arc::new(clock), Default::default());
    let control = Control::new(store, Arc::new(admin));
    let document = weir_document::read(POLICY.replace("never", "billing").as_bytes()).unwrap();
    control
        .apply(&Namespace::default(), document, Apply::default())
        .await
        .unwrap();
    let limiter = Limiter::builder(&engine.endpoint().client(), TABLE)
        .clock(ManualClock::default())
        .build()
        .unwrap();
    assert_eq!(budget(&limiter, "ada").await.credits, None);

    let bucket = BucketId {
        namespace: Namespace::default(),
        entity: "ada".parse().unwrap(),
        resource: "chat".parse().unwrap(),
    };
    let pack = "2.25".parse().unwrap();
    control
        .top_up(
            &bucket,
            "budget".parse().unwrap(),
            pack,
            Expires::Never,
            None,
        )
        .await
        .unwrap();
    for (remaining, credits) in [("6.75", "2.25"), ("0.75", "0.75")] {
        let decision = limiter
            .acquire(&Request::new("ada", "chat").consume("usd", 6))
            .await
            .unwrap();
        let budget = &decision.limits()[0];
        assert_eq!(budget.exact_remaining, amount(remaining));
        assert_eq!(budget.credits, Some(amount(credits)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_shadow_limit_and_a_lock_show_in_the_limits() {
    let clock = ManualClock::default();
    let policy = "limits: { a: { rate: 2/min, lockout: 15min }, b: { rate: 1/min, shadow: true } }";
    let limiter = testing::limiter(policy, clock.clone()).await.unwrap();
    let acquire = async || limiter.acquire(&Request::new("ada", "chat")).await.unwrap();
    assert!(acquire().await.is_allowed());

    let second = acquire().await;
    assert!(second.is_allowed());
    let flags = second
        .limits()
        .into_iter()
        .map(|limit| (limit.shadow, limit.exceeded));
    assert_eq!(Vec::from_iter(flags), [(false, false), (true, true)]);

    let locked_until = acquire().await.limits()[0].locked_until;
    assert_eq!(locked_until, Some(clock.now() + Duration::from_secs(900)));
}
