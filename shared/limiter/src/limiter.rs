use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use weir_rules::{Namespace, Policy, Time};
use weir_store::{Read, Store};

use crate::{
    Clock, Error, Settings, call::Call, catalog::Catalog, lock, outage::Outage, view::Views,
};

/// One instance of the limiter. Instances share nothing but the table.
pub struct Limiter {
    store: Store,
    clock: Arc<dyn Clock>,
    settings: Settings,
    rng: Mutex<fastrand::Rng>,
    numbers: AtomicU64,
    pub(crate) catalog: Catalog,
    pub(crate) views: Views,
    pub(crate) outage: Outage,
}

impl Limiter {
    pub fn new(store: Store, clock: Arc<dyn Clock>, settings: Settings) -> Self {
        // fastrand seeds itself from the time, which environments that start together can share.
        let seed = settings
            .seed
            .or_else(|| getrandom::u64().ok())
            .unwrap_or_else(|| fastrand::u64(..));
        let rng = Mutex::new(fastrand::Rng::with_seed(seed));
        Self {
            store,
            clock,
            settings,
            rng,
            numbers: AtomicU64::new(0),
            catalog: Catalog::new(),
            views: Views::new(),
            outage: Outage::default(),
        }
    }

    pub fn now(&self) -> Time {
        self.clock.now()
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The policy that decisions go by, which may be a few seconds old.
    pub async fn policy(&self, namespace: &Namespace) -> Result<Arc<Policy>, Error> {
        let call = Call::new(self);
        Ok(call
            .run(call.policy(namespace, Read::Eventual))
            .await?
            .value
            .policy
            .clone())
    }

    /// Makes this instance read a namespace's policy and entities again.
    pub fn forget(&self, namespace: &Namespace) {
        self.catalog.forget(namespace);
    }

    /// Higher than any before, so it orders events even while the clock stands still.
    pub(crate) fn next_number(&self) -> u64 {
        self.numbers.fetch_add(1, Relaxed)
    }

    /// Unique, but no secret.
    pub(crate) fn random_id(&self) -> [u8; 16] {
        // The generator has only 64 bits of state, so two instances can pass through the same numbers, but not at once.
        (u128::from(self.random(u64::MAX)) << 64 | self.now().millis() as u128).to_be_bytes()
    }

    /// A number below `bound`.
    pub(crate) fn random(&self, bound: u64) -> u64 {
        lock(&self.rng).u64(..bound.max(1))
    }
}
