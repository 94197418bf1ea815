//! The snapshots that this aggregator has lately found to have checkpoints.
//!
//! A write that stays in its quarter needs nothing, provided that the quarter was opened. Just after an upgrade, or
//! after a lost record, it was not. So the first such write of each item and day costs a read, and this saves the rest.

use quick_cache::sync::Cache;
use weir_rules::Time;
use weir_store::BucketItemId;

/// About 20 MB. Past it, a batch costs half a read unit for each item that was forgotten.
const CAPACITY: usize = 100_000;

pub(crate) struct Followed(Cache<(BucketItemId, Time), u64>);

impl Default for Followed {
    fn default() -> Self {
        Self(Cache::new(CAPACITY))
    }
}

impl Followed {
    /// The item's last version of that day that was reported in metrics.
    pub fn reported(&self, id: &BucketItemId, day: Time) -> Option<u64> {
        self.0.get(&(id.clone(), day))
    }

    pub fn follow(&self, id: &BucketItemId, day: Time, reported: u64) {
        self.0.insert((id.clone(), day), reported);
    }
}
