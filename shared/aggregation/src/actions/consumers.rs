//! Logs who consumed most in a batch. These are plain log lines and no metrics, since callers choose the names.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use weir_rules::{BucketId, Name};

use crate::usage::Counted;

/// The most consumers that one batch names: for each unit, and in all.
const MAX_OF_A_UNIT: usize = 5;
const MAX_IN_ALL: usize = 20;

struct Consumer<'a> {
    bucket: &'a BucketId,
    unit: &'a Name,
    amount: i128,
}

/// Every unit's first comes before any unit's second.
pub(crate) fn log_heaviest(counted: &Counted) {
    let rankings = rank_by_unit(counted);
    let at_rank = |rank: usize| rankings.iter().filter_map(move |ranking| ranking.get(rank));
    for consumer in (0..MAX_OF_A_UNIT).flat_map(at_rank).take(MAX_IN_ALL) {
        tracing::info!(
            event = "consumed",
            namespace = &*consumer.bucket.namespace,
            entity = &*consumer.bucket.entity,
            resource = &*consumer.bucket.resource,
            unit = &**consumer.unit,
            amount = consumer.amount,
        );
    }
}

/// Each unit's consumers, heaviest first.
fn rank_by_unit(counted: &Counted) -> Vec<Vec<Consumer<'_>>> {
    let mut by_unit = BTreeMap::<&Name, Vec<Consumer>>::new();
    for (bucket, unit, amount) in counted.amounts() {
        if amount > 0 {
            let consumer = Consumer {
                bucket,
                unit,
                amount,
            };
            by_unit.entry(unit).or_default().push(consumer);
        }
    }
    for ranking in by_unit.values_mut() {
        ranking.sort_by_key(|consumer| Reverse(consumer.amount));
    }
    by_unit.into_values().collect()
}
