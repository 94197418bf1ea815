//! Usage snapshots: one item for each bucket item and UTC day, with its 24 hours and the writes that it has counted.
//!
//! An hour's figures are flat attributes: `c09tokens` is the net of `tokens` from 09:00, and `i09tokens` its
//! indirect part.

use std::collections::BTreeMap;

use weir_rules::{Name, Time};

use super::counted::CountedWrites;
use super::delta::MAX_CELLS;
use crate::expression::Update;
use crate::item::{Attributes, FORMAT, Item, Key, expiry, join, lane, number, text};
use crate::{BucketItemId, Delta, Store, StoreError, Used, Written, retrying};

/// How many index partitions a namespace's snapshots are spread over. Part of the stored format.
pub(super) const LANES: u32 = 8;

const KEPT_DAYS: i64 = 400;

/// How many refusals in a row may teach a writer nothing but that it has a rival.
const MAX_REFUSALS: u32 = 8;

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
        item_id: &BucketItemId,
        deltas: &[Delta],
        mut counted: impl FnMut(&Delta),
    ) -> Result<(), StoreError> {
        let mut deltas = Vec::from_iter(deltas);
        let mut seen = None::<CountedWrites>;
        let mut refusals = 0;
        while let Some(first) = deltas.first() {
            let (hours, taken) = one_write(&deltas);
            // Deltas that cancel out are written too: a redelivery may start between a charge and its refund.
            let mut update = addition(item_id, first.day(), &hours);
            match &seen {
                None => CountedWrites::extend(&mut update, &deltas[..taken]),
                Some(seen) => seen.replace(&mut update, &deltas[..taken]),
            }
            match retrying(|| self.update(update.clone())).await? {
                Written::Applied(item) => {
                    deltas.drain(..taken).for_each(&mut counted);
                    seen = Some(CountedWrites::decode(&item)?);
                    refusals = 0;
                }
                Written::Refused(Some(item)) if refusals < MAX_REFUSALS => {
                    seen = Some(CountedWrites::decode(&item)?);
                    refusals += 1;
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

fn addition(item_id: &BucketItemId, day: Time, hours: &Hours) -> Update {
    let bucket = &item_id.bucket;
    let shard = item_id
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

pub(super) fn decode(item: &Item) -> Result<Hours, StoreError> {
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
pub(super) fn list(namespace: &str, lane: u32) -> String {
    Key::new("usage", &[namespace, &lane.to_string()], "").pk
}

/// The UTC date, which starts a snapshot's sort key.
pub(super) fn date(at: Time) -> String {
    format!("{:.10}", at.to_string())
}
