//! Reading snapshots. A quarter that is still open ends at what the bucket item itself says now.

use std::collections::BTreeMap;
use std::ops::Range;

use futures_util::{StreamExt, TryStreamExt, stream};
use weir_rules::{Name, Time};

use super::checkpoints::Reading;
use super::day::{day_of, quarter_of, start_of};
use super::delta::Used;
use super::list::{Seek, Snapshot, UsageList};
use super::snapshot::Contents;
use crate::{Counters, Read, Store, StoreError, retrying};

/// How many snapshots whose bucket has moved on are looked into at once.
const CONCURRENCY: usize = 16;

/// How many of an entity's later snapshots are listed in search of the same item's next one.
const MAX_SEARCHED: usize = 2000;

/// What one snapshot holds of a range of time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DayUsage {
    /// By the start of each quarter of an hour, and unit.
    pub quarters: BTreeMap<(Time, Name), Used>,
    /// The bucket has done something that the stream has yet to tell, so some usage may be missing or too early.
    pub is_behind: bool,
}

/// Where an open quarter ends.
struct End {
    reading: Reading,
    is_sure: bool,
}

impl Store {
    /// What distinct snapshots hold of the quarters that start in `range`, in their order. One that has expired since
    /// it was listed is empty.
    pub async fn read_usage(
        &self,
        snapshots: &[Snapshot],
        range: Range<Time>,
    ) -> Result<Vec<DayUsage>, StoreError> {
        let keys = Vec::from_iter(snapshots.iter().map(Snapshot::key));
        // A stale copy only has an earlier quarter open, and the bucket shows that.
        let items = retrying(|| self.get_all(&keys, Read::Eventual)).await?;
        let mut days = vec![];
        for (snapshot, item) in snapshots.iter().zip(items) {
            days.push((snapshot, Contents::decode(item.as_ref())?));
        }

        let mut buckets = BTreeMap::new();
        for (snapshot, _) in days
            .iter()
            .filter(|(snapshot, contents)| is_open_before(snapshot, contents, range.end))
        {
            buckets.insert(snapshot.item(), None);
        }
        let keys = Vec::from_iter(buckets.keys().map(|id| id.key()));
        let items = retrying(|| self.get_all(&keys, Read::Consistent)).await?;
        for (bucket, item) in buckets.values_mut().zip(items) {
            let counters = item.as_ref().map(Counters::decode).transpose()?;
            // A shard that expired can be made again with its generation's old time, but it then has no counters.
            *bucket = counters.filter(|counters| !counters.counts.is_empty());
        }

        let mut usages = vec![];
        for (snapshot, contents) in days {
            let bucket = buckets.get(&snapshot.item()).and_then(Option::as_ref);
            usages.push(self.day_usage(snapshot, contents, bucket, &range));
        }
        stream::iter(usages)
            .buffered(CONCURRENCY)
            .try_collect()
            .await
    }

    async fn day_usage(
        &self,
        snapshot: &Snapshot,
        mut contents: Contents,
        bucket: Option<&Counters>,
        range: &Range<Time>,
    ) -> Result<DayUsage, StoreError> {
        let has_moved_on = |contents: &Contents| {
            is_open_before(snapshot, contents, range.end)
                && !bucket.is_some_and(|bucket| is_in_open_quarter(snapshot, contents, bucket))
        };
        if has_moved_on(&contents) {
            contents = self.contents(snapshot).await?;
        }
        let mut cells = Vec::from_iter(contents.settled());
        let mut is_behind = false;
        let open = contents
            .checkpoints
            .open()
            .filter(|_| is_open_before(snapshot, &contents, range.end));
        if let Some((quarter, start)) = open {
            let end = match bucket.filter(|_| !has_moved_on(&contents)) {
                Some(bucket) => End::sure(latest(&contents, &Reading::of(bucket))),
                None => {
                    self.end_after_moving_on(snapshot, &contents, start, bucket, range)
                        .await?
                }
            };
            is_behind = !end.is_sure;
            cells.extend(
                end.reading
                    .since(start)
                    .into_iter()
                    .map(|(unit, used)| (quarter, unit, used)),
            );
        }
        let mut quarters = BTreeMap::<_, Used>::new();
        for (quarter, unit, used) in cells {
            let start = start_of(snapshot.day, quarter);
            if range.contains(&start) {
                *quarters.entry((start, unit)).or_default() += used;
            }
        }
        Ok(DayUsage {
            quarters,
            is_behind,
        })
    }

    /// The end of an open quarter that the bucket is no longer in. Either the stream is behind, or it lost a record.
    async fn end_after_moving_on(
        &self,
        snapshot: &Snapshot,
        contents: &Contents,
        start: &Reading,
        bucket: Option<&Counters>,
        range: &Range<Time>,
    ) -> Result<End, StoreError> {
        let known = latest(contents, start);
        let next = match bucket.is_some_and(|bucket| day_of(bucket.updated_at) <= snapshot.day) {
            true => None,
            false => self.next_snapshot(snapshot).await?,
        };
        let next_reading = next
            .as_ref()
            .filter(|next| next.hourly.is_none())
            .and_then(|next| next.checkpoints.first_from(known.version));
        if let Some(reading) = next_reading {
            // No usage is missing, but the records in between may have put some in a later quarter.
            return Ok(End {
                reading: reading.clone(),
                is_sure: contents.repaired,
            });
        }
        let Some(bucket) =
            bucket.filter(|bucket| next.is_none() && bucket.version >= known.version)
        else {
            return Ok(End {
                reading: known,
                is_sure: contents.repaired,
            });
        };
        Ok(End {
            // Equal totals would prove nothing: a refund in a later quarter can hide a charge in this one.
            is_sure: false,
            // The range's total is then right, though some of it is shown too early.
            reading: if range.contains(&bucket.updated_at) {
                Reading::of(bucket)
            } else {
                known
            },
        })
    }

    async fn contents(&self, snapshot: &Snapshot) -> Result<Contents, StoreError> {
        let key = snapshot.key();
        let item = retrying(|| self.get(&key, Read::Consistent)).await?;
        Contents::decode(item.as_ref())
    }

    /// The same bucket item's snapshot of the first later day that has one.
    async fn next_snapshot(&self, snapshot: &Snapshot) -> Result<Option<Contents>, StoreError> {
        let item = snapshot.item();
        let list = UsageList::of_entity(&item.bucket.namespace, &item.bucket.entity);
        let from = (snapshot.day + Time::DAY, Seek::Series(&snapshot.series));
        let listed = self
            .list_usage(&list, from, Time::END - 1, MAX_SEARCHED)
            .await?;
        match listed.snapshots.iter().find(|later| later.item() == item) {
            Some(next) => self.contents(next).await.map(Some),
            None => Ok(None),
        }
    }
}

impl End {
    fn sure(reading: Reading) -> Self {
        Self {
            reading,
            is_sure: true,
        }
    }
}

fn is_open_before(snapshot: &Snapshot, contents: &Contents, end: Time) -> bool {
    let open = contents.checkpoints.open();
    open.is_some_and(|(quarter, _)| start_of(snapshot.day, quarter) < end)
}

/// A slow clock can have taken it back to an earlier quarter.
fn is_in_open_quarter(snapshot: &Snapshot, contents: &Contents, bucket: &Counters) -> bool {
    let open = contents.checkpoints.open().map(|(quarter, _)| quarter);
    day_of(bucket.updated_at) == snapshot.day && Some(quarter_of(bucket.updated_at)) <= open
}

/// The later of a reading and the snapshot's own latest.
fn latest(contents: &Contents, other: &Reading) -> Reading {
    std::cmp::max_by_key(&contents.checkpoints.latest, other, |reading| {
        reading.version
    })
    .clone()
}
