//! Steady loads, and what they cost.

use weir_tests::sim::{Faults, Load, Measured};

use crate::support::variable;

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
    // The cost goes by the fleet, not by the rate: each instance looks about once a second, and stores its counts
    // every 5 s.
    assert!(
        ratio(
            "calls an instance a second",
            run.calls,
            run.instances as u64 * seconds
        ) < 2.2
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

/// Each write finds the few tokens that came during the last, so the requests that wait never find the bucket empty.
#[test]
fn a_process_over_a_fast_limit_refuses_rather_than_queues() {
    let run = measure(Load {
        per_second: 900,
        seconds: 4,
        from_second: 1,
        limit_per_minute: 600 * 60,
        capacity: 150,
        prefetchers: 1,
        ..Load::default()
    });
    assert_eq!(run.failed, 0);
    assert!(ratio("of the ideal", run.admitted, run.ideal) >= 0.95);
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
fn full_load_in_its_first_second() {
    let run = measure(Load {
        per_second: 10_000,
        seconds: 1,
        limit_per_minute: 1_200_000,
        capacity: 1_200_000,
        faults: warm_table(),
        ..Load::default()
    });
    assert!(ratio("failed", run.requests - run.admitted, run.requests) < 0.01);
}

#[test]
#[ignore = "a long run"]
fn full_load_over_the_limit() {
    over_the_limit(5000, 3, 5);
}

/// Eight processes, on a limit of 50,000 a second that holds one second's worth.
fn prefetched(per_second: u64) -> Measured {
    measure(Load {
        per_second,
        seconds: 8,
        from_second: 4,
        limit_per_minute: 50_000 * 60,
        capacity: 50_000,
        prefetchers: 8,
        ..Load::default()
    })
}

#[test]
#[ignore = "a long run"]
fn full_load_with_prefetch() {
    let run = prefetched(50_000);
    ratio("writes each", run.writes, run.admitted);
    assert!(ratio("admitted", run.admitted, run.requests) >= 0.99);
}

#[test]
#[ignore = "a long run"]
fn full_load_with_prefetch_over_the_limit() {
    let run = prefetched(75_000);
    ratio("writes each", run.writes, run.admitted);
    assert!(ratio("of the ideal", run.admitted, run.ideal) >= 0.97);
    assert!(ratio("failed", run.failed, run.requests) < 0.005);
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
