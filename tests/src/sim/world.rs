//! Everything in one run, and the verbs that a workload is made of.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use tokio::task::{JoinSet, LocalSet};
use weir_control::{Apply, Control};
use weir_limiter::{Error, Limiter};
use weir_rules::{BucketId, Decision, Namespace, Request};

use super::fleet::{Fleet, Lost};
use super::{Table, feed::Feed};

const RESOURCE: &str = "chat";

/// Runs `work` on one thread, with time that passes only while everything waits.
pub fn simulate<T>(seed: u64, work: impl Future<Output = T>) -> T {
    fastrand::seed(seed);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    LocalSet::new().block_on(&runtime, Box::pin(work))
}

pub(super) async fn wait(millis: i64) {
    tokio::time::sleep(Duration::from_millis(millis.max(0) as u64)).await;
}

/// One request, and so many tokens.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ask {
    pub entity: &'static str,
    pub tokens: u64,
}

impl Ask {
    /// What an admission takes: entity, unit and amount.
    pub fn charges(self) -> [(&'static str, &'static str, u64); 2] {
        [(self.entity, "requests", 1), (self.entity, "tokens", self.tokens)]
    }

    fn request(self) -> [Request; 1] {
        let consume = [("tokens".parse().unwrap(), self.tokens)].into();
        [Request::new(self.entity.parse().unwrap(), RESOURCE.parse().unwrap(), consume)]
    }
}

#[derive(Clone, Debug)]
pub(super) enum Outcome {
    Admitted,
    Refused { retry_at: i64 },
    Failed(Error),
    Lost(Lost),
}

impl From<Result<Result<Decision, Error>, Lost>> for Outcome {
    fn from(answer: Result<Result<Decision, Error>, Lost>) -> Self {
        match answer {
            Ok(Ok(decision)) if decision.allowed => Self::Admitted,
            Ok(Ok(refusal)) => Self::Refused { retry_at: refusal.checked_at.millis() + refusal.retry_after_ms as i64 },
            Ok(Err(error)) => Self::Failed(error),
            Err(lost) => Self::Lost(lost),
        }
    }
}

/// An acquire as its caller saw it, in true time.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub ask: Ask,
    pub began: i64,
    pub ended: i64,
    pub outcome: Outcome,
}

impl Entry {
    pub fn is_admitted(&self) -> bool {
        matches!(self.outcome, Outcome::Admitted)
    }
}

pub(super) struct World {
    pub table: Table,
    pub fleet: Fleet,
    pub feed: Feed,
    /// Reaches the engine with no fault or delay, and is not counted.
    pub operator: Arc<Limiter>,
    pub journal: RefCell<Vec<Entry>>,
}

impl World {
    pub async fn start(rng: &mut Rng, epoch: i64, policy: &str) -> Rc<Self> {
        let table = Table::new(rng.u64(..), epoch).await;
        let fleet = Fleet::new(&table, rng.fork());
        let (feed, operator) = (Feed::new(&table, rng.fork()), fleet.operator());
        let world = Rc::new(Self { table, fleet, feed, operator, journal: RefCell::default() });
        world.apply(policy).await;
        let following = world.clone();
        tokio::task::spawn_local(async move { following.feed.follow(&following.fleet).await });
        world
    }

    pub async fn apply(&self, policy: &str) {
        let document = weir_document::read(policy.as_bytes()).unwrap_or_else(|cause| panic!("{cause} in {policy}"));
        let control = Control::new(self.operator.store().clone(), self.operator.clone());
        Box::pin(control.apply(&Namespace::default(), document, Apply::default())).await.expect("the policy applies");
        self.table.lock().note(self.table.now(), || format!("policy {policy}"));
    }

    pub async fn acquire(&self, ask: Ask) -> Outcome {
        let began = self.table.now();
        let acquire = async |limiter: &Limiter| limiter.acquire(&Namespace::default(), &ask.request()).await;
        let outcome = Outcome::from(self.fleet.serve(acquire).await);
        let name = match outcome {
            Outcome::Admitted => "acquires admitted",
            Outcome::Refused { .. } => "acquires refused",
            Outcome::Failed(_) | Outcome::Lost(_) => "acquires failed",
        };
        self.table.lock().tally.add(name, 1);
        let entry = Entry { ask, began, ended: self.table.now(), outcome: outcome.clone() };
        self.table.lock().note(entry.ended, || format!("{entry:?}"));
        self.journal.borrow_mut().push(entry);
        outcome
    }

    pub async fn check(&self, ask: Ask) -> Outcome {
        let check = async |limiter: &Limiter| limiter.check(&Namespace::default(), &ask.request()).await;
        self.fleet.serve(check).await.into()
    }

    /// Starts `count` acquires at random instants, `per_second` on average, and waits for their answers.
    pub async fn offer(self: &Rc<Self>, rng: &mut Rng, count: u64, per_second: u64, ask: impl Fn(&mut Rng) -> Ask) {
        let (mut calls, began, mut due) = (JoinSet::new(), self.table.now(), 0.0);
        for _ in 0..count {
            due -= (1.0 - rng.f64()).ln() * 1000.0 / per_second as f64;
            let early = began + due as i64 - self.table.now();
            if early > 0 {
                wait(early).await;
            }
            let (world, ask) = (self.clone(), ask(rng));
            calls.spawn_local(async move { world.acquire(ask).await });
        }
        calls.join_all().await;
    }

    pub async fn shards(&self, entity: &str) -> u8 {
        let (entity, resource) = (entity.parse().unwrap(), RESOURCE.parse().unwrap());
        let bucket = BucketId { namespace: Namespace::default(), entity, resource };
        self.operator.inspect(&bucket).await.expect("the bucket can be read").shards
    }
}
