//! The relatives that an edit of one entity can affect, and no others.

use std::collections::BTreeMap;
use std::iter::successors;

use futures_util::future::try_join_all;
use weir_document::check_entities;
use weir_rules::{Document, Entity, Id, MAX_CHAIN, Namespace};
use weir_store::{EntityItem, StoreError, retrying};

use crate::{Control, Error};

const CONCURRENT_READS: usize = 16;

/// Each descendant costs two queries, and a query of the namespace brings a thousand records.
const MAX_WALKED: usize = 500;

/// An edit, with the ancestors that it rests on.
pub(crate) struct Family<'a> {
    id: &'a Id,
    seen: &'a EntityItem,
    /// None for a deletion.
    new: Option<&'a Entity>,
    /// If it gets another parent, the ancestors before and after. One that has no record ends its line.
    pub ancestors: BTreeMap<Id, EntityItem>,
}

/// All that a check needs of a relative.
fn child_of(parent: Option<&Id>) -> Entity {
    Entity {
        parent: parent.cloned(),
        ..Entity::default()
    }
}

impl Family<'_> {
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
    pub fn bears_on(&self, document: &Document, prune: bool) -> bool {
        let is_pruned = |item: &EntityItem| prune && item.declared;
        let is_moved = |(id, item): (&Id, &EntityItem)| match document.entities.get(id) {
            Some(declared) => item.record.is_none() || item.parent() != declared.parent.as_ref(),
            None => is_pruned(item),
        };
        let misfits = |new: &Entity| {
            check_entities(
                &document.policy,
                [(
                    self.id,
                    &Entity {
                        parent: None,
                        ..new.clone()
                    },
                )],
            )
            .is_err()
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

impl Control {
    pub(crate) async fn family<'a>(
        &self,
        namespace: &Namespace,
        id: &'a Id,
        seen: &'a EntityItem,
        new: Option<&'a Entity>,
    ) -> Result<Family<'a>, StoreError> {
        let mut family = Family {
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
                let item = retrying(|| self.store.entity(namespace, &ancestor)).await?;
                next = item.parent().cloned();
                family.ancestors.insert(ancestor, item);
            }
        }
        Ok(family)
    }

    /// Checks an edit against the policy and its relatives. True if the answer rests on its descendants.
    pub(crate) async fn check_family(
        &self,
        namespace: &Namespace,
        family: &Family<'_>,
    ) -> Result<bool, Error> {
        let Family { id, seen, .. } = *family;
        let Some(new) = family.new else {
            if seen.record.is_none() {
                return Err(Error::NoEntity(id.clone()));
            }
            return match self
                .store
                .children(namespace, id, 1)
                .await?
                .into_iter()
                .next()
            {
                Some(child) => Err(Error::HasChildren {
                    parent: id.clone(),
                    child,
                }),
                None => Ok(true),
            };
        };
        let parent = family.new_parent();
        let depth = family.depth_under(parent);
        // No chain below it gets longer unless its own does.
        let sinks =
            parent.is_some() && seen.record.is_some() && depth > family.depth_under(seen.parent());
        let mut relatives = BTreeMap::new();
        if sinks && depth <= MAX_CHAIN {
            relatives = self
                .descendants(namespace, id, MAX_CHAIN + 1 - depth)
                .await?;
        }
        let line = successors(parent, |id| family.ancestors.get(*id)?.parent()).take(MAX_CHAIN + 1);
        for ancestor in line {
            let record = family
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
        check_entities(&self.shared_policy(namespace).await?, &relatives)?;
        Ok(sinks)
    }

    /// The descendants of so many generations. Of the last, one is enough to refuse a move.
    async fn descendants(
        &self,
        namespace: &Namespace,
        id: &Id,
        generations: usize,
    ) -> Result<BTreeMap<Id, Entity>, StoreError> {
        let mut found = BTreeMap::new();
        let mut parents = vec![id.clone()];
        for generation in 1..=generations {
            let enough = if generation == generations {
                1
            } else {
                MAX_WALKED + 1
            };
            for group in std::mem::take(&mut parents).chunks(CONCURRENT_READS) {
                let reads = group
                    .iter()
                    .map(|parent| self.store.children(namespace, parent, enough));
                let children = try_join_all(Vec::from_iter(reads)).await?;
                for (parent, children) in group.iter().zip(children) {
                    found.extend(
                        children
                            .iter()
                            .map(|child| (child.clone(), child_of(Some(parent)))),
                    );
                    parents.extend(children);
                }
                if generation == generations && !parents.is_empty() {
                    return Ok(found);
                }
                if found.len() > MAX_WALKED {
                    return self.descendants_of_a_large_family(namespace, id).await;
                }
            }
        }
        Ok(found)
    }

    async fn descendants_of_a_large_family(
        &self,
        namespace: &Namespace,
        id: &Id,
    ) -> Result<BTreeMap<Id, Entity>, StoreError> {
        let mut parents = BTreeMap::new();
        let note = |child, item: EntityItem| {
            parents.extend(item.parent().map(|parent| (child, parent.clone())))
        };
        self.store.visit_entities(namespace, note).await?;
        let is_below = |parent| {
            successors(Some(parent), |at| parents.get(*at))
                .take(MAX_CHAIN)
                .any(|at| at == id)
        };
        let below = parents.iter().filter(|(_, parent)| is_below(*parent));
        Ok(below
            .map(|(child, parent)| (child.clone(), child_of(Some(parent))))
            .collect())
    }
}
