//! Adds a batch's records to the usage snapshots. A snapshot holds one bucket item's usage on one day.

use futures_util::{StreamExt, stream};
use tokio::time::Instant;
use weir_rules::Time;
use weir_store::{BucketItemId, Store, StoreError};

use super::counted::Counted;
use super::followed::Followed;
use super::records::{self, Day, ItemRecords};
use crate::deadline::run_until;
use crate::stream::{Batch, RecordError};

/// How many items' snapshots are written at once.
const CONCURRENCY: usize = 32;

#[derive(Clone, Copy)]
pub(crate) enum Writer<'a> {
    Stream(&'a Followed),
    Repair,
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
    let mut items = Vec::from_iter(records::by_item(batch, &mut outcome.skipped));
    // Oldest first, so that a batch that runs out of time still moves the stream on.
    items.sort_by(|(_, a), (_, b)| a.origins.cmp(&b.origins));

    let mut writes = vec![];
    for (id, item) in &items {
        writes.push(async move {
            (
                *id,
                item,
                run_until(deadline, write_item(store, id, item, writer)).await,
            )
        });
    }
    let results: Vec<_> = stream::iter(writes)
        .buffer_unordered(CONCURRENCY)
        .collect()
        .await;
    let mut done = vec![];
    for (id, item, result) in results {
        let late = || {
            Err(StoreError::Unknown(
                "no answer before the batch's deadline".into(),
            ))
        };
        match result.unwrap_or_else(late) {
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
                let reported = outcome.count(id, day, followed.reported(id, *start).unwrap_or(0));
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
    for (start, Day { records, .. }) in item.days.iter().rev() {
        let recorded = match writer {
            Writer::Stream(followed)
                if !records.has_checkpoint() && followed.reported(id, *start).is_some() =>
            {
                written.followed.push(*start);
                continue;
            }
            Writer::Stream(_) => store.add_usage(id, *start, records).await?,
            Writer::Repair => store.repair_usage(id, *start, records).await?,
        };
        written.recorded += recorded.writes;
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
