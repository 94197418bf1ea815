//! What one write to a bucket item used, from its counters before and after.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weir_rules::Name;

use super::day::{day_of, quarter_of};
use crate::{Counters, StoreError};

/// More than any write can add, and small enough that no sum of deltas overflows.
const MAX_DELTA: u128 = 10u128.pow(30);

/// How much of one unit was used, net of refunds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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

impl std::ops::Sub for Used {
    type Output = Self;

    fn sub(self, less: Self) -> Self {
        Self {
            consumed: self.consumed.saturating_sub(less.consumed),
            indirect: self.indirect.saturating_sub(less.indirect),
        }
    }
}

/// One write to a bucket item, and what it added to the counters.
#[derive(Clone, Debug, PartialEq)]
pub struct Delta {
    pub old: Counters,
    pub new: Counters,
    /// Only the units that moved.
    pub units: BTreeMap<Name, Used>,
    /// The sum of the item's growing counters, before and after.
    pub(super) running_total: (i128, i128),
}

impl Delta {
    /// `old` is the default when the write created the item.
    pub fn between(old: Counters, new: Counters) -> Result<Self, StoreError> {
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
            let was = old.counts.get(unit).copied().unwrap_or_default();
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
        let range = running_total(&old).zip(running_total(&new));
        let running_total = range
            .filter(|(from, to)| (0..=*to).contains(from))
            .ok_or_else(|| StoreError::Corrupt("a counter fell, or is out of range".into()))?;
        Ok(Self {
            old,
            new,
            units,
            running_total,
        })
    }

    /// Whether the item came from another day, or had counted nothing before.
    pub fn enters_day(&self) -> bool {
        self.old.counts.is_empty() || day_of(self.old.updated_at) != day_of(self.new.updated_at)
    }

    /// A slow clock can take an item back within its day. That enters no quarter.
    pub fn enters_quarter(&self) -> bool {
        self.enters_day() || quarter_of(self.old.updated_at) < quarter_of(self.new.updated_at)
    }
}

pub(super) fn running_total(counters: &Counters) -> Option<i128> {
    counters.counts.values().try_fold(0i128, |sum, count| {
        sum.checked_add(count.consumed)?.checked_add(count.returned)
    })
}
