//! The checks can fail: each test has the table ignore a safeguard.

use weir_tests::sim::{Plot, Sabotage, run_seed};

use crate::support::all_hold;

fn assert_caught(sabotage: Sabotage, plot: Plot, by: &[&str]) {
    let mut seeds = (0..360).filter(|seed| Plot::of(*seed) == plot);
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
fn checkpoints_that_ignore_the_revision_are_caught() {
    assert_caught(Sabotage::Revision, Plot::Quarters, &["wrong usage"]);
}

#[test]
fn a_regroup_that_forgets_its_crossings_is_caught() {
    assert_caught(Sabotage::Crossings, Plot::Alerts, &["lost alert"]);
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
fn holds_that_ignore_the_balance_are_caught() {
    assert_caught(Sabotage::Balance, Plot::Holds, &["too many holders"]);
}

#[test]
fn rolling_charges_that_ignore_the_balance_are_caught() {
    assert_caught(Sabotage::Balance, Plot::Rolling, &["overfull stretch"]);
}

#[test]
fn credit_that_is_added_twice_is_caught() {
    assert_caught(Sabotage::Marker, Plot::Credit, &["wrong credit"]);
}

#[test]
fn credit_that_is_deleted_is_caught() {
    assert_caught(Sabotage::Permanence, Plot::Credit, &["wrong credit"]);
}
