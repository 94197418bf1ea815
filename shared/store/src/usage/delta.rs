//! What one write to a bucket item used, from its counters before and after.

use std::collections::BTreeMap;

use weir_rules::{Name, Time};

use crate::{Counters, StoreError};

/// The most hours and units in one write. Each adds up to 20 bytes to an expression, which may have 4 KB.
pub(super) const MAX_CELLS: usize = 140;

/// More than any write can add, and small enough that no sum of deltas overflows.
const MAX_DELTA: u128 = 10u128.pow(30);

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
        let from = old.map_or(Some(0), running_total);
        let to = running_total(new);
        let range = from.zip(to).filter(|(from, to)| (0..=*to).contains(from));
        let (from, to) = range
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

fn running_total(counters: &Counters) -> Option<i128> {
    counters.counts.values().try_fold(0i128, |sum, count| {
        sum.checked_add(count.consumed)?.checked_add(count.returned)
    })
}
