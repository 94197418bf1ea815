//! What one batch used, for metrics and logs.

use std::collections::{BTreeMap, BTreeSet};

use weir_rules::{BucketId, Name};
use weir_store::Delta;

#[derive(Default)]
pub(crate) struct Counted {
    /// Direct usage only. Indirect usage would show one request again for each ancestor.
    amounts: BTreeMap<(BucketId, Name), i128>,
    /// Those with indirect usage too: a parent is often the hottest bucket.
    buckets: BTreeSet<BucketId>,
}

impl Counted {
    pub fn add(&mut self, bucket: &BucketId, delta: &Delta) {
        for (unit, used) in &delta.units {
            self.buckets.insert(bucket.clone());
            let key = (bucket.clone(), unit.clone());
            *self.amounts.entry(key).or_default() += used.direct();
        }
    }

    /// Each bucket's direct usage of each unit, in steps and net of refunds.
    pub fn amounts(&self) -> impl Iterator<Item = (&BucketId, &Name, i128)> {
        self.amounts
            .iter()
            .map(|((bucket, unit), amount)| (bucket, unit, *amount))
    }

    pub fn includes(&self, bucket: &BucketId) -> bool {
        self.buckets.contains(bucket)
    }
}
