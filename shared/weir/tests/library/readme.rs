//! The README's lines of Rust.

use weir::{Error, Limiter, Request, testing};

async fn call_model() -> u64 {
    730
}

#[rustfmt::skip]
async fn as_in_the_readme(limiter: &Limiter) -> Result<(), Error> {
    let decision = limiter.acquire(&weir::Request::new("key-1", "chat").consume("tokens", 500)).await?;
    if let Some(lease) = decision.lease() {
        limiter.settle(lease, &[("tokens", call_model().await)]).await?;
    }
    Ok(())
}

#[tokio::test]
async fn the_readmes_lines_settle_the_true_total() {
    let readme = include_str!("../../../../README.md");
    let (_, block) = readme.split_once("```rust\n").unwrap();
    // The first line makes the limiter from the environment.
    for line in block.lines().skip(1).take_while(|line| *line != "```") {
        assert!(include_str!("readme.rs").contains(line), "{line}");
    }

    let policy = "limits: { daily: { unit: tokens, rate: 1000/day } }";
    let clock = testing::ManualClock::default();
    let limiter = testing::limiter(policy, clock).await.unwrap();
    as_in_the_readme(&limiter).await.unwrap();
    let after = limiter.check(&Request::new("key-1", "chat")).await.unwrap();
    assert_eq!(after.limits()[0].remaining, 270);
}
