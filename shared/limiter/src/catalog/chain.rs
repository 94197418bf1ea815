//! An entity's rules: its record, its ancestors' and the policy.
//!
//! These are cached apart, and an apply moves the policy before the records. So what was read can be a mixture that no
//! revision ever said. That is read again, and while it lasts a bucket keeps the terms that it has stored.

use std::{collections::BTreeSet, sync::Arc};

use weir_rules::{Block, Decimals, Entity, Id, Inherited, MAX_CHAIN, Name, Policy, Resolved, Time};
use weir_store::EntityItem;

/// A namespace's policy as last read.
pub(crate) struct InForce {
    pub revision: u64,
    /// The revision's entities are not all written yet.
    pub applying: bool,
    /// An entity record whose read began before this number may belong to an earlier revision.
    pub since: u64,
    /// Those that cover every entity.
    pub blocks: Vec<Block>,
    pub has_entities: bool,
    pub policy: Arc<Policy>,
    pub units: Arc<BTreeSet<Name>>,
}

/// An entity and its ancestors, nearest first, with the policy over them. A `depth` counts steps up it.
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
    pub known: bool,
}

impl Chain {
    /// The entity whose record comes next, in a chain that starts at `first`.
    pub fn next_entity(&self, first: &Id) -> Option<Id> {
        let next = self
            .links
            .last()
            .map_or(Some(first), |link| link.item.parent())?;
        // The first release let two racing edits make a cycle.
        let is_new = self.links.iter().all(|link| link.id != *next);
        (is_new && self.links.len() < MAX_CHAIN).then(|| next.clone())
    }

    fn records(&self) -> impl Iterator<Item = Option<&Entity>> {
        self.links.iter().map(|link| link.item.record.as_ref())
    }

    pub fn parent(&self) -> Option<&Id> {
        self.links.get(1).map(|link| &link.id)
    }

    /// What the policy and the records say of one entity's bucket.
    pub fn resolve(&self, depth: usize, resource: &Id) -> Resolved {
        let billing = self
            .records()
            .skip(depth)
            .find_map(|record| record?.billing.as_ref());
        let link = &self.links[depth];
        let inherited = Inherited {
            billing,
            parent_plan: self.plan(depth + 1),
        };
        self.in_force
            .policy
            .resolve(&link.id, link.item.record.as_ref(), resource, inherited)
    }

    /// The resources that the records, their plans and the policy name. Some may come twice.
    pub fn named_resources(&self) -> impl Iterator<Item = &Id> {
        let policy = &self.in_force.policy;
        let records = self.records().flatten().map(|record| &record.scope);
        let plans = (0..self.links.len()).filter_map(|depth| policy.plan(self.plan(depth)?));
        let scopes = records.chain(plans).chain([&policy.scope]);
        scopes.flat_map(|scope| {
            scope
                .resources
                .keys()
                .chain(scope.rules.counts_toward.iter().flatten())
        })
    }

    fn plan(&self, depth: usize) -> Option<&Name> {
        let link = self.links.get(depth)?;
        self.in_force
            .policy
            .plan_of(&link.id, link.item.record.as_ref(), self.plan(depth + 1))
    }

    /// The parent's plan, if the first entity is on its `child_plan`.
    pub fn child_plan_of(&self) -> Option<&Name> {
        let record = self.records().next().flatten();
        let names_no_plan = record.is_none_or(|record| record.plan.is_none());
        let parent_plan = self.plan(1)?;
        let has_child_plan = self.in_force.policy.plan(parent_plan)?.child_plan.is_some();
        (names_no_plan && has_child_plan).then_some(parent_plan)
    }

    pub fn decimals(&self) -> &Decimals {
        &self.in_force.policy.decimals
    }

    /// The block on one entity's bucket, if there is one.
    pub fn block(&self, depth: usize, resource: &Id, now: Time) -> Option<&Block> {
        let mut blocks = self.links[depth]
            .item
            .blocks
            .list
            .iter()
            .chain(&self.in_force.blocks);
        blocks.find(|block| block.covers(resource, now))
    }

    /// Whether the policy or one of the records names a unit.
    pub fn knows(&self, unit: &Name) -> bool {
        self.in_force.units.contains(unit)
            || self
                .records()
                .flatten()
                .any(|record| record.scope.units().any(|own| own == *unit))
    }

    /// The plan that an entity names and the policy lacks.
    pub fn missing_plan(&self, depth: usize) -> Option<&Name> {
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

    pub fn is_worth_another_read(&self) -> bool {
        let misses_a_plan =
            || (0..self.links.len()).any(|depth| self.missing_plan(depth).is_some());
        self.has_a_record_of_a_later_revision()
            || self.verified_at.is_none() && (self.misses_a_parent() || misses_a_plan())
    }

    /// Whether one entity's rules may be a mixture of two revisions.
    pub fn is_in_doubt(&self, depth: usize) -> bool {
        let link = &self.links[depth];
        let may_be_rewritten =
            self.in_force.applying && link.item.revision < self.in_force.revision;
        !link.known
            || may_be_rewritten
            || self.missing_plan(depth).is_some()
            || self.misses_a_parent()
            || self.has_a_record_of_a_later_revision()
            || self.may_inherit_a_doubtful_plan(depth)
    }

    fn may_inherit_a_doubtful_plan(&self, depth: usize) -> bool {
        let names_no_plan = self.links[depth]
            .item
            .record
            .as_ref()
            .is_none_or(|record| record.plan.is_none());
        names_no_plan
            && depth + 1 < self.links.len()
            && self.is_in_doubt(depth + 1)
            && self
                .in_force
                .policy
                .plans
                .values()
                .any(|plan| plan.child_plan.is_some())
    }

    /// When one entity's rules were read, if they are surely those of one revision.
    pub fn verified_at(&self, depth: usize) -> Option<Time> {
        self.verified_at.filter(|_| !self.is_in_doubt(depth))
    }
}
