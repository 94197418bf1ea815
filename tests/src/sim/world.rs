//! Everything in one run.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use fastrand::Rng;
use weir_control::{Apply, Control};
use weir_limiter::{Inspection, Limiter};
use weir_rules::{BucketId, Document, LimitStatus, Namespace};

use super::ask::{Ask, Charge, Meter, RESOURCE};
use super::fleet::Fleet;
use super::journal::{Attempt, Basis, Bill, Exceeded, Lock, Outcome, Tenure};
use super::model::{Price, name};
use super::table::Trouble;
use super::{Table, feed::Feed};

pub(super) fn document(policy: &str) -> Document {
    weir_document::read(policy.as_bytes()).unwrap_or_else(|cause| panic!("{cause} in {policy}"))
}

pub(super) fn bucket(entity: &str, resource: &str) -> BucketId {
    BucketId {
        namespace: Namespace::default(),
        entity: entity.parse().unwrap(),
        resource: resource.parse().unwrap(),
    }
}

pub(super) struct World {
    pub table: Table,
    pub fleet: Fleet,
    pub feed: Feed,
    /// Reaches the engine with no fault or delay, and is not counted.
    pub operator: Arc<Limiter>,
    pub journal: RefCell<Vec<Attempt>>,
    pub bills: RefCell<Vec<Bill>>,
    pub tenures: RefCell<Vec<Tenure>>,
    pub locks: RefCell<Vec<Lock>>,
    /// What every instance charges for a token. It changes only while no acquire or record is at work.
    pub price: Cell<Price>,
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
            tenures: RefCell::default(),
            locks: RefCell::default(),
            price: Cell::default(),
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
            Outcome::HoldEnded => "late renewals",
            Outcome::Failed(_) | Outcome::Lost => "failed",
        };
        self.count(verb);
        self.count(name);
        self.table
            .lock()
            .note(entry.ended, || format!("{verb} {entry:?}"));
        self.journal.borrow_mut().push(entry.clone());
        match &entry.outcome {
            Outcome::Admitted { waived, .. } if !waived.is_empty() => self.count("waived"),
            Outcome::Refused { by, .. } => {
                for limit in by.iter().filter(|limit| limit.locked_until.is_some()) {
                    Box::pin(self.note_lock(limit)).await;
                }
            }
            _ => {}
        }
        entry
    }

    pub fn count(&self, what: &'static str) {
        self.table.lock().tally.add(what, 1);
    }

    /// A refusal shows a lock as soon as the root has it, but shards take charges until the regroup has sealed them.
    async fn note_lock(&self, limit: &Exceeded) {
        let known = self
            .locks
            .borrow()
            .iter()
            .position(|lock| lock.limit == *limit);
        let position = known.unwrap_or_else(|| {
            self.count("locks");
            let mut locks = self.locks.borrow_mut();
            locks.push(Lock {
                limit: limit.clone(),
                first_shown: self.table.now(),
                stored: None,
            });
            locks.len() - 1
        });
        let is_stored = self.locks.borrow()[position].stored.is_some();
        if !is_stored
            && !self
                .inspect(&limit.entity, &limit.resource)
                .await
                .regrouping
        {
            self.locks.borrow_mut()[position].stored = Some(self.table.now());
        }
    }

    /// Keeps what a caller was charged, from `began` until now.
    pub fn bill(
        &self,
        charges: Vec<Charge>,
        waived: &[Exceeded],
        basis: Basis,
        began: i64,
    ) -> Bill {
        let bill = Bill {
            charges,
            waived: waived.to_vec(),
            basis,
            began,
            ended: self.table.now(),
        };
        self.bills.borrow_mut().push(bill.clone());
        bill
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
        self.operator
            .inspect(&bucket(entity, resource))
            .await
            .expect("the bucket can be read")
    }

    /// Where the story's limit at this position stands.
    pub async fn status(
        &self,
        (entity, resource, _): Meter,
        position: usize,
    ) -> Result<LimitStatus, String> {
        let name = name(position);
        let statuses = self.inspect(entity, resource).await.limits;
        let status = statuses.into_iter().find(|status| *status.name == name);
        status.ok_or_else(|| format!("lost limit: {entity} has no {name} on {resource}"))
    }
}
