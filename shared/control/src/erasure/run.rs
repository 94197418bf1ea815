//! What an erasure would do, and doing it.

use std::cell::RefCell;
use std::collections::BTreeSet;

use futures_util::{StreamExt, TryStreamExt, stream};
use weir_api::{Action, AuditDetails};
use weir_limiter::entities_in_reply;
use weir_rules::{Id, Namespace, Time};
use weir_store::{Entities, Read, Subject, Trace, Traces, erased_name, persisting};

use super::family::{Family, MAX_HELD};
use super::redact::redact;
use crate::audit::audit_entry;
use crate::context::Context;
use crate::error::Error;
use crate::policy::finish_apply;
use crate::retry::{MAX_ATTEMPTS, contended};

const CONCURRENT_WRITES: usize = 32;

/// What to erase of a namespace.
#[derive(Clone, Copy, Debug)]
pub enum Erasure<'a> {
    Entity { id: &'a Id, with_children: bool },
    Namespace,
}

#[derive(Clone, Debug, Default)]
pub struct ErasurePlan {
    pub items: Traces,
    /// The entity and those below it.
    pub entities: BTreeSet<Id>,
    /// The family is too large to hold at once, so `items` and `entities` are only a part of it.
    pub is_partial: bool,
    /// The revision in force.
    pub revision: u64,
    /// Those of the entities that it declares.
    pub declared: Vec<Id>,
    /// An earlier erasure stopped before its end.
    pub resumes: bool,
}

#[derive(Clone, Debug)]
pub struct Erased {
    pub items: Traces,
    /// Traffic up to and including this time leaves no usage and no alert.
    pub through: Time,
}

impl Erasure<'_> {
    fn entity(&self) -> Option<&Id> {
        match self {
            Self::Entity { id, .. } => Some(id),
            Self::Namespace => None,
        }
    }
}

impl ErasurePlan {
    pub fn is_empty(&self) -> bool {
        self.items.is_empty() && !self.resumes
    }
}

/// Counts items, and tells the caller of each.
struct Tally<'a> {
    items: RefCell<Traces>,
    progress: &'a dyn Fn(),
}

impl<'a> Tally<'a> {
    fn new(progress: &'a dyn Fn()) -> Self {
        Self {
            items: RefCell::default(),
            progress,
        }
    }

    fn add(&self, trace: Trace) {
        *self.items.borrow_mut().entry(trace).or_default() += 1;
        (self.progress)();
    }
}

fn subject<'a>(namespace: &'a Namespace, ids: Option<&'a BTreeSet<Id>>) -> Subject<'a> {
    let entities = ids.map(|ids| Entities {
        ids,
        named_in_reply: entities_in_reply,
        redact,
    });
    Subject {
        namespace,
        entities,
    }
}

pub(crate) async fn plan_erasure(
    context: &Context,
    namespace: &Namespace,
    erasure: Erasure<'_>,
    progress: &dyn Fn(),
) -> Result<ErasurePlan, Error> {
    let store = &context.store;
    let head = persisting(|| store.head(namespace, Read::Consistent)).await?;
    let mut plan = ErasurePlan {
        revision: head.revision,
        resumes: store.is_erasing(namespace, erasure.entity()).await?,
        ..ErasurePlan::default()
    };
    if let Erasure::Entity { id, with_children } = erasure {
        let family = Family::read(context, namespace, id, with_children, MAX_HELD).await?;
        plan.is_partial = !family.is_whole;
        plan.entities = family.ids();
        plan.entities.insert(id.clone());
        let document = persisting(|| store.document(namespace, head.revision)).await?;
        let declared = document.into_iter().flat_map(|it| it.entities.into_keys());
        plan.declared = declared.filter(|id| plan.entities.contains(id)).collect();
    }
    let tally = Tally::new(progress);
    let subject = subject(namespace, erasure.entity().map(|_| &plan.entities));
    store.count_traces(subject, &|it| tally.add(it)).await?;
    plan.items = tally.items.take();
    Ok(plan)
}

pub(crate) async fn erase(
    context: &Context,
    namespace: &Namespace,
    erasure: Erasure<'_>,
    progress: &dyn Fn(),
) -> Result<Erased, Error> {
    let store = &context.store;
    let tally = Tally::new(progress);
    let through = match erasure {
        Erasure::Entity { id, with_children } => {
            erase_family(context, namespace, id, with_children, MAX_HELD, &tally).await?
        }
        Erasure::Namespace => {
            store.begin_erasing(namespace, None, None).await?;
            sweep(context, subject(namespace, None), &tally).await?
        }
    };
    store.end_erasing(namespace, erasure.entity()).await?;
    context.limiter.forget(namespace);
    Ok(Erased {
        items: tally.items.take(),
        through,
    })
}

async fn erase_family(
    context: &Context,
    namespace: &Namespace,
    id: &Id,
    with_children: bool,
    max_held: usize,
    tally: &Tally<'_>,
) -> Result<Time, Error> {
    let mut overtaken = 0;
    while overtaken < MAX_ATTEMPTS {
        end_any_apply(context, namespace).await?;
        let family = Family::read(context, namespace, id, with_children, max_held).await?;
        let details = AuditDetails {
            entity_hash: Some(erased_name(namespace, Some(id))),
            children: with_children.then_some(true),
            ..AuditDetails::default()
        };
        let audit = audit_entry(context, namespace, Action::EraseEntity, None, details);
        let store = &context.store;
        store
            .begin_erasing(namespace, Some(id), Some(&audit))
            .await?;
        let through = sweep(context, subject(namespace, Some(&family.ids())), tally).await?;
        if !delete_records(context, namespace, &family, tally).await? {
            overtaken += 1;
        } else if family.is_whole {
            return Ok(through);
        }
    }
    Err(contended())
}

async fn sweep(context: &Context, subject: Subject<'_>, tally: &Tally<'_>) -> Result<Time, Error> {
    let now = || context.limiter.now();
    let progress = |trace| tally.add(trace);
    Ok(context.store.erase(subject, &now, &progress).await?)
}

/// Otherwise whoever finished it later would write the erased records again. One that is not yet in force starts over.
async fn end_any_apply(context: &Context, namespace: &Namespace) -> Result<(), Error> {
    let store = &context.store;
    let gate = store.gate(namespace).await?;
    match &gate.pending {
        Some(pending) if pending.published.is_some() => {
            let document = persisting(|| store.read_document(namespace, &pending.document)).await?;
            finish_apply(context, namespace, &gate, &document).await
        }
        Some(_) => Ok(store.end_apply(namespace, &gate).await?),
        None => Ok(()),
    }
}

/// The records go last, and from the bottom up, since they are how a resumed erasure finds the rest.
/// False if one has gained a child.
async fn delete_records(
    context: &Context,
    namespace: &Namespace,
    family: &Family,
    tally: &Tally<'_>,
) -> Result<bool, Error> {
    let store = &context.store;
    for generation in family.generations.iter().rev() {
        let mut deletions = stream::iter(generation)
            .map(|(id, moves_below)| store.erase_entity_item(namespace, id, *moves_below))
            .buffer_unordered(CONCURRENT_WRITES);
        while let Some(deleted) = deletions.try_next().await? {
            match deleted {
                Some(true) => tally.add(Trace::Entity),
                Some(false) => {}
                None => return Ok(false),
            }
        }
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use weir_limiter::{Limiter, Settings};
    use weir_local::{Engine, ManualClock};

    use super::*;
    use crate::entity::{EntityEdit, edit_entity};

    #[tokio::test]
    async fn a_family_that_is_too_large_to_hold_is_erased_in_rounds() {
        let store = Engine::memory().store().await.unwrap();
        let clock = Arc::new(ManualClock::new("2027-03-01T10:00:00Z".parse().unwrap()));
        let context = Context {
            limiter: Arc::new(Limiter::new(store.clone(), clock, Settings::default())),
            store,
            principal: "test".into(),
        };
        let namespace = Namespace::default();
        for id in ["t", "ta", "tb", "tc", "ta1", "ta2", "ta3", "tc1", "u", "ua"] {
            let record = match &id[..id.len() - 1] {
                "" => "name: top".into(),
                parent => format!("parent: {parent}"),
            };
            let edit = EntityEdit::Put(record.as_bytes());
            edit_entity(
                &context,
                &namespace,
                &id.parse().unwrap(),
                edit,
                &Default::default(),
            )
            .await
            .unwrap();
        }
        let top = "t".parse().unwrap();
        let first = Family::read(&context, &namespace, &top, true, 2)
            .await
            .unwrap();
        assert!(!first.is_whole && first.ids().len() <= 4);

        let tally = Tally::new(&|| {});
        erase_family(&context, &namespace, &top, true, 2, &tally)
            .await
            .unwrap();
        let left = context.store.entities(&namespace).await.unwrap();
        assert_eq!(Vec::from_iter(left.keys().map(|id| &**id)), ["u", "ua"]);
        assert_eq!(tally.items.take()[&Trace::Entity], 8);
    }
}
