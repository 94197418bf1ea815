//! Logs who consumed most in a batch. These are plain log lines and no metrics, since callers choose the names.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use weir_rules::{Name, Quantity};

use super::consumption::Consumption;

/// The most consumers that one batch names: for each unit, and in all.
const MAX_OF_A_UNIT: usize = 5;
const MAX_IN_ALL: usize = 20;

/// Every unit's first comes before any unit's second.
pub(crate) fn log_heaviest(consumption: &[Consumption]) {
    let rankings = rank_by_unit(consumption);
    let at_rank = |rank: usize| rankings.iter().filter_map(move |ranking| ranking.get(rank));
    for consumer in (0..MAX_OF_A_UNIT).flat_map(at_rank).take(MAX_IN_ALL) {
        // A field of `tracing` cannot be an exact decimal.
        let amount = format!(r#"{{"amount":{}}}"#, consumer.amount);
        tracing::info!(
            event = "consumed",
            namespace = &*consumer.bucket.namespace,
            entity = &*consumer.bucket.entity,
            resource = &*consumer.bucket.resource,
            unit = &**consumer.unit,
            json = amount,
        );
    }
}

/// Each unit's consumers, heaviest first.
fn rank_by_unit<'a>(consumption: &'a [Consumption<'a>]) -> Vec<Vec<&'a Consumption<'a>>> {
    let mut by_unit = BTreeMap::<&Name, Vec<&Consumption>>::new();
    for consumer in consumption {
        if consumer.amount > Quantity::default() {
            by_unit.entry(consumer.unit).or_default().push(consumer);
        }
    }
    for ranking in by_unit.values_mut() {
        ranking.sort_by_key(|consumer| Reverse(consumer.amount));
    }
    by_unit.into_values().collect()
}
