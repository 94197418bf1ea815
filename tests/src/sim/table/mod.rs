//! The embedded engine, made to behave as DynamoDB does on a bad day.

mod history;
mod line;
mod network;
mod partitions;
mod protocol;
mod reads;
mod writes;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};

use fastrand::Rng;
use serde_json::Value;
use tokio::sync::Notify;
use tokio::time::Instant;
use weir_local::Engine;
use weir_rules::Time;

use super::{Faults, Sabotage, Tally};
use history::History;
pub(super) use line::{Line, Trouble};
use partitions::Partitions;
use protocol::{Key, Reply, address, parse};

/// Net amounts by entity, unit and the start of the hour.
pub(super) type Ledger = BTreeMap<(String, String, i64), i128>;

#[derive(Clone)]
pub struct Table {
    pub(super) engine: Engine,
    /// Rung by each change to a bucket.
    pub(super) changed: Arc<Notify>,
    /// Rung once there have been more calls than any seed needs.
    pub(super) runaway: Arc<Notify>,
    began: Instant,
    epoch: i64,
    inner: Arc<Mutex<Inner>>,
}

#[derive(Default)]
pub(super) struct Inner {
    pub faults: Faults,
    pub sabotage: Option<Sabotage>,
    pub rng: Rng,
    pub tally: Tally,
    /// What the writes that applied added to buckets' counters.
    pub ledger: Ledger,
    /// A line for each call and answer, if they are kept.
    pub trace: Option<Vec<String>>,
    partitions: Partitions,
    /// The items that transactions hold.
    held: BTreeSet<Key>,
    history: History,
}

impl Inner {
    /// Whether a fault strikes, which is then counted.
    pub fn strikes(&mut self, name: &'static str, chance: fn(&Faults) -> f64) -> bool {
        let strikes = self.rng.f64() < chance(&self.faults);
        self.tally.add(name, strikes.into());
        strikes
    }

    pub fn note(&mut self, now: i64, line: impl FnOnce() -> String) {
        if let Some(trace) = &mut self.trace {
            trace.push(format!("{} {}", Time::from_millis(now), line()));
        }
    }
}

impl Table {
    /// An empty table, at a time of `epoch` milliseconds.
    pub async fn new(seed: u64, epoch: i64) -> Self {
        let engine = Engine::memory();
        engine.store().await.expect("the table is created");
        let inner = Arc::new(Mutex::new(Inner {
            rng: Rng::with_seed(seed),
            ..Inner::default()
        }));
        Self {
            engine,
            changed: Arc::default(),
            runaway: Arc::default(),
            began: Instant::now(),
            epoch,
            inner,
        }
    }

    /// The true time, in milliseconds.
    pub(super) fn now(&self) -> i64 {
        self.epoch + self.began.elapsed().as_millis() as i64
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap()
    }

    fn run(&self, operation: &str, request: &Value) -> Reply {
        self.engine.call(operation, request.to_string().as_bytes())
    }

    fn item(&self, key: &Key) -> Value {
        parse(&self.run("GetItem", &address(key)).1)["Item"].take()
    }
}
