//! Usage snapshots: one item for each bucket item and UTC day, with its 24 hours and the writes that it has counted.
//!
//! An hour's figures are flat attributes: `c09tokens` is the net of `tokens` from 09:00, and `i09tokens` its
//! indirect part.

use std::collections::BTreeMap;

use weir_rules::{Name, Time};

use crate::expression::Update;
use crate::item::{Attributes, FORMAT, Item, Key, expiry, join, lane, number, text};
use crate::usage_counted::Counted;
use crate::{BucketItemId, Counters, Store, StoreError, Written, retrying};

/// How many index partitions a namespace's snapshots are spread over. Part of the stored format.
pub(crate) const LANES: u32 = 8;

const KEPT_DAYS: i64 = 400;

/// The most hours and units in one write. Each adds up to 20 bytes to an expression, which may have 4 KB.
const MAX_CELLS: usize = 140;

/// More than any write can add, and small enough that no sum of deltas overflows.
const MAX_DELTA: u128 = 10u128.pow(30);

/// How many refusals in a row may teach a writer nothing but that it has a rival.
const MAX_REFUSALS: u32 = 8;

/// How much of one unit was used, net of refunds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Used {
    pub consumed: i128,
    /// The part of `consumed` that came by `cascade` or `counts_toward`.
    pub indirect: i128,
}

impl Used {
    pub fn direct(self) -> i128 {
        self.consumed.saturating_sub(self.indirect)
    }
}

impl std::ops::AddAssign for Used {
    fn add_assign(&mut self, more: Self) {
        self.consumed = self.consumed.saturating_add(more.consumed);
        self.indirect = self.indirect.saturating_add(more.indirect);
    }
}

/// What one write to a bucket item added to its counters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Delta {
    pub version: u64,
    pub at: Time,
    /// The sum of the item's growing counters before the write.
    pub from: i128,
    /// The same sum after it.
    pub to: i128,
    /// Only the units that moved.
    pub units: BTreeMap<Name, Used>,
}

impl Delta {
    /// `old` is `None` when the write created the item.
    pub fn between(old: Option<&Counters>, new: &Counters) -> Result<Self, StoreError> {
        let difference = |new: i128, old: i128| {
            let plausible = new
                .checked_sub(old)
                .filter(|delta| delta.unsigned_abs() <= MAX_DELTA);
            plausible.ok_or_else(|| {
                StoreError::Corrupt("a counter moved further than one write can move it".into())
            })
        };
        let mut units = BTreeMap::new();
        for (unit, count) in &new.counts {
            let was = old
                .and_then(|old| old.counts.get(unit))
                .copied()
                .unwrap_or_default();
            let consumed = difference(count.consumed, was.consumed)?
                - difference(count.returned, was.returned)?;
            let used = Used {
                consumed,
                indirect: difference(count.indirect, was.indirect)?,
            };
            if used != Used::default() {
                units.insert(unit.clone(), used);
            }
        }
        if units.len() > MAX_CELLS {
            return Err(StoreError::Corrupt(format!(
                "one write moved {} units",
                units.len()
            )));
        }
        let (from, to) = (old.map_or(Some(0), odometer), odometer(new));
        let stretch = from.zip(to).filter(|(from, to)| (0..=*to).contains(from));
        let (from, to) = stretch
            .ok_or_else(|| StoreError::Corrupt("a counter fell, or is out of range".into()))?;
        Ok(Self {
            version: new.version,
            at: new.updated_at,
            from,
            to,
            units,
        })
    }

    /// Whether the write left the counters alone.
    pub fn is_idle(&self) -> bool {
        self.from == self.to && self.units.is_empty()
    }

    /// The start of the UTC day that it is booked in.
    pub fn day(&self) -> Time {
        self.at - self.at.millis() % Time::DAY
    }
}

fn odometer(meter: &Counters) -> Option<i128> {
    meter.counts.values().try_fold(0i128, |sum, count| {
        sum.checked_add(count.consumed)?.checked_add(count.returned)
    })
}

/// Usage by the hour of the day, from 0 to 23, and by unit.
pub type Hours = BTreeMap<(u8, Name), Used>;

impl Store {
    /// Adds to a snapshot those `deltas` that it has not counted yet, and shows each of them to `counted`.
    /// They must be of one day, distinct and in order of version. If they follow on from what was counted
    /// before, that takes one write; a gap or a repeat costs a refused one first.
    ///
    /// Safe to repeat. After a lost reply the deltas are in the snapshot, but `counted` does not see them.
    ///
    /// Each day keeps its own account, so a version may be booked on an earlier day than the one before it. A bucket
    /// that expires starts again at version 1, but at least two days later, in another snapshot.
    pub async fn add_usage(
        &self,
        place: &BucketItemId,
        deltas: &[Delta],
        mut counted: impl FnMut(&Delta),
    ) -> Result<(), StoreError> {
        let (mut deltas, mut seen, mut refusals) = (Vec::from_iter(deltas), None::<Counted>, 0);
        while let Some(first) = deltas.first() {
            let (hours, taken) = one_write(&deltas);
            // Deltas that cancel out are written too: a redelivery may start between a charge and its refund.
            let mut update = addition(place, first.day(), &hours);
            match &seen {
                None => Counted::extend(&mut update, &deltas[..taken]),
                Some(seen) => seen.replace(&mut update, &deltas[..taken]),
            }
            match retrying(|| self.update(update.clone())).await? {
                Written::Applied(item) => {
                    deltas.drain(..taken).for_each(&mut counted);
                    (seen, refusals) = (Some(Counted::decode(&item)?), 0);
                }
                Written::Refused(Some(item)) if refusals < MAX_REFUSALS => {
                    (seen, refusals) = (Some(Counted::decode(&item)?), refusals + 1);
                }
                Written::Refused(_) => {
                    return Err(StoreError::Unknown("a snapshot keeps changing".into()));
                }
            }
            deltas.retain(|delta| !seen.as_ref().is_some_and(|seen| seen.has(delta)));
        }
        Ok(())
    }
}

/// The sum of as many of the first deltas as fit one expression, and how many they are.
fn one_write(deltas: &[&Delta]) -> (Hours, usize) {
    let mut hours = Hours::new();
    for (taken, delta) in deltas.iter().enumerate() {
        let hour = ((delta.at - delta.day()) / Time::HOUR) as u8;
        let new = delta
            .units
            .keys()
            .filter(|&unit| !hours.contains_key(&(hour, unit.clone())))
            .count();
        if taken > 0 && hours.len() + new > MAX_CELLS {
            return (hours, taken);
        }
        for (unit, used) in &delta.units {
            *hours.entry((hour, unit.clone())).or_default() += *used;
        }
    }
    (hours, deltas.len())
}

fn addition(place: &BucketItemId, day: Time, hours: &Hours) -> Update {
    let bucket = &place.bucket;
    let shard = place
        .shard
        .map(|shard| shard.to_string())
        .unwrap_or_default();
    let sk = join(&[&date(day), &bucket.resource, &bucket.entity, &shard]);
    let mut update = Update::new(Key::new("usage", &[&bucket.namespace, &bucket.entity], sk));
    update.require_absent_or("format", "=", number(FORMAT));
    update.set(
        "list",
        text(list(&bucket.namespace, lane(&bucket.entity, LANES))),
    );
    update.set("ttl", expiry(day + (KEPT_DAYS + 1) * Time::DAY));
    for ((hour, unit), used) in hours {
        update.add(&format!("c{hour:02}{unit}"), used.consumed);
        update.add(&format!("i{hour:02}{unit}"), used.indirect);
    }
    update
}

pub(crate) fn decode(item: &Item) -> Result<Hours, StoreError> {
    item.check_format()?;
    let cell = |name: &str| {
        let hour = name.get(1..3)?.parse().ok().filter(|hour| *hour < 24)?;
        Some((hour, name.get(3..)?.parse().ok()?))
    };
    let mut hours = Hours::new();
    for name in item.keys() {
        match (name.get(..1), cell(name)) {
            (Some("c"), Some(cell)) => {
                hours.entry(cell).or_default().consumed = item.required(name)?
            }
            (Some("i"), Some(cell)) => {
                hours.entry(cell).or_default().indirect = item.required(name)?
            }
            _ => {}
        }
    }
    Ok(hours)
}

/// The index partition of one lane.
pub(crate) fn list(namespace: &str, lane: u32) -> String {
    Key::new("usage", &[namespace, &lane.to_string()], "").pk
}

/// The UTC date, which starts a snapshot's sort key.
pub(crate) fn date(at: Time) -> String {
    format!("{:.10}", at.to_string())
}
