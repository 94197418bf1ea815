//! The instances: Lambda's, which serve one request at a time, or long-running processes, which serve many.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::sync::Arc;

use fastrand::Rng;
use weir_limiter::{Clock, Limiter, Settings};
use weir_rules::Time;
use weir_store::Store;

use super::table::{Line, Table, store_on};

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

#[derive(Clone)]
pub(super) struct Instance {
    pub number: usize,
    pub limiter: Arc<Limiter>,
    pub line: Arc<Line>,
}

pub(super) struct Fleet {
    table: Table,
    rng: RefCell<Rng>,
    started: Cell<usize>,
    /// If there are any, they serve every request.
    processes: RefCell<Vec<Instance>>,
    restarts: Cell<usize>,
    /// Lambda's, each with the time from which it is free, earliest first.
    idle: RefCell<VecDeque<(i64, Instance)>>,
    /// How many of Lambda's are running.
    pub size: Cell<usize>,
}

impl Fleet {
    pub fn new(table: &Table, rng: Rng) -> Self {
        Self {
            table: table.clone(),
            rng: rng.into(),
            started: Cell::default(),
            processes: RefCell::default(),
            restarts: Cell::default(),
            idle: RefCell::default(),
            size: Cell::default(),
        }
    }

    fn limiter(&self, store: Store, skew: f64, prefetch: bool) -> Arc<Limiter> {
        let settings = Settings {
            prefetch,
            seed: Some(self.rng.borrow_mut().u64(..)),
            ..Settings::default()
        };
        Arc::new(Limiter::new(
            store,
            Arc::new(SkewedClock(self.table.clone(), skew)),
            settings,
        ))
    }

    /// One of Lambda's.
    pub fn instance(&self) -> Instance {
        self.start(false)
    }

    fn start(&self, is_long_running: bool) -> Instance {
        let skew = self.rng.borrow_mut().f64() * 2.0 - 1.0;
        let line = Arc::default();
        self.started.update(|started| started + 1);
        Instance {
            number: self.started.get(),
            limiter: self.limiter(store_on(&self.table, &line), skew, is_long_running),
            line,
        }
    }

    pub fn operator(&self) -> Arc<Limiter> {
        self.limiter(self.table.engine.endpoint().store(), 0.0, false)
    }

    /// From now on, so many processes take the place of Lambda.
    pub fn run_processes(&self, count: usize) {
        self.processes
            .replace((0..count).map(|_| self.start(true)).collect());
    }

    /// How many processes have crashed so far.
    pub fn crashed_processes(&self) -> usize {
        let processes = self.processes.borrow();
        let down = processes
            .iter()
            .filter(|process| process.line.has_crashed());
        self.restarts.get() + down.count()
    }

    /// The instance for the next request, or `None` if Lambda is at its cap.
    pub fn take(&self) -> Option<Instance> {
        self.any_process().or_else(|| self.free_function())
    }

    /// One that has crashed is started again.
    fn any_process(&self) -> Option<Instance> {
        let mut processes = self.processes.borrow_mut();
        let process = self.rng.borrow_mut().choice(processes.iter_mut())?;
        if process.line.has_crashed() {
            *process = self.start(true);
            self.restarts.update(|restarts| restarts + 1);
        }
        Some(process.clone())
    }

    /// One of the 16 instances that were freed last, or a new one.
    fn free_function(&self) -> Option<Instance> {
        // An instance can crash between requests, in work that it goes on with after an answer.
        self.idle.borrow_mut().retain(|(_, instance)| {
            let has_crashed = instance.line.has_crashed();
            self.size.update(|size| size - usize::from(has_crashed));
            !has_crashed
        });
        let free = self
            .idle
            .borrow()
            .partition_point(|(from, _)| *from <= self.table.now());
        if free > 0 {
            let position = self.rng.borrow_mut().usize(free.saturating_sub(16)..free);
            return self
                .idle
                .borrow_mut()
                .remove(position)
                .map(|(_, instance)| instance);
        }
        (self.size.get() < MAX_INSTANCES).then(|| {
            self.size.update(|size| size + 1);
            self.instance()
        })
    }

    /// Runs `work` on an instance that was taken, and frees it. `None` if it crashes.
    pub async fn serve<T>(
        &self,
        instance: &Instance,
        work: impl AsyncFnOnce(&Limiter) -> T,
    ) -> Option<T> {
        let answer = instance
            .line
            .unless_it_crashes(work(&instance.limiter))
            .await;
        if self.processes.borrow().is_empty() {
            match answer {
                Some(_) => self
                    .idle
                    .borrow_mut()
                    .push_back((self.table.now() + TURNAROUND_MS, instance.clone())),
                None => self.size.update(|size| size - 1),
            }
        }
        answer
    }
}
