//! Which writes a snapshot has counted, so that each counts once in whatever order they arrive.
//!
//! A bucket item's *running total* is the sum of its counters that only grow. Each write that counts something moves it
//! over a range of its own, and other writes leave it alone. So ranges join up unless usage is missing.

use crate::expression::Update;
use crate::item::{Attributes, Item, json, number};
use crate::{Delta, StoreError};

#[derive(Clone, Debug, Default)]
pub(super) struct CountedWrites {
    /// The highest version counted.
    version: u64,
    /// In order, and never touching. Usually there is one.
    ranges: Vec<(i128, i128)>,
}

impl CountedWrites {
    pub fn decode(item: &Item) -> Result<Self, StoreError> {
        item.check_format()?;
        let reach: i128 = item.required("reach")?;
        let length: i128 = item.optional("length")?.unwrap_or(0);
        let mut ranges: Vec<_> = item.json("earlier")?.unwrap_or_default();
        ranges.push((reach.saturating_sub(length), reach));
        Ok(Self {
            version: item.required("version")?,
            ranges,
        })
    }

    pub fn has(&self, delta: &Delta) -> bool {
        // A write that only turns direct usage into indirect, or back, has no range to go by.
        if delta.from == delta.to {
            return delta.version <= self.version;
        }
        self.ranges
            .iter()
            .any(|&(from, to)| from < delta.to && delta.to <= to)
    }

    /// Counts `deltas`, if the snapshot is still as `self` has it.
    pub fn replace(&self, update: &mut Update, deltas: &[&Delta]) {
        match self.ranges.split_last() {
            None => update.require_absent("version"),
            Some(((from, to), earlier)) => {
                update.require("version", "=", number(self.version));
                update.require("reach", "=", number(to));
                update.require_absent_or("length", "=", number(to.saturating_sub(*from)));
                match earlier {
                    [] => update.require_absent("earlier"),
                    _ => update.require("earlier", "=", json(&earlier)),
                }
            }
        }
        let mut ranges = self.ranges.clone();
        ranges.extend(deltas.iter().map(|delta| (delta.from, delta.to)));
        ranges.sort_unstable();
        ranges.dedup_by(|next, kept| {
            let touches = next.0 <= kept.1;
            if touches {
                kept.1 = kept.1.max(next.1);
            }
            touches
        });
        let (from, to) = ranges.pop().unwrap_or_default();
        update.set(
            "version",
            number(
                deltas
                    .iter()
                    .map(|delta| delta.version)
                    .fold(self.version, u64::max),
            ),
        );
        update.set("reach", number(to));
        update.set("length", number(to.saturating_sub(from)));
        update.set_or_remove("earlier", (!ranges.is_empty()).then(|| json(&ranges)));
    }

    /// Counts `deltas` without knowing the snapshot, if it is missing or ends where they start.
    pub fn extend(update: &mut Update, deltas: &[&Delta]) {
        match (deltas.first(), deltas.last()) {
            (Some(first), Some(last))
                if deltas.windows(2).all(|pair| pair[0].to == pair[1].from) =>
            {
                update.require_absent_or("version", "<", number(first.version));
                update.require_absent_or("reach", "=", number(first.from));
                update.set("version", number(last.version));
                update.set("reach", number(last.to));
                update.add("length", last.to - first.from);
            }
            _ => Self::default().replace(update, deltas),
        }
    }
}
