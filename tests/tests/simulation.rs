//! The simulation's quick runs, and its long ones, which are ignored unless asked for. See docs/simulation.md.

use std::num::NonZero;
use std::sync::Mutex;
use std::time::Duration;

use serde_json::{Value, json};
use weir_local::TABLE;
use weir_tests::sim::{
    Faults, Load, Measured, Plot, Sabotage, SeedRun, Table, Tally, call_table, run_seed, simulate,
};

fn variable(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| {
        text.parse()
            .unwrap_or_else(|_| panic!("{name}={text:?} is not a number"))
    })
}

/// Panics with every failure. Otherwise gives what happened in all the runs.
fn all_hold(runs: impl IntoIterator<Item = SeedRun>) -> Tally {
    let mut tally = Tally::default();
    let mut failures = vec![];
    for run in runs {
        run.tally
            .0
            .into_iter()
            .for_each(|(what, count)| tally.add(what, count));
        failures.extend(run.failure.map(|failure| failure.to_string()));
    }
    assert!(
        failures.is_empty(),
        "{} seeds failed:\n{}",
        failures.len(),
        failures.join("\n")
    );
    tally
}

#[test]
fn the_promises_hold_under_every_fault() {
    let tally = all_hold((0..12).map(|seed| run_seed(seed, None)));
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
        ])
    {
        assert!(tally.of(what) > 0, "no {what} in {tally:?}");
    }
}

/// Few seeds idle for long enough.
#[test]
fn the_promises_hold_when_items_expire() {
    let mut seeds = (0..120).filter(|seed| Plot::of(*seed) == Plot::Lone);
    assert!(seeds.any(|seed| all_hold([run_seed(seed, None)]).of("expiries") > 0));
}

#[test]
fn a_seed_gives_the_same_trace_twice() {
    for seed in [1, 4] {
        let trace = run_seed(seed, None).trace;
        assert!(trace.len() > 50);
        assert!(trace == run_seed(seed, None).trace);
    }
}

fn assert_caught(sabotage: Sabotage, plot: Plot, by: &[&str]) {
    let mut seeds = (0..120).filter(|seed| Plot::of(*seed) == plot);
    let caught = seeds
        .find_map(|seed| run_seed(seed, Some(sabotage)).failure)
        .expect("no seed noticed");
    assert!(
        by.iter().any(|check| caught.cause.starts_with(check)),
        "{caught}"
    );
    assert!(
        caught
            .to_string()
            .contains(&format!("WEIR_SIM_SEED={} cargo test", caught.seed))
    );
    all_hold([run_seed(caught.seed, None)]);
}

#[test]
fn charges_that_ignore_the_seal_are_caught() {
    assert_caught(
        Sabotage::Seal,
        Plot::Lone,
        &["over-admission", "minted tokens"],
    );
}

#[test]
fn usage_that_ignores_the_watermark_is_caught() {
    assert_caught(Sabotage::Watermark, Plot::Lone, &["wrong usage"]);
}

#[test]
fn settlements_that_ignore_the_marker_are_caught() {
    assert_caught(
        Sabotage::Marker,
        Plot::Team,
        &["wrong charge", "minted tokens"],
    );
}

#[test]
fn a_transaction_holds_its_items_against_other_writes() {
    simulate(0, async {
        let table = Table::new(0, 0).await;
        let put =
            |pk: &str| json!({"TableName": TABLE, "Item": {"pk": {"S": pk}, "sk": {"S": "x"}}});
        let both = |a, b| json!({"TransactItems": [{"Put": put(a)}, {"Put": put(b)}]});
        let call = async |after: u64, operation: &str, request: Value| {
            tokio::time::sleep(Duration::from_millis(after)).await;
            let (status, body) =
                call_table(table.clone(), operation.into(), request.to_string().into())
                    .await
                    .unwrap();
            (status, serde_json::from_str::<Value>(&body).unwrap())
        };
        let (first, plain, second, later) = tokio::join!(
            call(0, "TransactWriteItems", both("a", "b")),
            call(5, "PutItem", put("a")),
            call(5, "TransactWriteItems", both("c", "b")),
            call(20, "PutItem", put("a")),
        );
        assert_eq!((first.0, later.0), (200, 200));
        assert!(
            plain.1["__type"]
                .as_str()
                .unwrap()
                .ends_with("#TransactionConflictException")
        );
        assert_eq!(
            second.1["CancellationReasons"],
            json!([{"Code": "None"}, {"Code": "TransactionConflict"}])
        );
    });
}

/// Warm throughput of 40,000 writes a second.
fn warm_table() -> Faults {
    Faults {
        partitions: 40,
        ..Faults::default()
    }
}

fn measure(load: Load) -> Measured {
    let measured = Load {
        seed: variable("WEIR_SIM_SEED").unwrap_or(0),
        ..load
    }
    .run()
    .unwrap();
    println!("{measured:?}");
    measured
}

fn ratio(name: &str, part: u64, whole: u64) -> f64 {
    let ratio = part as f64 / whole as f64;
    println!("{name}: {ratio:.4}");
    ratio
}

/// Half of a limit that holds `burst_seconds` of its rate. Gives the writes for each admission in the last second.
fn within_the_limit(per_second: u64, burst_seconds: u64, seconds: u64) -> f64 {
    let limit_per_minute = per_second * 120;
    let capacity = per_second * 2 * burst_seconds;
    let from_second = seconds - 1;
    let load = Load {
        per_second,
        seconds,
        from_second,
        limit_per_minute,
        capacity,
        ..Load::default()
    };
    let run = measure(Load {
        then_quiet: true,
        faults: warm_table(),
        ..load
    });
    let admitted = ratio("admitted", run.admitted, run.requests);
    let cost = ratio("writes each", run.writes, run.admitted);
    assert!(admitted >= 0.999);
    assert!(run.shards > 1 && run.one_shard_after.is_some());
    cost
}

/// Three times a limit that holds one second's worth.
fn over_the_limit(limit: u64, from_second: u64, seconds: u64) {
    let per_second = limit * 3;
    let limit_per_minute = limit * 60;
    let load = Load {
        per_second,
        seconds,
        from_second,
        limit_per_minute,
        capacity: limit,
        ..Load::default()
    };
    let run = measure(Load {
        faults: warm_table(),
        ..load
    });
    let admitted = ratio("of the ideal", run.admitted, run.ideal);
    let cost = ratio("writes each", run.writes, run.admitted);
    assert!(admitted >= 0.97 && cost <= 1.5);
}

fn flood(per_second: u64, seconds: u64) -> Measured {
    let run = measure(Load {
        per_second,
        seconds,
        limit_per_minute: 10,
        capacity: 10,
        empty: true,
        ..Load::default()
    });
    // The cost goes by the fleet, not by the rate: each instance looks about once a second.
    assert!(
        ratio(
            "calls an instance a second",
            run.calls,
            run.instances as u64 * seconds
        ) < 2.0
    );
    assert_eq!(run.shards, 1);
    run
}

#[test]
fn a_busy_bucket_grows_and_shrinks_again() {
    assert!(within_the_limit(500, 60, 3) <= 1.1);
}

#[test]
fn a_bucket_over_its_limit_admits_what_it_can_cheaply() {
    over_the_limit(200, 1, 4);
}

#[test]
fn a_flood_is_refused_from_memory() {
    flood(2000, 20);
}

#[test]
fn a_quiet_key_does_not_grow_for_a_noisy_neighbour() {
    let load = Load {
        per_second: 5,
        seconds: 40,
        limit_per_minute: 600_000,
        capacity: 600_000,
        ..Load::default()
    };
    let run = measure(Load {
        faults: Faults {
            neighbour: 0.5,
            ..Faults::default()
        },
        ..load
    });
    assert!(run.throttles > 0);
    assert!(run.shards <= 4);
    assert!(ratio("admitted", run.admitted, run.requests) >= 0.97);
}

/// Nothing else can make it grow: no transaction meets another, and the cap keeps the rate of writes modest.
#[test]
fn a_bucket_that_only_transactions_write_grows_when_throttled() {
    let faults = Faults {
        partition_cap: 500.0,
        hold_ms: 0,
        ..warm_table()
    };
    let load = Load {
        per_second: 330,
        seconds: 3,
        from_second: 2,
        keyed: true,
        faults,
        ..Load::default()
    };
    let run = measure(Load {
        limit_per_minute: 600_000,
        capacity: 600_000,
        ..load
    });
    assert!(run.shards > 1);
    assert!(ratio("admitted", run.admitted, run.requests) >= 0.99);
}

#[test]
#[ignore = "a long run"]
fn full_load_within_the_limit() {
    assert!(within_the_limit(10_000, 60, 4) <= 1.1);
}

/// The advance is at most a tenth of the capacity, so here it lasts a few writes only.
#[test]
#[ignore = "a long run"]
fn full_load_with_little_burst() {
    assert!(within_the_limit(10_000, 1, 4) <= 1.15);
}

#[test]
#[ignore = "a long run"]
fn full_load_over_the_limit() {
    over_the_limit(5000, 3, 5);
}

#[test]
#[ignore = "a long run"]
fn full_load_on_an_empty_bucket() {
    let run = flood(10_000, 20);
    assert!(ratio("calls a request", run.calls, run.requests) < 0.02);
}

#[test]
#[ignore = "a long run"]
fn full_load_of_settlements_under_one_parent() {
    let load = Load {
        per_second: 1000,
        seconds: 7,
        from_second: 5,
        keys: 200,
        ..Load::default()
    };
    let run = measure(Load {
        limit_per_minute: 120_000,
        capacity: 120_000,
        faults: warm_table(),
        ..load
    });
    ratio("writes a call", run.writes, run.requests);
    assert!(ratio("succeeded", run.admitted, run.requests) >= 0.999);
}

#[test]
#[ignore = "a long run"]
fn many_seeds() {
    if let Some(seed) = variable("WEIR_SIM_SEED") {
        let run = run_seed(seed, None);
        println!("{}", run.trace.join("\n"));
        all_hold([run]);
        return;
    }
    let seeds = variable("WEIR_SIM_SEEDS").unwrap_or(1000);
    let plot = std::env::var("WEIR_SIM_PLOT").ok();
    let wanted = |seed: &u64| {
        plot.as_ref()
            .is_none_or(|plot| *plot == format!("{:?}", Plot::of(*seed)))
    };
    let seeds: Vec<_> = (0..seeds).filter(wanted).collect();
    assert!(!seeds.is_empty(), "no seed has the plot {plot:?}");
    let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
    let threads =
        variable("WEIR_SIM_THREADS").map_or_else(cores, |threads| threads.max(1) as usize);
    let queue = Mutex::new(seeds.iter());
    let share = || -> Vec<_> {
        let taken = std::iter::from_fn(|| queue.lock().unwrap().next());
        taken
            .map(|seed| SeedRun {
                trace: vec![],
                ..run_seed(*seed, None)
            })
            .collect()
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
