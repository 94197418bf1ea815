//! An entity and those below it, in bounded memory.

use std::collections::{BTreeMap, BTreeSet};

use weir_rules::{Id, Namespace};
use weir_store::{EntityItem, StoreError, persisting};

use crate::context::Context;
use crate::error::Error;

/// The most entities of one generation that are held at once. A larger family is erased in several rounds.
pub(super) const MAX_HELD: usize = 100_000;

pub(super) struct Family {
    /// From the top down, each entity with its `moves_below` as read before its children were.
    /// An entity is here only if all that are below it are too.
    pub generations: Vec<BTreeMap<Id, u64>>,
    /// Whether it reaches up to the entity that was asked for.
    pub is_whole: bool,
}

impl Family {
    /// Without `with_children`, an entity that has a child is refused.
    pub async fn read(
        context: &Context,
        namespace: &Namespace,
        id: &Id,
        with_children: bool,
        max_held: usize,
    ) -> Result<Self, Error> {
        let store = &context.store;
        let top = persisting(|| store.entity(namespace, id)).await?;
        let mut family = Self {
            generations: vec![BTreeMap::from([(id.clone(), top.moves_below())])],
            is_whole: true,
        };
        // The records are asked, not the links: a resumed erasure has deleted those.
        loop {
            let (children, is_all) = family
                .next_generation(context, namespace, id, max_held)
                .await?;
            let Some(child) = children.keys().next() else {
                return Ok(family);
            };
            if !with_children {
                return Err(Error::HasChildren {
                    parent: id.clone(),
                    child: child.clone(),
                });
            }
            if !is_all {
                family.generations.clear();
                family.is_whole = false;
            }
            family.generations.push(children);
        }
    }

    async fn next_generation(
        &self,
        context: &Context,
        namespace: &Namespace,
        top: &Id,
        max_held: usize,
    ) -> Result<(BTreeMap<Id, u64>, bool), StoreError> {
        let mut children = BTreeMap::new();
        let mut is_all = true;
        let parents = self.generations.last();
        let visit = |id: Id, item: EntityItem| {
            let is_child = parents.zip(item.parent());
            // Version 0.1 could store a circle of parents, which would lead back to the top.
            if id == *top || !is_child.is_some_and(|(parents, own)| parents.contains_key(own)) {
                return;
            }
            if children.len() < max_held {
                children.insert(id, item.moves_below());
            } else {
                is_all = false;
            }
        };
        context.store.visit_entities(namespace, visit).await?;
        Ok((children, is_all))
    }

    pub fn ids(&self) -> BTreeSet<Id> {
        let ids = self.generations.iter().flat_map(BTreeMap::keys);
        ids.cloned().collect()
    }
}
