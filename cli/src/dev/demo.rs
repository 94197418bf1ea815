//! `--demo`: an LLM gateway's last week, played through the real routes and aggregator on a clock of its own.

mod gateway;
mod story;

use std::{sync::Arc, time::Duration};

use weir_aggregation::Aggregator;
use weir_api::AcquireBody;
use weir_limiter::{Limiter, Settings};
use weir_local::{Endpoint, ManualClock, Stream};
use weir_rules::Time;

use self::{gateway::Gateway, story::Story};
use super::poller::StreamPoller;
use crate::exit::Failure;
use crate::output::{progress, terminal};

/// The most that DynamoDB gives at once. Large batches make for few writes.
const BATCH_SIZE: usize = 1000;

/// Fills an empty table with what happened up to `now`. Gives the stream from where that ends.
pub async fn seed(endpoint: &Endpoint, now: Time) -> Result<Stream, Failure> {
    if now.millis() < story::PERIOD_AGE {
        return Err(format!("--demo needs some days before {now}: start the clock later").into());
    }
    // A closed output is no reason to stop.
    let _ =
        terminal::eprint_lines(
            ["Playing a week of an LLM gateway's traffic, for the demo.".into()],
        );
    let played = progress::timed("Playing", play(endpoint, now)).await;
    played.map_err(|cause| format!("cannot make the demo: {cause}").into())
}

/// A request that the demo admits.
pub fn example() -> Option<AcquireBody> {
    serde_json::from_str(story::EXAMPLE).ok()
}

async fn play(endpoint: &Endpoint, now: Time) -> Result<Stream, Failure> {
    let clock = Arc::new(ManualClock::new(now));
    // No answer may depend on chance, on the environment, or on how busy the machine is.
    let settings = Settings {
        deadline: Duration::from_secs(60),
        tuning: false,
        seed: Some(0),
        ..Settings::default()
    };
    let limiter = Arc::new(Limiter::new(endpoint.store(), clock.clone(), settings));
    Story::new(Gateway::new(limiter.clone(), clock.clone()), now)
        .play()
        .await?;
    clock.set(now);
    limiter.finish().await;
    let poller = StreamPoller::new(endpoint.stream(), Aggregator::new(limiter, "local".into()));
    poller.catch_up(BATCH_SIZE, false).await?;
    Ok(poller.into_stream())
}
