//! Everything in one run.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use fastrand::Rng;
use weir_control::{Apply, Control};
use weir_limiter::{Inspection, Limiter};
use weir_rules::{BucketId, Document, Namespace};

use super::ask::{Ask, RESOURCE};
use super::fleet::Fleet;
use super::journal::{Attempt, Bill, Outcome};
use super::table::Trouble;
use super::{Table, feed::Feed};

pub(super) fn document(policy: &str) -> Document {
    weir_document::read(policy.as_bytes()).unwrap_or_else(|cause| panic!("{cause} in {policy}"))
}

pub(super) struct World {
    pub table: Table,
    pub fleet: Fleet,
    pub feed: Feed,
    /// Reaches the engine with no fault or delay, and is not counted.
    pub operator: Arc<Limiter>,
    pub journal: RefCell<Vec<Attempt>>,
    pub bills: RefCell<Vec<Bill>>,
}

impl World {
    pub async fn start(rng: &mut Rng, epoch: i64) -> Rc<Self> {
        let table = Table::new(rng.u64(..), epoch).await;
        let fleet = Fleet::new(&table, rng.fork());
        let feed = Feed::new(&table, rng.fork());
        let operator = fleet.operator();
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
    ) -> Attempt {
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

    async fn serve(&self, ask: Ask, call: &impl AsyncFn(&Limiter) -> Outcome) -> Attempt {
        let began = self.table.now();
        let Some(instance) = self.fleet.take() else {
            return Attempt {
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
        Attempt {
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
