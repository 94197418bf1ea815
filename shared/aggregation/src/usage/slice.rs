//! A bounded piece of a query's data: some consecutive series, summed by window.

use std::collections::BTreeMap;
use std::ops::Range;

use futures_util::{StreamExt, stream};
use weir_rules::{Name, Namespace, Time};
use weir_store::{DayUsage, Series, Snapshot, Store, StoreError, Used, day_of};

use super::billing::Billings;
use super::calendar::Calendar;
use super::listing::Found;

/// How many snapshots are read together, and how many such reads are under way at once.
const BATCH: usize = 256;
const CONCURRENCY: usize = 4;

/// One series in one window.
pub(super) struct Sum {
    pub end: Time,
    pub units: BTreeMap<Name, Used>,
}

#[derive(Default)]
pub(super) struct Slice {
    /// By the start of their window.
    pub sums: BTreeMap<(Time, Series), Sum>,
    /// The first series that was left out.
    pub rest: Option<Series>,
    /// How many snapshots were read.
    pub snapshots: usize,
    /// Some bucket has done something that the stream has yet to tell.
    pub is_behind: bool,
}

/// Snapshots that are summed alike, over whole windows.
struct Group {
    calendar: Calendar,
    range: Range<Time>,
    snapshots: Vec<Snapshot>,
}

impl Slice {
    /// Sums a range of whole windows.
    pub async fn by_calendar(
        store: &Store,
        found: Found,
        calendar: &Calendar,
        range: Range<Time>,
    ) -> Result<Self, StoreError> {
        let group = Group {
            calendar: calendar.clone(),
            range,
            snapshots: found.snapshots,
        };
        Self::read(store, &[group], found.rest).await
    }

    /// Sums those of each entity's billing periods that a range touches.
    pub async fn by_own_periods(
        store: &Store,
        found: Found,
        namespace: &Namespace,
        range: Range<Time>,
    ) -> Result<Self, StoreError> {
        let entities = found
            .snapshots
            .iter()
            .map(|snapshot| snapshot.series.entity.clone());
        let billings = Billings::read(store, namespace, entities.collect()).await?;
        let mut groups = Vec::<Group>::new();
        for snapshot in found.snapshots {
            let calendar = Calendar::Billing(billings.of(&snapshot.series.entity));
            let known = groups.iter().position(|group| group.calendar == calendar);
            let index = known.unwrap_or_else(|| {
                groups.push(Group {
                    range: calendar.widen(range.clone()),
                    calendar,
                    snapshots: vec![],
                });
                groups.len() - 1
            });
            let group = &mut groups[index];
            if (day_of(group.range.start)..group.range.end).contains(&snapshot.day) {
                group.snapshots.push(snapshot);
            }
        }
        Self::read(store, &groups, found.rest).await
    }

    async fn read(
        store: &Store,
        groups: &[Group],
        rest: Option<Series>,
    ) -> Result<Self, StoreError> {
        let mut reads = vec![];
        for group in groups {
            for batch in group.snapshots.chunks(BATCH) {
                reads.push(async move {
                    (
                        group,
                        batch,
                        store.read_usage(batch, group.range.clone()).await,
                    )
                });
            }
        }
        let mut reads = stream::iter(reads).buffer_unordered(CONCURRENCY);
        let mut slice = Self {
            rest,
            ..Self::default()
        };
        while let Some((group, batch, days)) = reads.next().await {
            slice.add(&group.calendar, batch, days?);
        }
        slice
            .sums
            .retain(|_, sum| sum.units.values().any(|used| *used != Used::default()));
        Ok(slice)
    }

    fn add(&mut self, calendar: &Calendar, snapshots: &[Snapshot], days: Vec<DayUsage>) {
        self.snapshots += snapshots.len();
        let mut window = Range::default();
        for (snapshot, day) in snapshots.iter().zip(days) {
            self.is_behind |= day.is_behind;
            for ((quarter, unit), used) in day.quarters {
                if !window.contains(&quarter) {
                    window = calendar.around(quarter);
                }
                let sum = self
                    .sums
                    .entry((window.start, snapshot.series.clone()))
                    .or_insert(Sum {
                        end: window.end,
                        units: BTreeMap::new(),
                    });
                *sum.units.entry(unit).or_default() += used;
            }
        }
    }
}
