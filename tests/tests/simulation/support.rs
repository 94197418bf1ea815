use weir_tests::sim::{SeedRun, Tally};

pub fn variable(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| {
        text.parse()
            .unwrap_or_else(|_| panic!("{name}={text:?} is not a number"))
    })
}

/// Panics with every failure. Otherwise gives what happened in all the runs.
pub fn all_hold(runs: impl IntoIterator<Item = SeedRun>) -> Tally {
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
