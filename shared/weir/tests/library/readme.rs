//! The Rust in README.md and docs/clients.md. Each block is copied here, and one test keeps the copies true.

use std::time::Duration;

use weir::{Error, Limiter, Request, testing};
use weir_local::Engine;

#[test]
fn each_block_is_in_this_file() {
    let unspaced = |text: &str| String::from_iter(text.split_whitespace());
    let copies = unspaced(include_str!("readme.rs"));
    for page in [
        include_str!("../../../../README.md"),
        include_str!("../../../../docs/clients.md"),
    ] {
        let (_, blocks) = page.split_once("```rust\n").unwrap();
        for rest in blocks.split("```rust\n") {
            let (block, _) = rest.split_once("```").unwrap();
            // It needs a table on AWS, and scripts/install-check compiles it.
            let block = block.replace("let limiter = weir::Limiter::from_env().await?;", "");
            assert!(copies.contains(&unspaced(&block)), "{block}");
        }
    }
}

async fn call_model() -> u64 {
    730
}

async fn limiter(policy: &str) -> Result<Limiter, Error> {
    testing::limiter(policy, testing::ManualClock::default()).await
}

#[rustfmt::skip]
#[tokio::test(start_paused = true)]
async fn the_readmes_lines_settle_the_true_total() -> Result<(), Error> {
    let limiter = limiter("limits: { daily: { unit: tokens, rate: 1000/day } }").await?;

    let decision = limiter.acquire(&weir::Request::new("key-1", "chat").consume("tokens", 500)).await?;
    if let Some(lease) = decision.lease() {
        limiter.settle(lease, &[("tokens", call_model().await)]).await?;
    }

    let after = limiter.check(&Request::new("key-1", "chat")).await?;
    assert_eq!(after.limits()[0].remaining, 270);
    Ok(())
}

#[rustfmt::skip]
#[tokio::test(start_paused = true)]
async fn money_is_spent_until_it_is_used_up() -> Result<(), Error> {
    let limiter = limiter("{ decimals: { usd: 2 }, limits: { wallet: { unit: usd, capacity: 0.3, reset: never } } }").await?;

    for _ in 0..2 {
        let request = weir::Request::new("ada", "chat").consume_exact("usd", "0.25".parse()?);
        match limiter.acquire(&request).await {
            Ok(decision) => println!("${} left", decision.limits()[0].exact_remaining),
            Err(error) if error.kind() == weir::ErrorKind::UsedUp => println!("top up: {:?}", error.limits()),
            Err(error) => return Err(error),
        }
    }

    let after = limiter.check(&Request::new("ada", "chat")).await?;
    assert_eq!(after.limits()[0].exact_remaining.to_string(), "0.05");
    Ok(())
}

#[rustfmt::skip]
#[tokio::test(start_paused = true)]
async fn the_builder_takes_a_client_and_settings() -> Result<(), Error> {
    let client = Engine::memory().endpoint().client();

    let settings = weir::Settings::default()
        .deadline(Duration::from_millis(250))
        .on_unavailable(weir::OnUnavailable::Allow);
    let limiter = weir::Limiter::builder(&client, "my-table").settings(settings).build()?;

    let error = limiter.acquire(&Request::new("ada", "chat")).await.unwrap_err();
    assert_eq!(error.status(), 500, "a missing table is no outage");
    Ok(())
}

#[rustfmt::skip]
#[tokio::test(start_paused = true)]
async fn a_users_test_passes() -> Result<(), Error> {
    let clock = weir::testing::ManualClock::default();
    let limiter = weir::testing::limiter("limits: { rpm: { rate: 1/min } }", clock.clone()).await?;
    let request = weir::Request::new("ada", "chat");

    assert!(limiter.acquire(&request).await?.is_allowed());
    assert!(!limiter.acquire(&request).await?.is_allowed());
    clock.advance(Duration::from_secs(60));
    assert!(limiter.acquire(&request).await?.is_allowed());
    Ok(())
}
