//! Adds a batch's records to the usage snapshots. A snapshot holds one bucket item's usage on one day.

use futures_util::{StreamExt, stream};
use tokio::time::Instant;
use weir_rules::Time;
use weir_store::{BucketItemId, Read, Store, StoreError, Tombstones};

use super::counted::Counted;
use super::erased;
use super::followed::Followed;
use super::records::{self, Day, ItemRecords};
use crate::deadline::{late, run_until};
use crate::stream::{Batch, RecordError};

/// How many items' snapshots are written at once.
const CONCURRENCY: usize = 32;

#[derive(Clone, Copy)]
pub(crate) enum Writer<'a> {
    Stream(&'a Followed),
    Repair,
}

impl Writer<'_> {
    fn can_skip(self, id: &BucketItemId, start: Time, day: &Day) -> bool {
        matches!(self, Self::Stream(followed) if !day.records.has_checkpoint() && followed.reported(id, start).is_some())
    }

    fn needs_table(self, id: &BucketItemId, item: &ItemRecords) -> bool {
        let mut days = item.days.iter();
        days.any(|(start, day)| !self.can_skip(id, *start, day))
    }
}

/// What became of a batch's records.
#[derive(Default)]
pub(crate) struct Outcome {
    /// What the records used, but for those that will come again or are known to have come before.
    pub counted: Counted,
    /// How many records told a snapshot something new.
    pub recorded: usize,
    /// Records that no retry would count, oldest first.
    pub skipped: Vec<RecordError>,
    /// The first record of each item that is worth a retry, oldest first.
    pub failed: Vec<RecordError>,
}

/// What came of one item's records.
#[derive(Default)]
struct Written {
    recorded: usize,
    /// The days whose snapshots have checkpoints.
    followed: Vec<Time>,
    /// The days whose snapshots learned that the item was made.
    began: Vec<Time>,
}

pub(crate) async fn add_to_snapshots(
    store: &Store,
    batch: &Batch,
    writer: Writer<'_>,
    deadline: Instant,
) -> Outcome {
    let mut outcome = Outcome {
        skipped: batch.unreadable.clone(),
        ..Outcome::default()
    };
    let mut items = records::by_item(batch, &Tombstones::default(), &mut outcome.skipped);
    let to_store = Vec::from_iter(
        items
            .iter()
            .map(|(id, item)| (*id, item))
            .filter(|(id, item)| writer.needs_table(id, item)),
    );
    let looked = erased::tombstones(store, &to_store, Read::Eventual, deadline).await;
    if let Some(tombstones) = looked.as_ref().ok().filter(|found| !found.is_empty()) {
        items = records::by_item(batch, tombstones, &mut vec![]);
    }
    let looked = &looked;
    let mut items = Vec::from_iter(items);
    // Oldest first, so that a batch that runs out of time still moves the stream on.
    items.sort_by(|(_, a), (_, b)| a.origins.cmp(&b.origins));

    let mut writes = vec![];
    for (id, item) in &items {
        writes.push(async move {
            let result = match looked {
                Err(cause) if writer.needs_table(id, item) => Some(Err(cause.clone())),
                _ => run_until(deadline, write_item(store, id, item, writer)).await,
            };
            (*id, item, result.unwrap_or_else(|| Err(late())))
        });
    }
    let results: Vec<_> = stream::iter(writes)
        .buffer_unordered(CONCURRENCY)
        .collect()
        .await;
    let stored = Vec::from_iter(
        items
            .iter()
            .map(|(id, item)| (*id, item))
            .filter(|(id, item)| looked.is_ok() && writer.needs_table(id, item)),
    );
    let mut undone = erased::take_back(store, &stored, deadline).await;
    let mut done = vec![];
    for (id, item, result) in results {
        match result.and_then(|written| undone.remove(id).map_or(Ok(written), Err)) {
            Ok(written) => {
                outcome.recorded += written.recorded;
                done.push((id, item, written));
            }
            Err(cause) => outcome.add_error(item, cause),
        }
    }
    outcome.skipped.sort_by_key(|error| error.origin.position);
    outcome.failed.sort_by_key(|error| error.origin.position);
    if let Writer::Stream(followed) = writer {
        for (id, item, written) in done {
            for (start, day) in &item.days {
                // An item that is made again after an erasure counts its versions from the start.
                let is_new = written.began.contains(start);
                let reported = followed.reported(id, *start).filter(|_| !is_new);
                let reported = outcome.count(id, day, reported.unwrap_or(0));
                if written.followed.contains(start) {
                    followed.follow(id, *start, reported);
                }
            }
        }
    }
    outcome
}

/// The latest day goes first. If an earlier one then fails it stays open, so a query can tell.
async fn write_item(
    store: &Store,
    id: &BucketItemId,
    item: &ItemRecords,
    writer: Writer<'_>,
) -> Result<Written, StoreError> {
    let mut written = Written::default();
    for (start, day) in item.days.iter().rev() {
        if writer.can_skip(id, *start, day) {
            written.followed.push(*start);
            continue;
        }
        let records = &day.records;
        let recorded = match writer {
            Writer::Stream(_) => store.add_usage(id, *start, records).await?,
            Writer::Repair => store.repair_usage(id, *start, records).await?,
        };
        written.recorded += recorded.writes;
        if recorded.writes > 0 && records.writes.iter().any(|it| it.old.counts.is_empty()) {
            written.began.push(*start);
        }
        written
            .followed
            .extend(recorded.is_following.then_some(*start));
    }
    Ok(written)
}

impl Outcome {
    fn add_error(&mut self, item: &ItemRecords, cause: StoreError) {
        let errors = item.origins.iter().map(|origin| RecordError {
            origin: origin.clone(),
            cause: cause.clone(),
        });
        if is_permanent(&cause) {
            self.skipped.extend(errors);
        } else {
            self.failed.extend(errors.take(1));
        }
    }

    /// Counts a day's writes after version `reported`, up to the first record that failed. Gives the last version counted.
    fn count(&mut self, id: &BucketItemId, day: &Day, mut reported: u64) -> u64 {
        let resent_from = self
            .failed
            .first()
            .map_or(usize::MAX, |failure| failure.origin.position);
        for (position, delta) in day.positions.iter().zip(&day.records.writes) {
            if *position < resent_from && delta.new.version > reported {
                self.counted.add(&id.bucket, delta);
                reported = delta.new.version;
            }
        }
        reported
    }
}

/// Whether the fault is in this write itself, such as a number or an item that is too large.
/// A missing permission or table is not: it can be mended while the records are still in the stream.
fn is_permanent(error: &StoreError) -> bool {
    match error {
        StoreError::Rejected(message) => message.contains(" ValidationException:"),
        _ => matches!(error, StoreError::Corrupt(_)),
    }
}
