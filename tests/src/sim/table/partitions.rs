//! Write capacity, which belongs to partitions that many keys share.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::protocol::ItemKey;
use crate::sim::Faults;

#[derive(Default)]
pub(super) struct Partitions {
    /// Each one's spare write units, and when that was.
    spare: BTreeMap<u64, (f64, i64)>,
    /// The one with a noisy neighbour on it, which is that of the first bucket to be written.
    noisy: Option<u64>,
}

impl Partitions {
    pub fn holding(&mut self, (pk, sk): &ItemKey, faults: &Faults) -> u64 {
        let mut hasher = DefaultHasher::new();
        pk.hash(&mut hasher);
        let partition = hasher.finish() % faults.partitions;
        if sk == "bucket" {
            self.noisy.get_or_insert(partition);
        }
        partition
    }

    pub fn is_full(&mut self, partition: u64, faults: &Faults, now: i64) -> bool {
        let cap = faults.partition_cap;
        let (spare, then) = self.spare.entry(partition).or_insert((cap / 10.0, now));
        *spare = (*spare + (now - *then) as f64 * cap / 1000.0).min(cap / 10.0);
        *then = now;
        *spare < 1.0
    }

    pub fn is_noisy(&self, partition: u64) -> bool {
        self.noisy == Some(partition)
    }

    pub fn spend(&mut self, partition: u64, cost: f64) {
        self.spare
            .entry(partition)
            .and_modify(|(spare, _)| *spare -= cost);
    }
}
