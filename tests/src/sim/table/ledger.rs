//! What the writes that applied added to buckets' counters, and when the manual says that it is booked.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use weir_rules::Time;
use weir_store::BucketItemId;

use super::protocol::number;
use crate::sim::Tally;

pub(in crate::sim) const QUARTER: i64 = 15 * Time::MINUTE;

/// A bucket item, and the start of a UTC day.
pub(in crate::sim) type ItemDay = (BucketItemId, i64);

/// Net amounts by the start of the quarter of an hour, and unit. None is 0.
pub(in crate::sim) type Quarters = BTreeMap<(i64, String), i128>;

#[derive(Clone, Debug, Default, PartialEq)]
pub(in crate::sim) struct Ledger {
    pub days: BTreeMap<ItemDay, Quarters>,
    /// The days in, from or to which a slow clock took an item back to an earlier quarter.
    pub went_back: BTreeSet<ItemDay>,
    /// The latest quarter that each item has been in on each day.
    furthest: BTreeMap<ItemDay, i64>,
}

fn start(at: i64, length: i64) -> i64 {
    at - at % length
}

/// Each counter's name, unit and sign.
fn counters(image: &Value) -> impl Iterator<Item = (&str, &str, i128)> {
    let names = image.as_object().into_iter().flat_map(|image| image.keys());
    names.filter_map(|name| match name.split_once(':')? {
        ("total_consumed", unit) => Some((&**name, unit, 1)),
        ("total_returned", unit) => Some((&**name, unit, -1)),
        _ => None,
    })
}

impl Ledger {
    /// Books one write to an item. `Null` is no item.
    pub(super) fn book(&mut self, id: &BucketItemId, old: &Value, new: &Value, tally: &mut Tally) {
        if counters(new).next().is_none() {
            return;
        }
        let quarter_of = |image: &Value| start(number(&image["updated_at"]) as i64, QUARTER);
        let day_of = |quarter| (id.clone(), start(quarter, Time::DAY));
        let quarter = quarter_of(new);
        let before = counters(old).next().map_or(quarter, |_| quarter_of(old));
        let changes_day = day_of(before) != day_of(quarter);
        if quarter < before {
            self.went_back.extend([day_of(before), day_of(quarter)]);
        }
        for (what, happened) in [
            ("steps to the next quarter", quarter == before + QUARTER),
            (
                "steps over midnight",
                quarter == before + QUARTER && changes_day,
            ),
            ("steps back a quarter", quarter < before && !changes_day),
            ("steps back over midnight", quarter < before && changes_day),
        ] {
            tally.add(what, happened.into());
        }

        let furthest = self.furthest.entry(day_of(quarter)).or_default();
        *furthest = quarter.max(*furthest);
        let quarters = self.days.entry(day_of(quarter)).or_default();
        for (name, unit, sign) in counters(new) {
            *quarters.entry((*furthest, unit.into())).or_default() +=
                sign * (number(&new[name]) - number(&old[name]));
        }
        quarters.retain(|_, amount| *amount != 0);
    }
}
