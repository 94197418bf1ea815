//! What one instance of the limiter has one of, apart from its caches.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};
use weir_rules::Time;
use weir_store::Store;

use crate::clock::Clock;
use crate::outage::Outage;
use crate::settings::Settings;
use crate::sync::lock;

pub(crate) struct Instance {
    pub store: Store,
    pub settings: Settings,
    pub outage: Outage,
    clock: Arc<dyn Clock>,
    rng: Mutex<fastrand::Rng>,
    numbers: AtomicU64,
    /// Whether the instance is finishing. It has a receiver for each piece of work in progress.
    work: watch::Sender<bool>,
}

impl Instance {
    pub fn new(store: Store, clock: Arc<dyn Clock>, settings: Settings) -> Self {
        // fastrand seeds itself from the time, which environments that start together can share.
        let seed = settings
            .seed
            .or_else(|| getrandom::u64().ok())
            .unwrap_or_else(|| fastrand::u64(..));
        let rng = Mutex::new(fastrand::Rng::with_seed(seed));
        Self {
            store,
            settings,
            outage: Outage::default(),
            clock,
            rng,
            numbers: AtomicU64::new(0),
            work: watch::Sender::new(false),
        }
    }

    pub fn now(&self) -> Time {
        self.clock.now()
    }

    /// The same work, which [`Instance::finish`] waits for.
    pub fn tracked<F: Future>(&self, work: F) -> impl Future<Output = F::Output> + use<F> {
        let in_progress = self.work.subscribe();
        work.inspect(move |_| drop(in_progress))
    }

    /// Tells work that goes on in the background to end, and waits for all work.
    pub async fn finish(&self) {
        self.work.send_replace(true);
        self.work.closed().await;
    }

    pub fn is_finishing(&self) -> bool {
        *self.work.borrow()
    }

    /// Waits until `end`, unless the instance is finishing or starts to.
    pub async fn rest_until(&self, end: Instant) {
        let mut work = self.work.subscribe();
        let _ = timeout_at(end, work.wait_for(|is_finishing| *is_finishing)).await;
    }

    /// Higher than any before, so it orders events even while the clock stands still.
    pub fn next_number(&self) -> u64 {
        self.numbers.fetch_add(1, Relaxed)
    }

    /// Unique, but no secret.
    pub fn random_id(&self) -> [u8; 16] {
        // The generator has only 64 bits of state, so two instances can pass through the same numbers, but not at once.
        (u128::from(self.random(u64::MAX)) << 64 | self.now().millis() as u128).to_be_bytes()
    }

    /// A number below `bound`.
    pub fn random(&self, bound: u64) -> u64 {
        lock(&self.rng).u64(..bound.max(1))
    }
}
