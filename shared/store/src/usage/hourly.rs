//! What version 0.1 put in a snapshot: sums by the hour, and which writes they include.
//!
//! An hour's figures are flat attributes: `c09tokens` is the net of `tokens` from 09:00, and `i09tokens` its indirect
//! part. A bucket item's *running total* is the sum of its counters that only grow. Each write that counts something
//! moves it over a range of its own, so the ranges join up unless that version missed a record.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weir_rules::Name;

use super::day::quarter_of;
use super::delta::{Delta, Used};
use crate::StoreError;
use crate::item::{Attributes, Item};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Hourly {
    /// The highest version counted.
    pub version: u64,
    /// Of the running total.
    ranges: Vec<(i128, i128)>,
    /// By the hour of the day, and unit.
    hours: BTreeMap<(u8, Name), Used>,
}

impl Hourly {
    /// `None` if version 0.1 never wrote to the snapshot.
    pub fn decode(item: &Item) -> Result<Option<Self>, StoreError> {
        let Some(version) = item.optional("version")? else {
            return Ok(None);
        };
        let reach: i128 = item.required("reach")?;
        let length: i128 = item.optional("length")?.unwrap_or(0);
        let mut ranges: Vec<_> = item.json("earlier")?.unwrap_or_default();
        ranges.push((reach.saturating_sub(length), reach));
        let cell = |name: &str| {
            let hour = name.get(1..3)?.parse().ok().filter(|hour| *hour < 24)?;
            Some((hour, name.get(3..)?.parse().ok()?))
        };
        let mut hours = BTreeMap::<_, Used>::new();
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
        Ok(Some(Self {
            version,
            ranges,
            hours,
        }))
    }

    /// Whether a write at or before its `version` is in the sums.
    pub fn has(&self, delta: &Delta) -> bool {
        let (from, to) = delta.running_total;
        from == to
            || self
                .ranges
                .iter()
                .any(|range| range.0 < to && to <= range.1)
    }

    /// The highest running total that it has counted.
    pub fn reach(&self) -> i128 {
        self.ranges.iter().map(|range| range.1).max().unwrap_or(0)
    }

    /// Whether it has the item's first write.
    pub fn starts_life(&self) -> bool {
        self.ranges.iter().any(|range| range.0 == 0)
    }

    pub fn add(&mut self, delta: &Delta) {
        let (from, to) = delta.running_total;
        match self.ranges.iter_mut().find(|range| range.1 == from) {
            Some(range) => range.1 = to,
            None => self.ranges.push((from, to)),
        }
        let hour = quarter_of(delta.new.updated_at) / 4;
        for (unit, used) in &delta.units {
            *self.hours.entry((hour, unit.clone())).or_default() += *used;
        }
    }

    /// Each hour's usage, as that of its first quarter.
    pub fn by_quarter(&self) -> impl Iterator<Item = (u8, Name, Used)> {
        let cells = self.hours.iter();
        cells.map(|((hour, unit), used)| (hour.saturating_mul(4), unit.clone(), *used))
    }
}
