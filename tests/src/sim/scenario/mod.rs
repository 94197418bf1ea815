//! One seed's run: a plot under faults, then calm, then the checks.

mod alerts;
mod bursts;
mod child_plans;
mod credit;
mod holds;
mod late_replies;
mod longer_quota;
mod overload;
mod plans;
mod prefetch;
mod quarters;
mod races;
mod story;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::checked::Checked;
use super::time::simulate;
use super::{Sabotage, Tally};
use story::Story;

/// What a seed is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plot {
    Lone,
    Team,
    Plans,
    LongerQuota,
    Races,
    SlowTable,
    Throttled,
    LateReplies,
    Holds,
    Rolling,
    Credit,
    ChildPlans,
    Quarters,
    Alerts,
    Prefetch,
}

impl Plot {
    pub fn of(seed: u64) -> Self {
        use Plot::*;
        let turns = [
            Lone,
            Team,
            Plans,
            LongerQuota,
            Races,
            SlowTable,
            Throttled,
            LateReplies,
            Lone,
            Team,
            Prefetch,
            Quarters,
            Holds,
            Credit,
            Rolling,
            ChildPlans,
            Alerts,
            Credit,
        ];
        turns[seed as usize % turns.len()]
    }

    async fn tell(self, story: &mut Story) -> Checked {
        match self {
            Self::Lone => Box::pin(bursts::tell(story, false)).await,
            Self::Team => Box::pin(bursts::tell(story, true)).await,
            Self::Plans => Box::pin(plans::tell(story)).await,
            Self::LongerQuota => Box::pin(longer_quota::tell(story)).await,
            Self::Races => Box::pin(races::tell(story)).await,
            Self::SlowTable => Box::pin(overload::slow_table(story)).await,
            Self::Throttled => Box::pin(overload::throttled(story)).await,
            Self::LateReplies => Box::pin(late_replies::tell(story)).await,
            Self::Holds => Box::pin(holds::tell(story)).await,
            Self::Rolling => Box::pin(bursts::rolling(story)).await,
            Self::Credit => Box::pin(credit::tell(story)).await,
            Self::ChildPlans => Box::pin(child_plans::tell(story)).await,
            Self::Quarters => Box::pin(quarters::tell(story)).await,
            Self::Alerts => Box::pin(alerts::tell(story)).await,
            Self::Prefetch => Box::pin(prefetch::tell(story)).await,
        }
    }
}

#[derive(Debug, Default)]
pub struct SeedRun {
    pub tally: Tally,
    /// Every call, write and answer, in order. Only [`trace_seed`] keeps them.
    pub trace: Vec<String>,
    pub failure: Option<FailedSeed>,
}

#[derive(Clone, Debug)]
pub struct FailedSeed {
    pub seed: u64,
    pub cause: String,
}

impl fmt::Display for FailedSeed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seed, cause } = self;
        let plot = Plot::of(*seed);
        let command = "cargo test --release --workspace --test simulation -- --ignored --nocapture many_seeds";
        write!(
            f,
            "seed {seed} ({plot:?}): {cause}\nReproduce it, with a trace: WEIR_SIM_SEED={seed} {command}"
        )
    }
}

pub fn run_seed(seed: u64, sabotage: Option<Sabotage>) -> SeedRun {
    run_to_its_end(seed, run(seed, sabotage, None))
}

/// The same run, with its trace.
pub fn trace_seed(seed: u64) -> SeedRun {
    run_to_its_end(seed, run(seed, None, Some(vec![])))
}

fn run_to_its_end(seed: u64, run: impl Future<Output = SeedRun>) -> SeedRun {
    let panicked = |_| SeedRun {
        failure: Some(FailedSeed {
            seed,
            cause: "a panic".into(),
        }),
        ..SeedRun::default()
    };
    catch_unwind(AssertUnwindSafe(|| simulate(seed, run))).unwrap_or_else(panicked)
}

async fn run(seed: u64, sabotage: Option<Sabotage>, trace: Option<Vec<String>>) -> SeedRun {
    let mut story = Story::new(seed).await;
    let world = story.world.clone();
    world.table.lock().sabotage = sabotage;
    world.table.lock().trace = trace;
    let told = tokio::select! {
        biased;
        () = world.table.runaway.notified() => Err("runaway: the calls to the table do not end".into()),
        told = Plot::of(seed).tell(&mut story) => told,
    };
    let failure = told.err().map(|cause| FailedSeed { seed, cause });
    let mut table = world.table.lock();
    SeedRun {
        tally: table.tally.clone(),
        trace: table.trace.take().unwrap_or_default(),
        failure,
    }
}
