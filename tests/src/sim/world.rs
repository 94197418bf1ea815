//! Everything in one run, and the verbs that a workload is made of.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use tokio::task::{JoinSet, LocalSet};
use weir_control::{Apply, Control};
use weir_limiter::{Inspection, Limiter};
use weir_rules::{BucketId, Document, Namespace};

use super::ask::{Ask, RESOURCE};
use super::caller::{Bill, Job};
use super::checks::Checked;
use super::fleet::Fleet;
use super::journal::{Entry, Outcome};
use super::table::Trouble;
use super::{Table, feed::Feed};

/// Runs `work` on one thread, with time that passes only while everything waits.
pub fn simulate<T>(seed: u64, work: impl Future<Output = T>) -> T {
    fastrand::seed(seed);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    LocalSet::new().block_on(&runtime, Box::pin(work))
}

pub(super) async fn wait(millis: i64) {
    tokio::time::sleep(Duration::from_millis(millis.max(0) as u64)).await;
}

pub(super) fn document(policy: &str) -> Document {
    weir_document::read(policy.as_bytes()).unwrap_or_else(|cause| panic!("{cause} in {policy}"))
}

pub(super) struct World {
    pub table: Table,
    pub fleet: Fleet,
    pub feed: Feed,
    /// Reaches the engine with no fault or delay, and is not counted.
    pub operator: Arc<Limiter>,
    pub journal: RefCell<Vec<Entry>>,
    pub bills: RefCell<Vec<Bill>>,
}

impl World {
    pub async fn start(rng: &mut Rng, epoch: i64) -> Rc<Self> {
        let table = Table::new(rng.u64(..), epoch).await;
        let fleet = Fleet::new(&table, rng.fork());
        let (feed, operator) = (Feed::new(&table, rng.fork()), fleet.operator());
        let world = Rc::new(Self {
            table,
            fleet,
            feed,
            operator,
            journal: RefCell::default(),
            bills: RefCell::default(),
        });
        let following = world.clone();
        tokio::task::spawn_local(async move { following.feed.follow(&following.fleet).await });
        world
    }

    /// Applies a policy at once, with no fault.
    pub async fn apply(&self, policy: &str) {
        let applied = self
            .control()
            .apply(&Namespace::default(), document(policy), Apply::default())
            .await;
        applied.expect("the policy applies");
        self.table
            .lock()
            .note(self.table.now(), || format!("policy {policy}"));
    }

    /// The operator's.
    pub fn control(&self) -> Control {
        Control::new(self.operator.store().clone(), self.operator.clone())
    }

    /// Makes one call on one instance, and keeps its outcome.
    pub async fn attempt(
        &self,
        verb: &'static str,
        ask: Ask,
        call: &impl AsyncFn(&Limiter) -> Outcome,
    ) -> Entry {
        let entry = self.serve(ask, call).await;
        let name = match entry.outcome {
            Outcome::Admitted { replayed: true, .. } | Outcome::Amended { replayed: true } => {
                "replayed"
            }
            Outcome::Admitted { .. } => "admitted",
            Outcome::Amended { .. } => "amended",
            Outcome::Degraded => "degraded",
            Outcome::Refused { .. } => "refused",
            Outcome::Failed(_) | Outcome::Lost => "failed",
        };
        let mut table = self.table.lock();
        table.tally.add(verb, 1);
        table.tally.add(name, 1);
        table.note(entry.ended, || format!("{verb} {entry:?}"));
        self.journal.borrow_mut().push(entry.clone());
        entry
    }

    async fn serve(&self, ask: Ask, call: &impl AsyncFn(&Limiter) -> Outcome) -> Entry {
        let began = self.table.now();
        let Some(instance) = self.fleet.take() else {
            return Entry {
                ask,
                instance: None,
                trouble: Trouble::None,
                began,
                ended: began,
                outcome: Outcome::Lost,
            };
        };
        let outcome = self
            .fleet
            .serve(&instance, call)
            .await
            .unwrap_or(Outcome::Lost);
        let trouble = instance.line.trouble_since(began);
        Entry {
            ask,
            instance: Some(instance.number),
            trouble,
            began,
            ended: self.table.now(),
            outcome,
        }
    }

    pub async fn check(&self, ask: Ask) -> Outcome {
        let check = async |limiter: &Limiter| {
            limiter
                .check(&Namespace::default(), &ask.requests())
                .await
                .into()
        };
        self.serve(ask, &check).await.outcome
    }

    /// Starts `count` jobs at random instants, `per_second` on average, and waits for their ends.
    pub async fn offer(
        self: &Rc<Self>,
        rng: &mut Rng,
        count: u64,
        per_second: u64,
        job: impl Fn(&mut Rng) -> Job,
    ) -> Checked {
        let (mut calls, began, mut due) = (JoinSet::new(), self.table.now(), 0.0);
        for _ in 0..count {
            due -= (1.0 - rng.f64()).ln() * 1000.0 / per_second as f64;
            let early = began + due as i64 - self.table.now();
            if early > 0 {
                wait(early).await;
            }
            let (world, job) = (self.clone(), job(rng));
            calls.spawn_local(async move { world.work(job).await });
        }
        calls.join_all().await.into_iter().collect()
    }

    pub async fn shards(&self, entity: &str) -> u8 {
        self.inspect(entity, RESOURCE).await.shards
    }

    pub async fn inspect(&self, entity: &str, resource: &str) -> Inspection {
        let bucket = BucketId {
            namespace: Namespace::default(),
            entity: entity.parse().unwrap(),
            resource: resource.parse().unwrap(),
        };
        self.operator
            .inspect(&bucket)
            .await
            .expect("the bucket can be read")
    }
}
