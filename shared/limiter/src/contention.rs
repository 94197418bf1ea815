//! Whether a call was throttled or outrun by other writers, itself or through a call that it queued with.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use crate::sync::lock;

/// How often the calls in one queue have met contention.
pub(crate) type Tally = Arc<AtomicU64>;

#[derive(Default)]
pub(crate) struct Contention {
    met: AtomicBool,
    /// Each with its count when this call joined.
    shared: Mutex<Vec<(Tally, u64)>>,
}

impl Contention {
    pub fn share(&self, tally: &Tally) {
        lock(&self.shared).push((tally.clone(), tally.load(Relaxed)));
    }

    pub fn meet(&self) {
        self.met.store(true, Relaxed);
        for (tally, _) in lock(&self.shared).iter() {
            tally.fetch_add(1, Relaxed);
        }
    }

    pub fn was_met(&self) -> bool {
        self.met.load(Relaxed)
            || lock(&self.shared)
                .iter()
                .any(|(tally, before)| tally.load(Relaxed) != *before)
    }
}
