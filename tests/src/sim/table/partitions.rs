//! Write capacity, which belongs to partitions that many keys share.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::Inner;
use super::protocol::Key;

#[derive(Default)]
pub(super) struct Partitions {
    /// Each one's spare write units, and when that was.
    spare: BTreeMap<u64, (f64, i64)>,
    /// The one with a noisy neighbour on it, which is that of the first bucket to be written.
    noisy: Option<u64>,
}

impl Inner {
    /// Which of these writes are throttled. The others take `cost` units each, and may overdraw their partition:
    /// otherwise a wide transaction could never pass a lowered cap.
    pub(super) fn throttle(&mut self, keys: &[Key], cost: f64, now: i64) -> Vec<bool> {
        let partitions: Vec<_> = keys.iter().map(|key| self.partition_of(key)).collect();
        let mut full = BTreeMap::new();
        for &partition in &partitions {
            full.entry(partition)
                .or_insert_with(|| self.is_full(partition, now));
        }
        for partition in partitions.iter().filter(|partition| !full[partition]) {
            self.partitions
                .spare
                .entry(*partition)
                .and_modify(|(spare, _)| *spare -= cost);
        }
        self.tally
            .add("throttles", full.values().any(|full| *full).into());
        partitions.iter().map(|partition| full[partition]).collect()
    }

    fn partition_of(&mut self, (pk, sk): &Key) -> u64 {
        let mut hasher = DefaultHasher::new();
        pk.hash(&mut hasher);
        let partition = hasher.finish() % self.faults.partitions;
        if sk == "bucket" {
            self.partitions.noisy.get_or_insert(partition);
        }
        partition
    }

    fn is_full(&mut self, partition: u64, now: i64) -> bool {
        let cap = self.faults.partition_cap;
        let (spare, then) = self
            .partitions
            .spare
            .entry(partition)
            .or_insert((cap / 10.0, now));
        *spare = (*spare + (now - *then) as f64 * cap / 1000.0).min(cap / 10.0);
        *then = now;
        *spare < 1.0
            || self.partitions.noisy == Some(partition)
                && self.strikes("throttles for a neighbour", |faults| faults.neighbour)
    }
}
