//! The rows of one page, and when it has had enough.

use std::time::Duration;

use tokio::time::Instant;
use weir_api::UsageRow;
use weir_rules::{Decimals, Invalid, Quantity, Time, places_of};
use weir_store::{Series, Used};

use super::slice::{Slice, Sum};

/// The most rows in a page, and the default.
const MAX_ROWS: usize = 1000;

/// A page ends once its rows pass this as JSON: one row can have any number of units.
const MAX_BYTES: usize = 2 << 20;

/// A page ends early once it has taken this many slices, read this many snapshots, or used this much of its time.
const MAX_SLICES: usize = 64;
const MAX_SNAPSHOTS: usize = 4000;
const MAX_TIME: Duration = Duration::from_secs(3);

/// A nearly full page still takes this many series at once, since some may have no row.
const MIN_SERIES: usize = 16;

pub(super) struct Rows {
    pub items: Vec<UsageRow>,
    limit: usize,
    bytes: usize,
    slices: usize,
    snapshots: usize,
    began: Instant,
}

impl Rows {
    pub fn new(limit: Option<usize>) -> Result<Self, Invalid> {
        if limit == Some(0) {
            return Err(Invalid("limit must be at least 1".into()));
        }
        Ok(Self {
            items: vec![],
            limit: limit.unwrap_or(MAX_ROWS).min(MAX_ROWS),
            bytes: 0,
            slices: 0,
            snapshots: 0,
            began: Instant::now(),
        })
    }

    /// Every page takes one, so that a query always gets on.
    pub fn may_take_a_slice(&self) -> bool {
        self.slices == 0
            || self.slices < MAX_SLICES
                && self.snapshots < MAX_SNAPSHOTS
                && self.began.elapsed() < MAX_TIME
    }

    pub fn count(&mut self, slice: &Slice) {
        self.slices += 1;
        self.snapshots += slice.snapshots;
    }

    /// How many more series are worth reading. The next page reads again what does not fit.
    pub fn room_for_series(&self, rows_each: usize) -> usize {
        ((self.limit - self.items.len()) / rows_each).max(MIN_SERIES)
    }

    pub fn is_full(&self) -> bool {
        self.items.len() >= self.limit || self.bytes > MAX_BYTES
    }

    pub fn add(&mut self, start: Time, series: Series, sum: &Sum, decimals: &Decimals) {
        let column = |figure: fn(Used) -> i128| {
            sum.units
                .iter()
                .filter(|(_, used)| figure(**used) != 0)
                .map(|(unit, used)| {
                    let amount = Quantity::of_steps(figure(*used), places_of(decimals, unit));
                    (unit.clone(), amount.into())
                })
                .collect()
        };
        let row = UsageRow {
            entity: series.entity,
            resource: series.resource,
            start,
            end: sum.end,
            consumed: column(|used| used.consumed),
            direct: column(Used::direct),
        };
        self.bytes += serde_json::to_vec(&row).map_or(0, |json| json.len());
        self.items.push(row);
    }
}
