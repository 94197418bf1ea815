//! Adds a batch's writes to the usage snapshots. A snapshot holds one bucket item's usage on one day.

use std::collections::BTreeMap;

use futures_util::{StreamExt, stream};
use tokio::time::Instant;
use weir_rules::Time;
use weir_store::{BucketItemId, Counters, Delta, Store, StoreError};

use super::counted::Counted;
use crate::deadline::run_until;
use crate::stream::{Batch, Origin, RecordError, Write};

/// How many snapshots are written at once.
const CONCURRENCY: usize = 32;

/// What became of a batch's records.
pub(crate) struct Outcome {
    pub counted: Counted,
    /// Records that no retry would count, oldest first.
    pub skipped: Vec<RecordError>,
    /// The first record behind each write that is worth a retry, oldest first.
    pub failed: Vec<RecordError>,
}

/// What a batch adds to one snapshot.
struct Update {
    id: BucketItemId,
    origins: Vec<Origin>,
    deltas: Vec<Delta>,
}

pub(crate) async fn add_to_snapshots(store: &Store, batch: &Batch, deadline: Instant) -> Outcome {
    let mut outcome = Outcome {
        counted: Counted::default(),
        skipped: batch.unreadable.clone(),
        failed: vec![],
    };
    let mut updates = vec![];
    for (id, writes) in &batch.writes {
        updates.extend(updates_by_day(id, writes, &mut outcome.skipped));
    }
    // Oldest first, so that a batch that runs out of time still moves the stream on.
    updates.sort_by(|a, b| a.origins.cmp(&b.origins));

    let mut results = stream::iter(updates)
        .map(|update| update.write(store, deadline))
        .buffer_unordered(CONCURRENCY);
    while let Some(result) = results.next().await {
        outcome.counted.merge(result.counted);
        outcome.skipped.extend(result.skipped);
        outcome.failed.extend(result.failed);
    }
    outcome.skipped.sort_by_key(|error| error.origin.position);
    outcome.failed.sort_by_key(|error| error.origin.position);
    outcome
}

impl Update {
    /// A large update takes several writes, so part of one that fails may be counted.
    async fn write(self, store: &Store, deadline: Instant) -> Outcome {
        let mut outcome = Outcome {
            counted: Counted::default(),
            skipped: vec![],
            failed: vec![],
        };
        let writes = store.add_usage(&self.id, &self.deltas, |delta| {
            outcome.counted.add(&self.id.bucket, delta)
        });
        let cause = match run_until(deadline, writes).await {
            Some(Ok(())) => return outcome,
            Some(Err(cause)) => cause,
            None => StoreError::Unknown("no answer before the batch's deadline".into()),
        };
        let errors = self.origins.into_iter().map(|origin| RecordError {
            origin,
            cause: cause.clone(),
        });
        if is_permanent(&cause) {
            outcome.skipped.extend(errors);
        } else {
            outcome.failed.extend(errors.take(1));
        }
        outcome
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

/// One item's deltas, an update for each day.
fn updates_by_day(
    id: &BucketItemId,
    writes: &[Write],
    skipped: &mut Vec<RecordError>,
) -> Vec<Update> {
    let mut days = BTreeMap::<Time, Update>::new();
    // The range of the item's counters that the latest writes cover without a gap.
    let mut unbroken = 0..0;
    for write in writes {
        let mut delta = match delta_of(write) {
            Ok(delta) if delta.is_idle() => continue,
            Ok(delta) => delta,
            Err(cause) => {
                let origin = write.origin.clone();
                skipped.push(RecordError { origin, cause });
                continue;
            }
        };
        if delta.from != unbroken.end {
            unbroken.start = delta.from;
        }
        unbroken.end = delta.to;

        let update = days.entry(delta.day()).or_insert_with(|| Update {
            id: id.clone(),
            origins: vec![],
            deltas: vec![],
        });
        let by_version = update
            .deltas
            .binary_search_by_key(&delta.version, |other| other.version);
        let Err(index) = by_version else {
            // The batch holds this record twice.
            continue;
        };
        // Clocks disagree around midnight. What went to the other day in between is no gap in this one.
        if let Some(last) = update.deltas.last()
            && delta.from < delta.to
            && unbroken.start < last.to
            && last.to < delta.from
        {
            delta.from = last.to;
        }
        update.deltas.insert(index, delta);
        update.origins.push(write.origin.clone());
    }
    days.into_values().collect()
}

fn delta_of(write: &Write) -> Result<Delta, StoreError> {
    let old = write.old.as_ref().map(Counters::decode).transpose()?;
    Delta::between(old.as_ref(), &Counters::decode(&write.new)?)
}
