//! Finding a bounded number of a query's snapshots: some consecutive series, each over all the days of a range.

use std::collections::BTreeSet;
use std::ops::Range;

use futures_util::future::try_join_all;
use weir_rules::{Id, Time};
use weir_store::{Seek, Series, Snapshot, Store, StoreError, UsageList, day_of};

/// About how many snapshots are listed at once: of one day, and of all days.
const MAX_OF_A_DAY: usize = 256;
const MAX_OF_ALL_DAYS: usize = 8192;

/// A list is walked a day at a time, so a longer range is cut into stretches that are walked side by side.
const STRETCH_DAYS: i64 = 32;
const MAX_STRETCHES: i64 = 16;

/// Where a query's snapshots are.
pub(super) struct Listing<'a> {
    pub store: &'a Store,
    pub lists: Vec<UsageList>,
    pub resource: Option<&'a Id>,
    pub now: Time,
}

#[derive(Default)]
pub(super) struct Found {
    pub snapshots: Vec<Snapshot>,
    /// The first series that was left out.
    pub rest: Option<Series>,
}

impl Listing<'_> {
    /// Up to `most` series from `first` on, over the days that the range touches.
    pub async fn find(
        &self,
        range: Range<Time>,
        first: Option<&Series>,
        most: usize,
    ) -> Result<Found, StoreError> {
        let mut from = day_of(range.start);
        if range.end - range.start > STRETCH_DAYS * Time::DAY {
            match self.first_day(from, range.end).await? {
                Some(day) => from = day,
                None => return Ok(Found::default()),
            }
        }
        let days = (range.end.min(self.now) - from).max(0) / Time::DAY + 1;
        let of_a_day = (MAX_OF_ALL_DAYS / days as usize).min(MAX_OF_A_DAY);
        let width = (of_a_day / self.lists.len()).max(1);
        let mut walks = vec![];
        for stretch in stretches(from..range.end, days) {
            for list in &self.lists {
                walks.push(self.walk(list, stretch.clone(), first, width));
            }
        }
        let walked = try_join_all(walks).await?;

        // A series is whole only if it comes before every point where a walk was cut short.
        let cuts = Vec::from_iter(walked.iter().filter_map(|(_, cut)| cut.clone()));
        let mut snapshots = Vec::from_iter(walked.into_iter().flat_map(|(snapshots, _)| snapshots));
        let series = BTreeSet::from_iter(snapshots.iter().map(|snapshot| &snapshot.series));
        let rest = cuts
            .iter()
            .chain(series.into_iter().nth(most))
            .min()
            .cloned();
        snapshots.retain(|snapshot| rest.as_ref().is_none_or(|rest| snapshot.series < *rest));
        Ok(Found { snapshots, rest })
    }

    /// One list's snapshots in some days, and the least series at which one of its days was cut short.
    async fn walk(
        &self,
        list: &UsageList,
        Range {
            start: from,
            end: to,
        }: Range<Time>,
        first: Option<&Series>,
        width: usize,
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
        let mut day = day_of(from);
        while day < to {
            let listed = self
                .store
                .list_usage(list, (day, seek), to - 1, width)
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

/// Cuts a range that starts a day, and whose first `days` are likely to have all its snapshots.
fn stretches(range: Range<Time>, days: i64) -> Vec<Range<Time>> {
    let length = STRETCH_DAYS.max(days / MAX_STRETCHES + 1);
    let starts = (0..days)
        .step_by(length as usize)
        .map(|day| range.start + day * Time::DAY);
    let edges = Vec::from_iter(starts.filter(|start| *start < range.end).chain([range.end]));
    edges.windows(2).map(|pair| pair[0]..pair[1]).collect()
}
