//! The engine, and all that the simulation keeps beside it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};

use fastrand::Rng;
use serde_json::Value;
use tokio::sync::Notify;
use tokio::time::Instant;
use weir_local::Engine;
use weir_rules::Time;

use super::history::ItemHistory;
use super::ledger::Ledger;
use super::partitions::Partitions;
use super::protocol::{ItemKey, RawReply, address, parse};
use crate::sim::{Faults, Sabotage, Tally};

#[derive(Clone)]
pub struct Table {
    pub(in crate::sim) engine: Engine,
    /// Rung by each change to a bucket.
    pub(in crate::sim) changed: Arc<Notify>,
    /// Rung once there have been more calls than any seed needs.
    pub(in crate::sim) runaway: Arc<Notify>,
    began: Instant,
    epoch: i64,
    state: Arc<Mutex<TableState>>,
}

#[derive(Default)]
pub(in crate::sim) struct TableState {
    pub faults: Faults,
    pub sabotage: Option<Sabotage>,
    pub rng: Rng,
    pub tally: Tally,
    pub ledger: Ledger,
    /// A line for each call and answer, if they are kept.
    pub trace: Option<Vec<String>>,
    pub(super) partitions: Partitions,
    /// The items that transactions hold.
    pub(super) held: BTreeSet<ItemKey>,
    pub(super) history: ItemHistory,
}

impl TableState {
    /// Whether a fault strikes, which is then counted.
    pub fn strikes(&mut self, name: &'static str, chance: fn(&Faults) -> f64) -> bool {
        let strikes = self.rng.f64() < chance(&self.faults);
        self.tally.add(name, strikes.into());
        strikes
    }

    /// Which of these writes are throttled. The others take `cost` units each, and may overdraw their partition:
    /// otherwise a wide transaction could never pass a lowered cap.
    pub(super) fn throttle(&mut self, keys: &[ItemKey], cost: f64, now: i64) -> Vec<bool> {
        let partitions: Vec<_> = keys
            .iter()
            .map(|key| self.partitions.holding(key, &self.faults))
            .collect();
        let mut full = BTreeMap::new();
        for &partition in &partitions {
            full.entry(partition).or_insert_with(|| {
                self.partitions.is_full(partition, &self.faults, now)
                    || self.partitions.is_noisy(partition)
                        && self.strikes("throttles for a neighbour", |faults| faults.neighbour)
            });
        }
        for partition in partitions.iter().filter(|partition| !full[partition]) {
            self.partitions.spend(*partition, cost);
        }
        self.tally
            .add("throttles", full.values().any(|full| *full).into());
        partitions.iter().map(|partition| full[partition]).collect()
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
        let state = Arc::new(Mutex::new(TableState {
            rng: Rng::with_seed(seed),
            ..TableState::default()
        }));
        Self {
            engine,
            changed: Arc::default(),
            runaway: Arc::default(),
            began: Instant::now(),
            epoch,
            state,
        }
    }

    /// The true time, in milliseconds.
    pub(in crate::sim) fn now(&self) -> i64 {
        self.epoch + self.began.elapsed().as_millis() as i64
    }

    pub(in crate::sim) fn lock(&self) -> MutexGuard<'_, TableState> {
        self.state.lock().unwrap()
    }

    pub(super) fn run(&self, operation: &str, request: &Value) -> RawReply {
        self.engine.call(operation, request.to_string().as_bytes())
    }

    pub(super) fn item(&self, key: &ItemKey) -> Value {
        parse(&self.run("GetItem", &address(key)).1)["Item"].take()
    }
}
