//! A bounded piece of a query's data: some consecutive series, each over all the days that a window touches.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;
use weir_api::UsageWindow;
use weir_rules::{Id, Name, Time};
use weir_store::{Seek, Series, Snapshot, Store, StoreError, UsageList, Used};

/// About how many of one day's snapshots a slice holds.
const WIDTH: usize = 256;

/// Where a query's snapshots are, and how they are summed.
pub(crate) struct Source<'a> {
    pub store: &'a Store,
    pub lists: Vec<UsageList>,
    pub resource: Option<&'a Id>,
    pub window: UsageWindow,
}

pub(crate) struct Slice {
    /// Sums by the start of their window, in the order of a page.
    pub rows: BTreeMap<(Time, Series), BTreeMap<Name, Used>>,
    /// The first series that was left out.
    pub rest: Option<Series>,
    /// How many snapshots were read.
    pub snapshots: usize,
    /// Some bucket has done something that the stream has yet to tell.
    pub is_behind: bool,
}

impl Source<'_> {
    /// The series from `first` on, over the days that `[from, to)` touches.
    pub async fn slice(
        &self,
        from: Time,
        to: Time,
        first: Option<&Series>,
    ) -> Result<Slice, StoreError> {
        let found = try_join_all(
            self.lists
                .iter()
                .map(|list| self.find(list, from, to, first)),
        )
        .await?;
        // A series is whole only if it comes before every point where a listing was cut short.
        let rest = found.iter().filter_map(|(_, rest)| rest.clone()).min();
        let snapshots = found.into_iter().flat_map(|(snapshots, _)| snapshots);
        let snapshots: Vec<_> = snapshots
            .filter(|snapshot| rest.as_ref().is_none_or(|rest| snapshot.series < *rest))
            .collect();

        let mut rows = BTreeMap::<_, BTreeMap<Name, Used>>::new();
        let mut is_behind = false;
        for snapshots in snapshots.chunks(2 * WIDTH) {
            let days = self.store.read_usage(snapshots, from..to).await?;
            for (snapshot, day) in snapshots.iter().zip(days) {
                is_behind |= day.is_behind;
                for ((quarter, unit), used) in day.quarters {
                    let start = self.window.start(quarter);
                    *rows
                        .entry((start, snapshot.series.clone()))
                        .or_default()
                        .entry(unit)
                        .or_default() += used;
                }
            }
        }
        rows.retain(|(start, _), units| {
            (from..to).contains(start) && units.values().any(|used| *used != Used::default())
        });
        Ok(Slice {
            rows,
            rest,
            snapshots: snapshots.len(),
            is_behind,
        })
    }

    /// One list's snapshots for a slice, and the least series at which one of its days was cut short.
    async fn find(
        &self,
        list: &UsageList,
        from: Time,
        to: Time,
        first: Option<&Series>,
    ) -> Result<(Vec<Snapshot>, Option<Series>), StoreError> {
        let seek = first
            .map(Seek::Series)
            .or(self.resource.map(Seek::Resource))
            .unwrap_or(Seek::Start);
        let wanted = |snapshot: &Snapshot| {
            self.resource
                .is_none_or(|resource| snapshot.series.resource == *resource)
                && first.is_none_or(|first| snapshot.series >= *first)
        };
        let mut found = vec![];
        let mut cuts = vec![];
        let mut day = UsageWindow::Day.start(from);
        while day < to {
            let listed = self
                .store
                .list_usage(list, (day, seek), to - 1, WIDTH / self.lists.len())
                .await?;
            // A listing that ran on into a later day took that day from its start, so it is listed again from `seek`.
            let done = listed
                .next
                .as_ref()
                .map_or(to, |next| next.day.max(day + Time::DAY));
            found.extend(
                listed
                    .snapshots
                    .into_iter()
                    .filter(|snapshot| snapshot.day < done && wanted(snapshot)),
            );
            cuts.extend(
                listed
                    .next
                    .filter(|next| next.day == day && wanted(next))
                    .map(|next| next.series),
            );
            day = done;
        }
        Ok((found, cuts.into_iter().min()))
    }

    /// The first day that `[from, to)` touches and that has any snapshot.
    pub async fn first_day(&self, from: Time, to: Time) -> Result<Option<Time>, StoreError> {
        let firsts = self
            .lists
            .iter()
            .map(|list| self.store.list_usage(list, (from, Seek::Start), to - 1, 1));
        Ok(try_join_all(firsts)
            .await?
            .iter()
            .filter_map(|listed| Some(listed.snapshots.first()?.day))
            .min())
    }
}
