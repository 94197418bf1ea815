//! Readings of one bucket item's counters through one day. The counters only accumulate, so what was used between two
//! readings is their difference.
//!
//! Checkpoints are kept in the order of the item's versions, not of their arrival. So a repeated record changes nothing,
//! a late one falls into place, and a lost one leaves its usage in the quarter before.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use weir_rules::Name;

use super::delta::Used;
use crate::Counters;

/// The item's counters at one of its versions.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Reading {
    pub version: u64,
    totals: BTreeMap<Name, Used>,
}

/// What the item did next after a reading.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Then {
    /// It went to another day, or was deleted. Around midnight a slow clock can bring it back.
    Left,
    /// It came from another day, or was created, in this quarter.
    Entered(u8),
    /// It was written in this quarter. That starts the quarter only if the item has not been in a later one.
    Wrote(u8),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Checkpoints {
    list: Vec<(Reading, Then)>,
    /// The latest reading that the snapshot's writers have seen.
    pub latest: Reading,
}

/// The stored form: each reading as its difference from the one before, which is a few bytes.
#[derive(Serialize, Deserialize)]
pub(super) struct Packed {
    units: Vec<Name>,
    thens: Vec<Then>,
    /// One for each checkpoint, and then `latest`: the version, each unit's use, and each one's indirect use.
    /// Zeros at the end are left out.
    differences: Vec<Vec<i128>>,
}

impl Reading {
    pub fn of(counters: &Counters) -> Self {
        let totals = counters.counts.iter().map(|(unit, count)| {
            let used = Used {
                consumed: count.consumed.saturating_sub(count.returned),
                indirect: count.indirect,
            };
            (unit.clone(), used)
        });
        Self {
            version: counters.version,
            totals: totals
                .filter(|(_, used)| *used != Used::default())
                .collect(),
        }
    }

    pub fn at_version(self, version: u64) -> Self {
        Self { version, ..self }
    }

    pub fn add(&mut self, unit: Name, used: Used) {
        *self.totals.entry(unit).or_default() += used;
    }

    fn total(&self, unit: &Name) -> Used {
        self.totals.get(unit).copied().unwrap_or_default()
    }

    /// The units that have moved since an earlier reading.
    pub fn since(&self, earlier: &Self) -> BTreeMap<Name, Used> {
        let units = self.totals.keys().chain(earlier.totals.keys());
        units
            .map(|unit| (unit.clone(), self.total(unit) - earlier.total(unit)))
            .filter(|(_, used)| *used != Used::default())
            .collect()
    }

    fn difference(&self, earlier: &Self, units: &[Name]) -> Vec<i128> {
        let moved = units
            .iter()
            .map(|unit| self.total(unit) - earlier.total(unit));
        let mut figures = vec![i128::from(self.version) - i128::from(earlier.version)];
        figures.extend(moved.clone().map(|used| used.consumed));
        figures.extend(moved.map(|used| used.indirect));
        while figures.pop_if(|figure| *figure == 0).is_some() {}
        figures
    }

    fn plus(&self, difference: &[i128], units: &[Name]) -> Self {
        let figure = |position: usize| difference.get(position).copied().unwrap_or(0);
        let totals = units.iter().enumerate().map(|(index, unit)| {
            let mut total = self.total(unit);
            total += Used {
                consumed: figure(1 + index),
                indirect: figure(1 + units.len() + index),
            };
            (unit.clone(), total)
        });
        Self {
            version: self.version.wrapping_add(figure(0) as u64),
            totals: totals
                .filter(|(_, used)| *used != Used::default())
                .collect(),
        }
    }
}

impl Then {
    fn quarter(self) -> Option<u8> {
        match self {
            Self::Left => None,
            Self::Entered(quarter) | Self::Wrote(quarter) => Some(quarter),
        }
    }

    /// Whether it starts nothing when it comes after `earlier`.
    fn only_continues(self, earlier: Self) -> bool {
        matches!(self, Self::Wrote(quarter) if earlier.quarter() >= Some(quarter))
    }
}

impl Checkpoints {
    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// Says whether that changed anything.
    pub fn add(&mut self, counters: &Counters, then: Then) -> bool {
        let position = self
            .list
            .partition_point(|(reading, _)| reading.version < counters.version);
        let (before, after) = self.list.split_at(position);
        let is_known = after
            .first()
            .is_some_and(|(reading, _)| reading.version == counters.version);
        if is_known
            || before
                .last()
                .is_some_and(|(_, earlier)| then.only_continues(*earlier))
        {
            return false;
        }
        let superseded = after
            .iter()
            .take_while(|(_, later)| later.only_continues(then))
            .count();
        self.list.splice(
            position..position + superseded,
            [(Reading::of(counters), then)],
        );
        true
    }

    /// Adds a checkpoint after all the others.
    pub fn go_on(&mut self, reading: Reading, then: Then) {
        self.list.push((reading, then));
    }

    /// Takes out what the item did after it had these counters.
    pub fn forget_after(&mut self, counters: &Counters) {
        self.list
            .retain(|(reading, _)| reading.version < counters.version);
        if self.latest.version > counters.version {
            self.latest = Reading::of(counters);
        }
    }

    /// The last reading that it has.
    pub fn known(&self) -> &Reading {
        let last = self.list.last().map(|(reading, _)| reading);
        last.filter(|last| last.version > self.latest.version)
            .unwrap_or(&self.latest)
    }

    /// What was used in each quarter that has ended.
    pub fn ended(&self) -> impl Iterator<Item = (u8, BTreeMap<Name, Used>)> {
        let pairs = self.list.iter().zip(self.list.iter().skip(1));
        pairs.filter_map(|((start, then), (end, _))| Some((then.quarter()?, end.since(start))))
    }

    /// The quarter that has not been seen to end, and the reading at its start.
    pub fn open(&self) -> Option<(u8, &Reading)> {
        let (start, then) = self.list.last()?;
        Some((then.quarter()?, start))
    }

    /// The first reading from a version on. `None` also if the item was deleted and made again before this day.
    pub fn first_from(&self, version: u64) -> Option<&Reading> {
        let readings = self.list.iter().map(|(reading, _)| reading);
        let mut of_this_life = readings.take_while(|reading| reading.version > 0);
        of_this_life.find(|reading| reading.version >= version)
    }

    pub fn pack(&self) -> Packed {
        let zero = Reading::default();
        let readings = self
            .list
            .iter()
            .map(|(reading, _)| reading)
            .chain([&self.latest]);
        let units = BTreeSet::from_iter(readings.clone().flat_map(|reading| reading.totals.keys()));
        let units = Vec::from_iter(units.into_iter().cloned());
        let earlier = [&zero].into_iter().chain(readings.clone());
        let differences = readings
            .zip(earlier)
            .map(|(reading, earlier)| reading.difference(earlier, &units));
        Packed {
            thens: self.list.iter().map(|(_, then)| *then).collect(),
            differences: differences.collect(),
            units,
        }
    }

    pub fn unpack(packed: Packed) -> Self {
        let mut readings = vec![];
        let mut latest = Reading::default();
        for difference in &packed.differences {
            latest = latest.plus(difference, &packed.units);
            readings.push(latest.clone());
        }
        Self {
            list: readings.into_iter().zip(packed.thens).collect(),
            latest,
        }
    }
}
