//! A namespace's usage of one unit, summed as its pages are read.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use weir_api::{Amount, UsagePage, UsageQuery};
use weir_rules::{Id, Name, Time};

use crate::range::TimeRange;

/// These bound a tally's memory.
pub(super) const MAX_CUSTOMERS: usize = 100_000;
const MAX_UNITS: usize = 64;

/// It sums `direct`, so what a parent or a shared budget was charged for another's request is not counted again.
pub(super) struct Tally {
    pub range: TimeRange,
    pub unit: Name,
    /// By the start of their window.
    pub windows: BTreeMap<Time, Amount>,
    pub customers: BTreeMap<Id, Amount>,
    /// There were customers past the most that are kept.
    pub has_overflowed: bool,
    /// All those that were charged, whether directly or not.
    pub units: BTreeSet<Name>,
    pub is_complete: bool,
    pub rows: usize,
    /// Rows come oldest first, so the windows before this are whole.
    reached: Time,
    cursor: Option<String>,
}

impl Tally {
    pub fn new(range: TimeRange, unit: Name) -> Self {
        Self {
            reached: range.span.start,
            range,
            unit,
            windows: BTreeMap::new(),
            customers: BTreeMap::new(),
            has_overflowed: false,
            units: BTreeSet::new(),
            is_complete: true,
            rows: 0,
            cursor: None,
        }
    }

    pub fn is_done(&self) -> bool {
        self.reached == self.range.span.end
    }

    /// The part of the range that has been read in full.
    pub fn read(&self) -> Range<Time> {
        self.range.span.start..self.reached
    }

    pub fn total(&self) -> Amount {
        self.windows
            .values()
            .fold(Amount::default(), |sum, amount| sum + *amount)
    }

    pub fn next_query(&self) -> UsageQuery {
        UsageQuery {
            cursor: self.cursor.clone(),
            ..self.range.usage_query()
        }
    }

    pub fn add(&mut self, page: UsagePage) {
        self.rows += page.items.len();
        self.is_complete &= page.complete;
        for row in page.items {
            self.reached = row.start;
            let room = MAX_UNITS.saturating_sub(self.units.len());
            self.units.extend(row.consumed.into_keys().take(room));
            let Some(amount) = row.direct.get(&self.unit) else {
                continue;
            };
            *self.windows.entry(row.start).or_default() += *amount;
            if self.customers.len() < MAX_CUSTOMERS || self.customers.contains_key(&row.entity) {
                *self.customers.entry(row.entity).or_default() += *amount;
            } else {
                self.has_overflowed = true;
            }
        }
        self.cursor = page.next;
        if self.cursor.is_none() {
            self.reached = self.range.span.end;
        }
    }
}
