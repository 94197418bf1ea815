//! Whose child each entity is, and was.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;

use weir_api::{EntitiesQuery, EntityRow, LARGEST_PAGE, Route};
use weir_rules::{Billing, Id, MAX_CHAIN, Time};
use weir_store::QUARTER;

use crate::source::{Failure, Pages, Source};
use crate::units::Units;

/// As little of each record as a statement needs.
#[derive(Default)]
pub struct Family {
    /// Today's records.
    parents: BTreeMap<Id, Option<Id>>,
    billings: BTreeMap<Id, Billing>,
    names: BTreeMap<Id, String>,
    /// Newest first.
    moves: BTreeMap<Id, Vec<Move>>,
}

/// Until this time, an entity had this parent.
struct Move {
    until: Time,
    parent: Option<Id>,
}

impl Family {
    /// Every record of the namespace: that takes a call for a thousand, and asking for children takes one for each.
    pub async fn read(source: &dyn Source, units: &mut Units) -> Result<Self, Failure> {
        let query = EntitiesQuery {
            limit: Some(LARGEST_PAGE),
            ..EntitiesQuery::default()
        };
        let mut pages = Pages::new(source, Route::Entities, &query)?;
        let mut family = Self::default();
        while let Some(rows) = pages.next().await? {
            for EntityRow { id, record, .. } in rows {
                units.learn(&record);
                let billing = record.billing.map(|billing| (id.clone(), billing));
                family.billings.extend(billing);
                let name = record.name.map(|name| (id.clone(), name));
                family.names.extend(name);
                family.parents.insert(id, record.parent);
            }
        }
        Ok(family)
    }

    /// Notes that an entity left `parent`, before any move noted so far.
    ///
    /// The quarter of an hour of the move goes to the parent that it left or, if it had none, to the one that it joined.
    pub fn note_move(&mut self, entity: &Id, at: Time, parent: Option<Id>) {
        // Usage cannot be divided any finer.
        let quarter = at - at.millis() % QUARTER;
        let until = match parent {
            Some(_) => quarter + QUARTER,
            None => quarter,
        };
        let moves = self.moves.entry(entity.clone()).or_default();
        moves.push(Move { until, parent });
    }

    /// Its parent before every move noted so far.
    pub fn earliest_parent(&self, entity: &Id) -> Option<&Id> {
        match self.moves.get(entity).and_then(|moves| moves.last()) {
            Some(first) => first.parent.as_ref(),
            None => self.parent(entity),
        }
    }

    /// The entity and its ancestors at that time, nearest first.
    pub fn chain_at<'a>(&'a self, entity: &'a Id, at: Time) -> impl Iterator<Item = &'a Id> {
        let parent = move |child: &&'a Id| {
            let mut oldest_first = self.moves.get(*child).into_iter().flatten().rev();
            match oldest_first.find(|moved| at < moved.until) {
                Some(moved) => moved.parent.as_ref(),
                None => self.parent(child),
            }
        };
        successors(Some(entity), parent).take(MAX_CHAIN + 1)
    }

    /// The first time after `at` when that chain may change.
    pub fn next_move(&self, entity: &Id, at: Time) -> Time {
        self.chain_at(entity, at)
            .filter_map(|link| self.moves.get(link))
            .flatten()
            .map(|moved| moved.until)
            .filter(|until| at < *until)
            .fold(Time::END, Time::min)
    }

    /// Every entity that has a record, or has lately had a parent.
    pub fn members(&self) -> impl Iterator<Item = &Id> {
        let moved = self.moves.iter().flat_map(|(entity, moves)| {
            let parents = moves.iter().filter_map(|moved| moved.parent.as_ref());
            parents.chain([entity])
        });
        let gone: BTreeSet<_> = moved.filter(|id| !self.parents.contains_key(*id)).collect();
        self.parents.keys().chain(gone)
    }

    pub fn knows(&self, entity: &Id) -> bool {
        self.parents.contains_key(entity) || self.moves.contains_key(entity)
    }

    pub fn record_count(&self) -> usize {
        self.parents.len()
    }

    pub fn top_level(&self) -> impl Iterator<Item = &Id> {
        let records = self.parents.iter();
        records.filter_map(|(id, parent)| parent.is_none().then_some(id))
    }

    /// Today's: its own, or its nearest ancestor's.
    pub fn billing(&self, entity: &Id) -> Billing {
        self.chain_at(entity, Time::END)
            .find_map(|link| self.billings.get(link).cloned())
            .unwrap_or_default()
    }

    pub fn billings(&self) -> impl Iterator<Item = &Billing> {
        self.billings.values()
    }

    pub fn name(&self, entity: &Id) -> Option<&str> {
        self.names.get(entity).map(String::as_str)
    }

    fn parent(&self, entity: &Id) -> Option<&Id> {
        self.parents.get(entity)?.as_ref()
    }
}
