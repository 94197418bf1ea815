//! A unit's decimal places never change, since its stored amounts are counted in its smallest steps.
//!
//! The policy's head lists the units that have had places. Any other unit that a revision or a record has named is
//! whole, and those are looked through only when a document gives places to a unit for the first time.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::try_join_all;
use weir_document::{Mistakes, path_to};
use weir_rules::{Decimals, Entity, Id, MAX_DECIMAL_UNITS, Name, Namespace, Policy, places_of};
use weir_store::StoreError;

use super::entity_diff::EntityDiff;
use crate::context::Context;
use crate::error::Error;

/// Each revision can take 4 MiB.
const CONCURRENT_READS: usize = 8;

/// What a document does to the places of a namespace's units.
pub(super) struct Places {
    /// Those of every unit that has had any, once the document is in force.
    pub all: Decimals,
    /// The units that get their first places from it.
    added: BTreeSet<Name>,
    /// Those among them that a revision has named, each with the last that did.
    named_by: BTreeMap<Name, u64>,
}

impl Places {
    /// The answer holds while the namespace is at the `current` revision.
    pub async fn read(
        context: &Context,
        namespace: &Namespace,
        policy: &Policy,
        current: u64,
    ) -> Result<Self, StoreError> {
        let mut all = context.store.decimals(namespace).await?;
        let mut added = BTreeSet::new();
        for (unit, places) in &policy.decimals {
            if *places > 0 && !all.contains_key(unit) {
                all.insert(unit.clone(), *places);
                added.insert(unit.clone());
            }
        }
        let mut named_by = BTreeMap::new();
        let mut revisions = (1..=current).rev().peekable();
        while named_by.len() < added.len() && revisions.peek().is_some() {
            let group = Vec::from_iter(revisions.by_ref().take(CONCURRENT_READS));
            let mut reads = vec![];
            for revision in &group {
                reads.push(context.store.units_named_by(namespace, *revision, &added));
            }
            let named = try_join_all(reads).await?;
            for (revision, units) in group.into_iter().zip(named) {
                for unit in units {
                    named_by.entry(unit).or_insert(revision);
                }
            }
        }
        Ok(Self {
            all,
            added,
            named_by,
        })
    }

    /// A record's units are remembered before it drops them, so one that the diff has missed is found here.
    pub async fn check(
        &self,
        context: &Context,
        namespace: &Namespace,
        diff: &EntityDiff<'_>,
    ) -> Result<(), Error> {
        let mut found = vec![];
        for (unit, message) in changed(diff.units_after(), &diff.document.policy, &self.all) {
            found.push((path_to("decimals", &unit), message));
        }
        for unit in &self.added {
            let namer = if let Some(revision) = self.named_by.get(unit) {
                format!("revision {revision}")
            } else if let Some(id) = diff.stored_units.get(unit) {
                format!("entity {id:?}")
            } else if context.store.remembers_unit(namespace, unit).await? {
                "an entity record".into()
            } else {
                continue;
            };
            let message = format!(
                "{namer} named {unit} with no decimal places, and its stored amounts would change their meaning: \
                 give the places to a unit with a new name"
            );
            found.push((path_to("decimals", unit), message));
        }
        let count = self.all.len();
        if count > MAX_DECIMAL_UNITS {
            let message = format!(
                "with those of earlier revisions, {count} units have decimal places, and the most is {MAX_DECIMAL_UNITS}"
            );
            found.push(("decimals".into(), message));
        }
        Ok(Mistakes::check(found)?)
    }
}

/// A record may name a unit that has had places only while the policy gives it those.
pub(crate) fn check_record_places(
    id: &Id,
    record: &Entity,
    policy: &Policy,
    known: &Decimals,
) -> Result<(), Mistakes> {
    let found = changed(record.scope.units().collect(), policy, known);
    let path = path_to("entities", id);
    Mistakes::check(
        found
            .into_iter()
            .map(|(_, message)| (path.clone(), message)),
    )
}

/// Each of these units whose places in the policy are not those that are `known`, with a message.
fn changed(units: BTreeSet<Name>, policy: &Policy, known: &Decimals) -> Vec<(Name, String)> {
    let differs = |(unit, places): &(&Name, &u8)| {
        units.contains(*unit) && places_of(&policy.decimals, unit) != **places
    };
    let describe = |(unit, places): (&Name, &u8)| {
        let message = format!(
            "{unit} has had {places} decimal places, and its stored amounts would change their meaning: \
             the policy needs decimals: {{ {unit}: {places} }} while it or an entity's record names {unit}"
        );
        (unit.clone(), message)
    };
    known.iter().filter(differs).map(describe).collect()
}
