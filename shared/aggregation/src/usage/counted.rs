//! What one batch added to the snapshots. A record that was counted before is not in it.

use std::collections::BTreeMap;

use weir_rules::{BucketId, Name};
use weir_store::Delta;

#[derive(Default)]
pub(crate) struct Counted {
    /// Direct usage only. Indirect usage would show one request again for each ancestor.
    amounts: BTreeMap<(BucketId, Name), i128>,
    /// Indirect writes too: a parent is often the hottest bucket.
    writes: BTreeMap<BucketId, usize>,
}

impl Counted {
    pub fn add(&mut self, bucket: &BucketId, delta: &Delta) {
        *self.writes.entry(bucket.clone()).or_default() += 1;
        for (unit, used) in &delta.units {
            let key = (bucket.clone(), unit.clone());
            *self.amounts.entry(key).or_default() += used.direct();
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (key, amount) in other.amounts {
            *self.amounts.entry(key).or_default() += amount;
        }
        for (bucket, writes) in other.writes {
            *self.writes.entry(bucket).or_default() += writes;
        }
    }

    /// Each bucket's direct usage of each unit, in steps and net of refunds.
    pub fn amounts(&self) -> impl Iterator<Item = (&BucketId, &Name, i128)> {
        self.amounts
            .iter()
            .map(|((bucket, unit), amount)| (bucket, unit, *amount))
    }

    pub fn includes(&self, bucket: &BucketId) -> bool {
        self.writes.contains_key(bucket)
    }

    /// How many records were counted.
    pub fn records(&self) -> usize {
        self.writes.values().sum()
    }
}
