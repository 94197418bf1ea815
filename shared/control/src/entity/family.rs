//! The relatives that an edit of one entity can affect, and no others.

use std::collections::BTreeMap;
use std::iter::successors;

use weir_document::{check_entities, check_record};
use weir_rules::{Document, Entity, Id, MAX_CHAIN, Namespace, Policy, places_of};
use weir_store::{EntityItem, StoreError, retrying};

use super::descendants::{child_of, descendants};
use crate::context::Context;
use crate::error::Error;

/// An edit, with the ancestors that it rests on.
pub(crate) struct Family<'a> {
    id: &'a Id,
    seen: &'a EntityItem,
    /// None for a deletion.
    new: Option<&'a Entity>,
    /// If it gets another parent, the ancestors before and after. One that has no record ends its line.
    pub ancestors: BTreeMap<Id, EntityItem>,
}

impl<'a> Family<'a> {
    /// Reads the ancestors that the edit rests on.
    pub async fn read(
        context: &Context,
        namespace: &Namespace,
        id: &'a Id,
        seen: &'a EntityItem,
        new: Option<&'a Entity>,
    ) -> Result<Self, StoreError> {
        let mut family = Self {
            id,
            seen,
            new,
            ancestors: BTreeMap::new(),
        };
        let Some(new_parent) = family.new_parent().cloned() else {
            return Ok(family);
        };
        for mut next in [Some(new_parent), seen.parent().cloned()] {
            for _ in 0..=MAX_CHAIN {
                let unread = next
                    .take()
                    .filter(|next| next != id && !family.ancestors.contains_key(next));
                let Some(ancestor) = unread else { break };
                let item = retrying(|| context.store.entity(namespace, &ancestor)).await?;
                next = item.parent().cloned();
                family.ancestors.insert(ancestor, item);
            }
        }
        Ok(family)
    }

    /// Checks an edit against the policy and its relatives. True if the answer rests on its descendants.
    pub async fn check(
        &self,
        context: &Context,
        namespace: &Namespace,
        policy: &Policy,
    ) -> Result<bool, Error> {
        let Self { id, seen, .. } = *self;
        let Some(new) = self.new else {
            if seen.record.is_none() {
                return Err(Error::NoEntity(id.clone()));
            }
            let children = context.store.children(namespace, id, 1).await?;
            return match children.into_iter().next() {
                Some(child) => Err(Error::HasChildren {
                    parent: id.clone(),
                    child,
                }),
                None => Ok(true),
            };
        };
        let parent = self.new_parent();
        let depth = self.depth_under(parent);
        // No chain below it gets longer unless its own does.
        let moves_deeper =
            parent.is_some() && seen.record.is_some() && depth > self.depth_under(seen.parent());
        let mut relatives = BTreeMap::new();
        if moves_deeper && depth <= MAX_CHAIN {
            relatives = descendants(context, namespace, id, MAX_CHAIN + 1 - depth).await?;
        }
        let line = successors(parent, |id| self.ancestors.get(*id)?.parent()).take(MAX_CHAIN + 1);
        for ancestor in line {
            let record = self
                .ancestors
                .get(ancestor)
                .and_then(|item| item.record.as_ref());
            relatives
                .extend(record.map(|record| (ancestor.clone(), child_of(record.parent.as_ref()))));
        }
        relatives.insert(
            id.clone(),
            Entity {
                parent: parent.cloned(),
                ..new.clone()
            },
        );
        check_entities(policy, &relatives)?;
        if parent != new.parent.as_ref() {
            // The parent that it keeps was left out above, and may give it a `child_plan`.
            check_record(policy, id, new)?;
        }
        Ok(moves_deeper)
    }

    /// The parent that the edit gives it, unless it has that one already.
    fn new_parent(&self) -> Option<&Id> {
        self.new?
            .parent
            .as_ref()
            .filter(|parent| Some(*parent) != self.seen.parent())
    }

    /// The length of the entity's chain under this parent, itself included.
    fn depth_under(&self, parent: Option<&Id>) -> usize {
        let recorded = |id: &Id| self.ancestors.get(id).filter(|item| item.record.is_some());
        1 + successors(parent.and_then(recorded), |item| recorded(item.parent()?))
            .take(MAX_CHAIN)
            .count()
    }

    /// Whether the order of this edit and an apply of this document could matter.
    pub fn bears_on(&self, document: &Document, prune: bool, in_force: &Policy) -> bool {
        let is_pruned = |item: &EntityItem| prune && item.declared;
        let is_moved = |(id, item): (&Id, &EntityItem)| match document.entities.get(id) {
            Some(declared) => item.record.is_none() || item.parent() != declared.parent.as_ref(),
            None => is_pruned(item),
        };
        let misfits = |new: &Entity| {
            let changes_places = |unit| {
                places_of(&in_force.decimals, &unit) != places_of(&document.policy.decimals, &unit)
            };
            new.scope.units().any(changes_places)
                || check_record(&document.policy, self.id, new).is_err()
        };
        // The document can put entities below this one only by naming a parent that it does not declare.
        let needs_descendants =
            self.seen.record.is_some() && (self.new.is_none() || self.new_parent().is_some());
        let mut parents = document
            .entities
            .values()
            .filter_map(|record| record.parent.as_ref());

        document.entities.contains_key(self.id)
            || is_pruned(self.seen)
            || self.new.is_some_and(misfits)
            || self.ancestors.iter().any(is_moved)
            || (needs_descendants && parents.any(|parent| !document.entities.contains_key(parent)))
    }
}
