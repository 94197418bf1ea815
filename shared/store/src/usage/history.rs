//! All the snapshots of one bucket item, made to end exactly at one reading of its counters.
//!
//! A copy of the table gets no more records from the source's stream. So checkpoints past that reading are taken out,
//! and those that the stream still owed are put in.

use std::collections::{BTreeMap, BTreeSet};

use weir_rules::{BucketId, Namespace, Time};

use super::checkpoints::{Reading, Then};
use super::day::{day_of, quarter_of};
use super::delta::running_total;
use super::snapshot::{Contents, LANES, USAGE_KEPT, key, list};
use crate::item::{Item, Key, SEPARATOR, lane, text};
use crate::{BucketItemId, Counters, StoreError};

/// An item lives at least this long after its last write. So a snapshot that is nearer is of the same life.
const SHORTEST_LIFE: i64 = 2 * Time::DAY;

#[derive(Default)]
pub(crate) struct History(BTreeMap<Time, (Item, Contents)>);

pub(crate) struct Fit {
    pub snapshots: Vec<Item>,
    /// The version that the bucket item must have, if not its own.
    pub version: Option<u64>,
    /// The stream has yet to tell of the item's last write.
    pub is_behind: bool,
    /// Some quarter's end was made up.
    pub is_estimated: bool,
}

type Days = BTreeMap<Time, Contents>;

/// Checks a snapshot, and puts it in its namespace's index.
pub(crate) fn list_snapshot(item: &mut Item, namespace: &Namespace) -> Result<(), StoreError> {
    let (id, _) = History::place_of(item, namespace)?;
    Contents::decode(Some(item))?;
    let lane = lane(&id.bucket.entity, LANES);
    item.insert("list".into(), text(list(namespace, lane)));
    Ok(())
}

impl History {
    /// The bucket item and the day that a snapshot is of.
    pub fn place_of(
        item: &Item,
        namespace: &Namespace,
    ) -> Result<(BucketItemId, Time), StoreError> {
        let own = Key::of(item)?;
        let parse = || {
            let [date, resource, entity, shard] = Vec::from_iter(own.sk.split(SEPARATOR))[..]
            else {
                return None;
            };
            let bucket = BucketId {
                namespace: namespace.clone(),
                entity: entity.parse().ok()?,
                resource: resource.parse().ok()?,
            };
            let id = BucketItemId {
                bucket,
                shard: shard.parse().ok(),
            };
            Some((id, format!("{date}T00:00:00Z").parse().ok()?))
        };
        let place = parse().filter(|(id, day)| key(id, *day) == own);
        place.ok_or_else(|| StoreError::Corrupt(format!("{:?} is not a snapshot's key", own.sk)))
    }

    pub fn insert(&mut self, day: Time, item: Item) -> Result<(), StoreError> {
        let contents = Contents::decode(Some(&item))?;
        self.0.insert(day, (item, contents));
        Ok(())
    }

    /// Whether it knows of writes that these counters lack.
    pub fn is_ahead_of(&self, counters: Option<&Counters>) -> bool {
        let Some((day, (_, last))) = self.0.last_key_value() else {
            return false;
        };
        let Some(counters) = counters else {
            return last.checkpoints.open().is_some() || last.hourly.is_some();
        };
        let hourly = last.hourly.as_ref().map_or(0, |hourly| hourly.version);
        *day > day_of(counters.updated_at)
            || last.checkpoints.known().version.max(hourly) > counters.version
    }

    /// The snapshots that the stream would write to, on its way to these counters.
    pub fn latest_keys(
        &self,
        id: &BucketItemId,
        counters: &Counters,
    ) -> impl Iterator<Item = (Time, Key)> {
        let today = day_of(counters.updated_at);
        let mut days = BTreeSet::from([today - Time::DAY, today]);
        days.extend(self.0.keys().next_back());
        days.into_iter().map(|day| (day, key(id, day)))
    }

    /// `counters` is `None` if the item is gone, or has counted nothing.
    pub fn fitted_to(&self, id: &BucketItemId, counters: Option<&Counters>, now: Time) -> Fit {
        let stored = self.0.iter();
        let mut days: Days = stored
            .map(|(day, (_, contents))| (*day, contents.clone()))
            .collect();
        let mut fit = Fit {
            snapshots: vec![],
            version: None,
            is_behind: false,
            is_estimated: false,
        };
        if let Some(counters) = counters {
            fit.version = forget_after(&mut days, counters);
        }
        let current = counters.and_then(|counters| day_in_progress(&days, counters));
        let owed = counters.filter(|counters| {
            current.is_none()
                && day_of(counters.updated_at) + Time::DAY + USAGE_KEPT > now
                && !is_all_hourly(&days, counters)
        });
        // Before the open quarters are ended, which would hide that the item lives on.
        let owed = owed.map(|counters| (counters, counted_up_to(&days, counters)));
        fit.is_estimated = end_open_quarters(&mut days, current);
        if let Some((counters, start)) = owed {
            let checkpoints = &mut days
                .entry(day_of(counters.updated_at))
                .or_default()
                .checkpoints;
            checkpoints.go_on(start, Then::Entered(quarter_of(counters.updated_at)));
            checkpoints.latest = Reading::of(counters);
            (fit.is_behind, fit.is_estimated) = (true, true);
        }
        for (day, contents) in days {
            fit.snapshots.push(match self.0.get(&day) {
                Some((item, stored)) if *stored == contents => item.clone(),
                stored => contents.item(id, day, stored.map(|(item, _)| item)),
            });
        }
        fit
    }
}

/// Takes out what happened after these counters. Version 0.1's sums cannot be taken apart, so it gives the version
/// that they reach, if that is later: the item's next write must not pass for one that they include.
fn forget_after(days: &mut Days, counters: &Counters) -> Option<u64> {
    let today = day_of(counters.updated_at);
    let mut reached = None;
    for (_, contents) in days.range_mut(today - Time::DAY..) {
        contents.checkpoints.forget_after(counters);
        reached = reached.max(contents.hourly.as_ref().map(|hourly| hourly.version));
    }
    days.retain(|_, contents| contents.hourly.is_some() || !contents.checkpoints.is_empty());
    reached.filter(|version| *version > counters.version)
}

/// The day whose open quarter the item is in, if the stream has got that far.
fn day_in_progress(days: &Days, counters: &Counters) -> Option<Time> {
    let today = day_of(counters.updated_at);
    let (open, _) = days.get(&today)?.checkpoints.open()?;
    (quarter_of(counters.updated_at) <= open).then_some(today)
}

/// Whether version 0.1 has counted all that the item has.
fn is_all_hourly(days: &Days, counters: &Counters) -> bool {
    let Some((day, last)) = days.last_key_value() else {
        return false;
    };
    let hourly = last.hourly.as_ref().filter(|_| last.checkpoints.is_empty());
    hourly.is_some_and(|hourly| {
        (is_near(*day, counters) || counters.version > hourly.version)
            && Some(hourly.reach()) >= running_total(counters)
    })
}

fn is_near(day: Time, counters: &Counters) -> bool {
    day_of(counters.updated_at) - day < SHORTEST_LIFE
}

/// The last reading of the item's present life that the snapshots have counted.
fn counted_up_to(days: &Days, counters: &Counters) -> Reading {
    let Some((day, last)) = days.last_key_value() else {
        return Reading::default();
    };
    if let Some(hourly) = last.hourly.as_ref().filter(|_| last.checkpoints.is_empty()) {
        if hourly.version >= counters.version {
            return Reading::default();
        }
        // Without the life's first day, what the sums lack cannot be told from what has expired.
        let counted = hourly_life(days).unwrap_or_else(|| Reading::of(counters));
        return counted.at_version(hourly.version);
    }
    let known = last.checkpoints.known();
    let lives_on = last.checkpoints.open().is_some() || is_near(*day, counters);
    if lives_on && known.version < counters.version {
        known.clone()
    } else {
        Reading::default()
    }
}

/// What version 0.1 counted of the item's last life.
fn hourly_life(days: &Days) -> Option<Reading> {
    let mut sum = Reading::default();
    for contents in days.values().rev() {
        for (_, unit, used) in contents.settled() {
            sum.add(unit, used);
        }
        if contents.hourly.as_ref()?.starts_life() {
            return Some(sum);
        }
    }
    None
}

/// Ends every open quarter but that of the `current` day, as a query would. Says whether any end is unsure.
fn end_open_quarters(days: &mut Days, current: Option<Time>) -> bool {
    let mut is_unsure = false;
    let mut next: Option<&Contents> = None;
    for (day, contents) in days.iter_mut().rev() {
        if Some(*day) != current && contents.checkpoints.open().is_some() {
            let known = contents.checkpoints.known();
            let later = next.filter(|next| next.hourly.is_none());
            let end = later.and_then(|next| next.checkpoints.first_from(known.version));
            let end = end.unwrap_or(known).clone();
            contents.checkpoints.go_on(end, Then::Left);
            is_unsure |= !contents.repaired;
        }
        next = Some(contents);
    }
    is_unsure
}
