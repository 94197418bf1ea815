//! Instances as Lambda runs them: one request at a time each, and a new one when none is idle.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::sync::Arc;

use fastrand::Rng;
use tokio::sync::Notify;
use weir_limiter::{Clock, Limiter, Settings};
use weir_rules::Time;
use weir_store::Store;

use super::table::{CRASH, Table};

/// Lambda's default limit on an account's concurrency.
const MAX_INSTANCES: usize = 1000;

/// How long an instance is busy after each answer, so that even a refusal from memory takes time.
const TURNAROUND_MS: i64 = 2;

/// Off by its own share, from -1 to 1, of the skew in force.
struct SkewedClock(Table, f64);

impl Clock for SkewedClock {
    fn now(&self) -> Time {
        Time::from_millis(self.0.now() + (self.0.lock().faults.skew_ms as f64 * self.1) as i64)
    }
}

pub(super) struct Fleet {
    table: Table,
    store: Store,
    rng: RefCell<Rng>,
    /// Each with the time from which it is free, earliest first.
    idle: RefCell<VecDeque<(i64, Arc<Limiter>)>>,
    pub size: Cell<usize>,
}

impl Fleet {
    pub fn new(table: &Table, rng: Rng) -> Self {
        Self { table: table.clone(), store: table.store(), rng: rng.into(), idle: RefCell::default(), size: 0.into() }
    }

    fn limiter(&self, store: Store, skew: f64) -> Arc<Limiter> {
        let settings = Settings { seed: Some(self.rng.borrow_mut().u64(..)), ..Settings::default() };
        Arc::new(Limiter::new(store, Arc::new(SkewedClock(self.table.clone(), skew)), settings))
    }

    pub fn instance(&self) -> Arc<Limiter> {
        let skew = self.rng.borrow_mut().f64() * 2.0 - 1.0;
        self.limiter(self.store.clone(), skew)
    }

    pub fn operator(&self) -> Arc<Limiter> {
        self.limiter(self.table.engine.endpoint().store(), 0.0)
    }

    /// Gives `work` to one of the 16 instances that were freed last, or to a new one. `None` if it crashes, or
    /// the fleet is at its cap.
    pub async fn serve<T>(&self, work: impl AsyncFnOnce(&Limiter) -> T) -> Option<T> {
        let free = self.idle.borrow().partition_point(|(from, _)| *from <= self.table.now());
        let limiter = if free > 0 {
            let position = self.rng.borrow_mut().usize(free.saturating_sub(16)..free);
            self.idle.borrow_mut().remove(position).expect("it was counted").1
        } else if self.size.get() < MAX_INSTANCES {
            self.size.update(|size| size + 1);
            self.instance()
        } else {
            return None;
        };
        let answer = mortal(work(&limiter)).await;
        match answer {
            Some(_) => self.idle.borrow_mut().push_back((self.table.now() + TURNAROUND_MS, limiter)),
            None => self.size.update(|size| size - 1),
        }
        answer
    }
}

/// Runs `work`, or drops it where it stands if one of its calls crashes.
pub(super) async fn mortal<T>(work: impl Future<Output = T>) -> Option<T> {
    let crash = Arc::new(Notify::new());
    tokio::select! {
        biased;
        () = crash.notified() => None,
        done = CRASH.scope(crash.clone(), Box::pin(work)) => Some(done),
    }
}
