//! An entity's rules: its record, its ancestors' and the policy, as one revision has them.
//!
//! These are cached apart, and an apply moves the policy before the records. So what was read can be a mixture that no
//! revision ever said. That is read again, and while it lasts a bucket keeps the terms that it has stored.

use std::sync::Arc;

use weir_rules::{Amounts, BucketId, Entity, Id, MAX_CHAIN, Name, Resolved, Time};
use weir_store::{EntityItem, Read};

use crate::{Error, bucket::Bucket, call::Call, catalog::InForce};

/// How often a chain is read again because applies keep overtaking the reads.
const REREADS: usize = 2;

/// An entity and its ancestors, nearest first, with the policy over them.
pub(crate) struct Chain {
    pub in_force: Arc<InForce>,
    pub links: Vec<Link>,
    /// When the oldest of these was read, if they were all read consistently.
    pub verified_at: Option<Time>,
}

pub(crate) struct Link {
    pub id: Id,
    pub item: Arc<EntityItem>,
    /// False if the table is down and the record was never read.
    known: bool,
}

impl Chain {
    fn records(&self) -> impl Iterator<Item = Option<&Entity>> {
        self.links.iter().map(|link| link.item.record.as_ref())
    }

    pub fn parent(&self) -> Option<&Id> {
        self.links.get(1).map(|link| &link.id)
    }

    /// What the policy and the records say of the bucket of the entity `depth` steps up.
    pub fn resolve(&self, depth: usize, resource: &Id) -> Resolved {
        let billing = self
            .records()
            .skip(depth)
            .find_map(|record| record?.billing.as_ref());
        let link = &self.links[depth];
        self.in_force
            .policy
            .resolve(&link.id, link.item.record.as_ref(), resource, billing)
    }

    pub fn check_units(&self, amounts: &Amounts) -> Result<(), Error> {
        let named = |unit: &Name| {
            self.records()
                .flatten()
                .any(|record| record.scope.units().any(|own| own == *unit))
        };
        let unknown = amounts
            .keys()
            .find(|unit| !self.in_force.units.contains(*unit) && !named(unit));
        unknown.map_or(Ok(()), |unit| Err(Error::UnknownUnit(unit.clone())))
    }

    /// The plan that an entity names and the policy lacks.
    fn missing_plan(&self, depth: usize) -> Option<&Name> {
        let plan = self.links[depth].item.record.as_ref()?.plan.as_ref()?;
        self.in_force.policy.plan(plan).is_none().then_some(plan)
    }

    fn misses_a_parent(&self) -> bool {
        self.records().skip(1).any(|record| record.is_none())
    }

    fn has_a_record_of_a_later_revision(&self) -> bool {
        self.links
            .iter()
            .any(|link| link.item.revision > self.in_force.revision)
    }

    fn is_worth_another_read(&self) -> bool {
        let misses_a_plan =
            || (0..self.links.len()).any(|depth| self.missing_plan(depth).is_some());
        self.has_a_record_of_a_later_revision()
            || self.verified_at.is_none() && (self.misses_a_parent() || misses_a_plan())
    }

    /// Whether the rules of the entity `depth` steps up may be a mixture of two revisions.
    pub fn is_in_doubt(&self, depth: usize) -> bool {
        let link = &self.links[depth];
        let may_be_rewritten =
            self.in_force.applying && link.item.revision < self.in_force.revision;
        !link.known
            || may_be_rewritten
            || self.missing_plan(depth).is_some()
            || self.misses_a_parent()
            || self.has_a_record_of_a_later_revision()
    }
}

impl<'a> Call<'a> {
    pub async fn chain(&self, bucket: &BucketId, read: Read) -> Result<Chain, Error> {
        let mut chain = self.read_chain(bucket, read).await?;
        for _ in 0..REREADS {
            if self.offline || !chain.is_worth_another_read() {
                break;
            }
            chain = Box::pin(self.read_chain(bucket, Read::Consistent)).await?;
        }
        Ok(chain)
    }

    async fn read_chain(&self, bucket: &BucketId, read: Read) -> Result<Chain, Error> {
        let policy = self.policy(&bucket.namespace, read).await?;
        let mut chain = Chain {
            in_force: policy.value,
            links: vec![],
            verified_at: Some(policy.read_at),
        };
        let mut next = Some(bucket.entity.clone());
        // The first release let two racing edits make a cycle.
        while let Some(id) = next.filter(|next| {
            chain.links.len() < MAX_CHAIN && chain.links.iter().all(|link| link.id != *next)
        }) {
            let mut link = Link {
                id,
                item: Arc::default(),
                known: !chain.in_force.has_entities,
            };
            let own = BucketId {
                entity: link.id.clone(),
                ..bucket.clone()
            };
            if !link.known
                && let Some(cached) = self.entity(&own, Some(&chain.in_force), read).await?
            {
                let verified_at = chain
                    .verified_at
                    .filter(|_| cached.read == Read::Consistent);
                chain.verified_at = verified_at.map(|at| at.min(cached.read_at));
                link = Link {
                    item: cached.value,
                    known: true,
                    ..link
                };
            }
            next = link
                .item
                .record
                .as_ref()
                .and_then(|record| record.parent.clone());
            chain.links.push(link);
        }
        Ok(chain)
    }

    /// The rules to charge a bucket by, whose entity is `depth` steps up the chain.
    pub async fn rules(
        &'a self,
        chain: &Chain,
        depth: usize,
        id: &BucketId,
    ) -> Result<Resolved, Error> {
        let rules = chain.resolve(depth, &id.resource);
        if !chain.is_in_doubt(depth) {
            return Ok(rules);
        }
        let bucket = Bucket::new(self, id.clone(), rules.limits.clone(), None);
        if !self.offline && bucket.view.lock().root.is_none() {
            Box::pin(bucket.read(&[None], Read::Consistent)).await?;
        }
        let stored = bucket
            .view
            .lock()
            .state(None)
            .map(|state| state.terms.clone());
        match (stored, chain.missing_plan(depth)) {
            (Some(terms), _) => Ok(Resolved {
                limits: rules.limits.keeping(&terms),
                ..rules
            }),
            (None, Some(plan)) if !self.offline => Err(Error::Overloaded(format!(
                "{:?} is on the plan {plan:?}, which the policy lacks: apply the policy again, or change its plan",
                id.entity
            ))),
            (None, _) => Ok(rules),
        }
    }
}
