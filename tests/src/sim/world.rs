//! Everything in one run, and the verbs that a workload is made of.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use tokio::task::{JoinSet, LocalSet};
use weir_control::{Apply, Control};
use weir_limiter::{Error, Limiter, Settled};
use weir_rules::{BucketId, Decision, Namespace};

use super::ask::{Ask, RESOURCE};
use super::caller::{Bill, Job};
use super::checks::Checked;
use super::fleet::Fleet;
use super::{Table, feed::Feed};

/// Runs `work` on one thread, with time that passes only while everything waits.
pub fn simulate<T>(seed: u64, work: impl Future<Output = T>) -> T {
    fastrand::seed(seed);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    LocalSet::new().block_on(&runtime, Box::pin(work))
}

pub(super) async fn wait(millis: i64) {
    tokio::time::sleep(Duration::from_millis(millis.max(0) as u64)).await;
}

/// Left out of traces, since the signing key does not come from the seed.
#[derive(Clone, PartialEq)]
pub(super) struct Lease(pub String);

impl fmt::Debug for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

#[derive(Clone, Debug)]
pub(super) enum Outcome {
    Admitted {
        lease: Lease,
        replayed: bool,
    },
    Refused {
        retry_at: i64,
    },
    Amended {
        replayed: bool,
    },
    Failed(Error),
    /// The instance crashed, or none was free.
    Lost,
}

impl From<Result<Decision, Error>> for Outcome {
    fn from(answer: Result<Decision, Error>) -> Self {
        match answer {
            Ok(Decision { allowed: true, lease, replayed, .. }) => {
                Self::Admitted { lease: Lease(lease.unwrap_or_default()), replayed }
            }
            Ok(refusal) => Self::Refused { retry_at: refusal.checked_at.millis() + refusal.retry_after_ms as i64 },
            Err(error) => Self::Failed(error),
        }
    }
}

impl From<Result<Settled, Error>> for Outcome {
    fn from(answer: Result<Settled, Error>) -> Self {
        answer.map_or_else(Self::Failed, |Settled { replayed }| Self::Amended { replayed })
    }
}

/// One try at a call as its caller saw it, in true time.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub began: i64,
    pub ended: i64,
    pub outcome: Outcome,
}

impl Entry {
    pub fn succeeded(&self) -> bool {
        matches!(self.outcome, Outcome::Admitted { .. } | Outcome::Amended { .. })
    }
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
    pub async fn start(rng: &mut Rng, epoch: i64, policy: &str) -> Rc<Self> {
        let table = Table::new(rng.u64(..), epoch).await;
        let fleet = Fleet::new(&table, rng.fork());
        let (feed, operator) = (Feed::new(&table, rng.fork()), fleet.operator());
        let world =
            Rc::new(Self { table, fleet, feed, operator, journal: RefCell::default(), bills: RefCell::default() });
        world.apply(policy).await;
        let following = world.clone();
        tokio::task::spawn_local(async move { following.feed.follow(&following.fleet).await });
        world
    }

    pub async fn apply(&self, policy: &str) {
        let document = weir_document::read(policy.as_bytes()).unwrap_or_else(|cause| panic!("{cause} in {policy}"));
        let control = Control::new(self.operator.store().clone(), self.operator.clone());
        control.apply(&Namespace::default(), document, Apply::default()).await.expect("the policy applies");
        self.table.lock().note(self.table.now(), || format!("policy {policy}"));
    }

    /// Makes one call on one instance, and keeps its outcome.
    pub async fn attempt(&self, verb: &'static str, ask: Ask, call: &impl AsyncFn(&Limiter) -> Outcome) -> Outcome {
        let began = self.table.now();
        let outcome = self.fleet.serve(call).await.unwrap_or(Outcome::Lost);
        let name = match outcome {
            Outcome::Admitted { replayed: true, .. } | Outcome::Amended { replayed: true } => "replayed",
            Outcome::Admitted { .. } => "admitted",
            Outcome::Amended { .. } => "amended",
            Outcome::Refused { .. } => "refused",
            Outcome::Failed(_) | Outcome::Lost => "failed",
        };
        let entry = Entry { began, ended: self.table.now(), outcome: outcome.clone() };
        let mut table = self.table.lock();
        table.tally.add(verb, 1);
        table.tally.add(name, 1);
        table.note(entry.ended, || format!("{verb} {ask:?} {entry:?}"));
        self.journal.borrow_mut().push(entry);
        outcome
    }

    pub async fn check(&self, ask: Ask) -> Outcome {
        let check = async |limiter: &Limiter| limiter.check(&Namespace::default(), &ask.requests()).await.into();
        self.fleet.serve(check).await.unwrap_or(Outcome::Lost)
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
        let (entity, resource) = (entity.parse().unwrap(), RESOURCE.parse().unwrap());
        let bucket = BucketId { namespace: Namespace::default(), entity, resource };
        self.operator.inspect(&bucket).await.expect("the bucket can be read").shards
    }
}
