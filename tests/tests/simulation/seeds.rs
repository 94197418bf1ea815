//! Whole runs, each of one seed.

use std::num::NonZero;
use std::sync::Mutex;

use weir_tests::sim::{Plot, SeedRun, run_seed, trace_seed};

use crate::support::{all_hold, variable};

#[test]
fn the_promises_hold_under_every_fault() {
    let tally = all_hold((0..18).map(|seed| run_seed(seed, None)));
    let faults = [
        "stalls",
        "throttles",
        "stale reads",
        "rejections",
        "lost replies",
        "conflicts",
        "crashes",
    ];
    for what in faults
        .into_iter()
        .chain(["redeliveries", "regroups", "refused", "replayed"])
        .chain([
            "keyed acquires",
            "settlements",
            "releases",
            "records",
            "throttles for a neighbour",
            "overtaking replies",
            "degraded",
            "changes",
            "refused changes",
            "renewals",
            "late renewals",
            "top-ups",
            "take-backs",
            "locks",
            "waived",
            "alerts",
            "refused entries",
            "counted refusals",
        ])
    {
        assert!(tally.of(what) > 0, "no {what} in {tally:?}");
    }
}

/// Runs a plot's seeds until all these things have happened.
fn holds_through(plot: Plot, events: &[&str]) {
    let mut missing = events.to_vec();
    let done = (0..360).filter(|seed| Plot::of(*seed) == plot).any(|seed| {
        let tally = all_hold([run_seed(seed, None)]);
        missing.retain(|event| tally.of(event) == 0);
        missing.is_empty()
    });
    assert!(done, "no {missing:?}");
}

#[test]
fn usage_is_exact_across_quarters_midnights_and_expiries() {
    holds_through(
        Plot::Quarters,
        &[
            "steps to the next quarter",
            "steps over midnight",
            "steps back a quarter",
            "steps back over midnight",
            "expiries",
            "snapshots that were behind",
            "snapshots that were complete with the stream stopped",
        ],
    );
}

#[test]
fn prefetch_keeps_its_bounds_through_crashes() {
    holds_through(
        Plot::Prefetch,
        &[
            "admitted from memory",
            "crashed prefetchers",
            "refused",
            "settlements",
        ],
    );
}

#[test]
fn a_seed_gives_the_same_trace_twice() {
    for seed in [1, 4] {
        let trace = trace_seed(seed).trace;
        assert!(trace.len() > 50);
        assert!(trace == trace_seed(seed).trace);
    }
}

#[test]
#[ignore = "a long run"]
fn many_seeds() {
    if let Some(seed) = variable("WEIR_SIM_SEED") {
        let run = trace_seed(seed);
        println!("{}", run.trace.join("\n"));
        all_hold([run]);
        return;
    }
    let first = variable("WEIR_SIM_FIRST").unwrap_or(0);
    let count = variable("WEIR_SIM_SEEDS").unwrap_or(1000);
    let plot = std::env::var("WEIR_SIM_PLOT").ok();
    let wanted = |seed: &u64| {
        plot.as_ref()
            .is_none_or(|plot| *plot == format!("{:?}", Plot::of(*seed)))
    };
    let seeds: Vec<_> = (first..first + count).filter(wanted).collect();
    assert!(!seeds.is_empty(), "no seed has the plot {plot:?}");
    let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
    let threads =
        variable("WEIR_SIM_THREADS").map_or_else(cores, |threads| threads.max(1) as usize);
    let queue = Mutex::new(seeds.iter());
    let share = || -> Vec<_> {
        let taken = std::iter::from_fn(|| queue.lock().unwrap().next());
        let report = |run: &SeedRun| run.failure.iter().for_each(|failure| println!("{failure}"));
        let runs = taken.map(|seed| run_seed(*seed, None));
        runs.inspect(report).collect()
    };
    let runs: Vec<_> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(share)).collect();
        workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap())
            .collect()
    });
    println!("{} seeds hold: {:#?}", seeds.len(), all_hold(runs).0);
}
