//! One busy key, on the real clock: the work that is compared with Redis.

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use weir::{Limiter, Request};

use crate::error::BoxError;
use crate::figures::{Answer, measure, timed};
use crate::rig::Rig;

const WARM_UP: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Options {
    /// Of a table that nothing has used yet
    port: u16,
    milliseconds: u64,
    callers: usize,
    /// Each caller's requests a second. By default it never pauses.
    pace: Option<NonZeroU32>,
    #[arg(long)]
    prefetch: bool,
}

pub async fn run(options: Options) -> Result<(), BoxError> {
    let rig = Rig::at(options.port);
    let prefetch = if options.prefetch {
        "prefetch: true"
    } else {
        ""
    };
    let policy = format!("limits: {{ rpm: {{ rate: 1000000000/min }} }}\n{prefetch}");
    rig.create_table(&policy).await?;
    let limiter = rig.instance()?;
    let callers = |time| {
        let (limiter, end) = (&limiter, Instant::now() + time);
        (0..options.callers).map(move |_| call_until(limiter, end, options.pace))
    };

    measure(callers(WARM_UP)).await?;
    rig.take_bills()?;
    let mut figures = measure(callers(Duration::from_millis(options.milliseconds))).await?;
    // Giving back what was prefetched is part of its cost.
    limiter.shutdown().await;
    figures["bills"] = rig.take_bills()?;
    println!("{figures}");
    Ok(())
}

async fn call_until(
    limiter: &Limiter,
    end: Instant,
    pace: Option<NonZeroU32>,
) -> Result<Vec<Answer>, BoxError> {
    let mut ticks = pace.map(|pace| tokio::time::interval(Duration::from_secs(1) / pace.get()));
    let mut answers = vec![];
    while Instant::now() < end {
        match &mut ticks {
            Some(ticks) => drop(ticks.tick().await),
            // A decision from memory never yields, so the limiter's own tasks would get no turn.
            None => tokio::task::coop::consume_budget().await,
        }
        answers.push(timed(limiter, || Request::new("key-0", "chat")).await?);
    }
    Ok(answers)
}
