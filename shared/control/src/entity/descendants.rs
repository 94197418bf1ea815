//! Finding the entities below one.

use std::collections::BTreeMap;
use std::iter::successors;

use futures_util::future::try_join_all;
use weir_rules::{Entity, Id, MAX_CHAIN, Namespace};
use weir_store::{EntityItem, StoreError};

use crate::context::Context;

const CONCURRENT_READS: usize = 16;

/// Each descendant costs two queries, and a query of the namespace brings a thousand records.
const MAX_WALKED: usize = 500;

/// All that a check needs of a relative.
pub(super) fn child_of(parent: Option<&Id>) -> Entity {
    Entity {
        parent: parent.cloned(),
        ..Entity::default()
    }
}

/// The descendants of so many generations. Of the last, one is enough to refuse a move.
pub(super) async fn descendants(
    context: &Context,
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
                .map(|parent| context.store.children(namespace, parent, enough));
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
                return descendants_of_a_large_family(context, namespace, id).await;
            }
        }
    }
    Ok(found)
}

async fn descendants_of_a_large_family(
    context: &Context,
    namespace: &Namespace,
    id: &Id,
) -> Result<BTreeMap<Id, Entity>, StoreError> {
    let mut parents = BTreeMap::new();
    let note = |child, item: EntityItem| {
        parents.extend(item.parent().map(|parent| (child, parent.clone())))
    };
    context.store.visit_entities(namespace, note).await?;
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
