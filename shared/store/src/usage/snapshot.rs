//! What a snapshot holds, and how it is stored.

use aws_sdk_dynamodb::types::AttributeValue;
use serde::{Deserialize, Serialize};
use weir_rules::{Name, Time};

use super::checkpoints::{Checkpoints, Packed, Reading, Then};
use super::day::quarter_of;
use super::delta::{Delta, Used};
use super::hourly::Hourly;
use crate::expression::Update;
use crate::item::{Attributes, Item, Key, expiry, join, lane, number, text};
use crate::{BucketItemId, Counters, NEW_FORMAT, StoreError};

/// How many index partitions a namespace's snapshots are spread over. Part of the stored format.
pub(super) const LANES: u32 = 8;

/// How long after the end of its day a snapshot is kept.
pub const USAGE_KEPT: i64 = 400 * Time::DAY;

/// One bucket item's usage on one day. The default is a snapshot that does not exist.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Contents {
    /// Rises by 1 with every write of checkpoints.
    revision: u64,
    /// What version 0.1 counted. Checkpoints start where it left off.
    pub hourly: Option<Hourly>,
    /// Writes from that time which it missed, and which were delivered since.
    missed: Hourly,
    pub checkpoints: Checkpoints,
    /// Saved records were replayed into it, and the stream may have nothing more to say of this day.
    pub repaired: bool,
}

/// The `readings` attribute.
#[derive(Serialize, Deserialize)]
struct Readings {
    checkpoints: Packed,
    missed: Hourly,
    repaired: bool,
}

impl Contents {
    pub fn decode(item: Option<&Item>) -> Result<Self, StoreError> {
        let Some(item) = item else {
            return Ok(Self::default());
        };
        item.check_format()?;
        let mut contents = Self {
            revision: item.optional("revision")?.unwrap_or(0),
            hourly: Hourly::decode(item)?,
            ..Self::default()
        };
        if let Some(readings) = item.get("readings") {
            let bytes = readings.as_b().ok();
            let readings: Readings = bytes
                .and_then(|bytes| postcard::from_bytes(bytes.as_ref()).ok())
                .ok_or_else(|| StoreError::Corrupt("its \"readings\" is malformed".into()))?;
            contents.checkpoints = Checkpoints::unpack(readings.checkpoints);
            contents.missed = readings.missed;
            contents.repaired = readings.repaired;
        }
        Ok(contents)
    }

    /// Stores it, if the snapshot is still the one that it was made from.
    ///
    /// From then on version 0.1 fails on the snapshot, rather than count a write twice or show too little.
    pub fn update(&self, id: &BucketItemId, day: Time) -> Update {
        let mut update = Update::in_format(key(id, day), true);
        match self.revision {
            0 => update.require_absent("revision"),
            revision => update.require("revision", "=", number(revision)),
        }
        match &self.hourly {
            None => update.require_absent("version"),
            Some(hourly) => update.require("version", "=", number(hourly.version)),
        }
        update.add("revision", 1);
        for (name, value) in self.attributes(id, day) {
            update.set(name, value);
        }
        update
    }

    /// The item that [`Contents::update`] would make of the `stored` one.
    pub fn item(&self, id: &BucketItemId, day: Time, stored: Option<&Item>) -> Item {
        let mut item = stored.cloned().unwrap_or_else(|| key(id, day).attributes());
        item.insert("format".into(), number(NEW_FORMAT));
        item.insert("revision".into(), number(self.revision.saturating_add(1)));
        item.extend(
            self.attributes(id, day)
                .map(|(name, value)| (name.into(), value)),
        );
        item
    }

    fn attributes(&self, id: &BucketItemId, day: Time) -> [(&'static str, AttributeValue); 3] {
        let readings = Readings {
            checkpoints: self.checkpoints.pack(),
            missed: self.missed.clone(),
            repaired: self.repaired,
        };
        let bytes = postcard::to_stdvec(&readings).unwrap_or_default();
        let lane = lane(&id.bucket.entity, LANES);
        [
            ("readings", AttributeValue::B(bytes.into())),
            ("list", text(list(&id.bucket.namespace, lane))),
            ("ttl", expiry(day + Time::DAY + USAGE_KEPT)),
        ]
    }

    /// Takes in a write of this day. Says whether it started a quarter, or was missing from the sums.
    pub fn add_write(&mut self, delta: &Delta) -> bool {
        if let Some(hourly) = self
            .hourly
            .as_ref()
            .filter(|hourly| delta.new.version <= hourly.version)
        {
            let was_missed = !hourly.has(delta) && !self.missed.has(delta);
            if was_missed {
                self.missed.add(delta);
            }
            return was_missed;
        }
        if delta.new.version > self.checkpoints.latest.version {
            self.checkpoints.latest = Reading::of(&delta.new);
        }
        let quarter = quarter_of(delta.new.updated_at);
        let then = match delta.enters_day() {
            true => Then::Entered(quarter),
            false => Then::Wrote(quarter),
        };
        // Version 0 marks the start of a life, though the item may have been written before it counted anything.
        match delta.old.counts.is_empty() {
            true => self.checkpoints.add(&Counters::default(), then),
            false => self.checkpoints.add(&delta.old, then),
        }
    }

    /// Takes in that the item left this day with these counters. Says whether that is news.
    pub fn add_leaving(&mut self, last: &Counters) -> bool {
        let is_all_hourly = self.hourly.is_some() && self.checkpoints.is_empty();
        !is_all_hourly && self.checkpoints.add(last, Then::Left)
    }

    /// All its usage but the open quarter's.
    pub fn settled(&self) -> impl Iterator<Item = (u8, Name, Used)> {
        let hourly = self
            .hourly
            .iter()
            .chain([&self.missed])
            .flat_map(Hourly::by_quarter);
        let ended = self.checkpoints.ended().flat_map(|(quarter, units)| {
            units
                .into_iter()
                .map(move |(unit, used)| (quarter, unit, used))
        });
        hourly.chain(ended)
    }
}

pub(super) fn key(id: &BucketItemId, day: Time) -> Key {
    let bucket = &id.bucket;
    let shard = id.shard.map(|shard| shard.to_string()).unwrap_or_default();
    let sk = join(&[&date(day), &bucket.resource, &bucket.entity, &shard]);
    Key::new("usage", &[&bucket.namespace, &bucket.entity], sk)
}

/// The index partition of one lane.
pub(super) fn list(namespace: &str, lane: u32) -> String {
    Key::new("usage", &[namespace, &lane.to_string()], "").pk
}

/// The UTC date, which starts a snapshot's sort key.
pub(super) fn date(at: Time) -> String {
    format!("{:.10}", at.to_string())
}

/// Reads the input as `readings`. What decodes has the same usage once it is stored again.
#[cfg(fuzzing)]
pub fn fuzz_snapshot(bytes: &[u8]) -> Option<()> {
    let item = Item::from([
        ("format".into(), number(NEW_FORMAT)),
        ("readings".into(), AttributeValue::B(bytes.to_vec().into())),
    ]);
    let contents = Contents::decode(Some(&item)).ok()?;
    let packed = postcard::to_stdvec(&contents.checkpoints.pack()).unwrap();
    let again = Checkpoints::unpack(postcard::from_bytes(&packed).unwrap());
    assert!(again.ended().eq(contents.checkpoints.ended()));
    contents.settled().for_each(drop);
    Some(())
}
