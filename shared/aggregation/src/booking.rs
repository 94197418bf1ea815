//! Adds a batch's writes to the usage snapshots.

use std::collections::BTreeMap;

use futures_util::{StreamExt, stream};
use tokio::time::Instant;
use weir_rules::Time;
use weir_store::{BucketItemId, Counters, Delta, Store, StoreError};

use crate::aggregator::before;
use crate::batch::{Batch, Origin, Write};
use crate::metrics::Counted;

/// How many snapshots are written at once.
const CONCURRENCY: usize = 32;

pub(crate) struct Outcome {
    pub counted: Counted,
    /// Records that no retry would count, oldest first.
    pub skipped: Vec<(Origin, StoreError)>,
    /// The first record behind each write that is worth a retry, oldest first.
    pub failed: Vec<(Origin, StoreError)>,
}

/// What a batch adds to one snapshot.
struct Booking {
    place: BucketItemId,
    origins: Vec<Origin>,
    deltas: Vec<Delta>,
}

pub(crate) async fn book(store: &Store, batch: &Batch, deadline: Instant) -> Outcome {
    let (mut counted, mut skipped, mut failed) =
        (Counted::default(), batch.unreadable.clone(), vec![]);
    let mut bookings: Vec<_> = batch
        .places
        .iter()
        .flat_map(|(place, writes)| bookings(place, writes, &mut skipped))
        .collect();
    // Oldest first, so that a batch that runs out of time still moves the stream on.
    bookings.sort_by(|a, b| a.origins.cmp(&b.origins));

    let mut outcomes = stream::iter(bookings)
        .map(|booking| add(store, booking, deadline))
        .buffer_unordered(CONCURRENCY);
    while let Some((booking, added, outcome)) = outcomes.next().await {
        counted.merge(added);
        let Err(error) = outcome else { continue };
        let problems = booking
            .origins
            .into_iter()
            .map(|origin| (origin, error.clone()));
        if is_hopeless(&error) {
            skipped.extend(problems)
        } else {
            failed.extend(problems.take(1))
        }
    }
    for problems in [&mut skipped, &mut failed] {
        problems.sort_by(|(a, _), (b, _)| a.cmp(b));
    }
    Outcome {
        counted,
        skipped,
        failed,
    }
}

async fn add(
    store: &Store,
    booking: Booking,
    deadline: Instant,
) -> (Booking, Counted, Result<(), StoreError>) {
    let mut counted = Counted::default();
    let Booking { place, deltas, .. } = &booking;
    let outcome = before(
        deadline,
        store.add_usage(place, deltas, |delta| counted.add(&place.bucket, delta)),
    )
    .await;
    let outcome = outcome.unwrap_or_else(|| {
        Err(StoreError::Unknown(
            "no answer before the batch's deadline".into(),
        ))
    });
    (booking, counted, outcome)
}

/// Whether the fault is in this write itself, such as a number or an item that is too large.
/// A missing permission or table is not: it can be mended while the records are still in the stream.
fn is_hopeless(error: &StoreError) -> bool {
    match error {
        StoreError::Rejected(message) => message.contains(" ValidationException:"),
        _ => matches!(error, StoreError::Corrupt(_)),
    }
}

/// One item's deltas, a booking for each day.
fn bookings(
    place: &BucketItemId,
    writes: &[Write],
    skipped: &mut Vec<(Origin, StoreError)>,
) -> Vec<Booking> {
    let mut days = BTreeMap::<Time, Booking>::new();
    // The stretch of the item's counters that the latest writes cover without a gap.
    let mut unbroken = 0..0;
    for write in writes {
        let mut delta = match delta(write) {
            Ok(delta) if delta.is_idle() => continue,
            Ok(delta) => delta,
            Err(error) => {
                skipped.push((write.origin.clone(), error));
                continue;
            }
        };
        unbroken = if delta.from == unbroken.end {
            unbroken.start
        } else {
            delta.from
        }..delta.to;
        let new = || Booking {
            place: place.clone(),
            origins: vec![],
            deltas: vec![],
        };
        let Booking {
            origins, deltas, ..
        } = days.entry(delta.day()).or_insert_with(new);
        let Err(at) = deltas.binary_search_by_key(&delta.version, |other| other.version) else {
            continue;
        };
        // Clocks disagree around midnight. What went to the other day in between is no gap in this one.
        if let Some(last) = deltas.last()
            && delta.from < delta.to
            && unbroken.start < last.to
            && last.to < delta.from
        {
            delta.from = last.to;
        }
        deltas.insert(at, delta);
        origins.push(write.origin.clone());
    }
    days.into_values().collect()
}

fn delta(write: &Write) -> Result<Delta, StoreError> {
    let old = write.old.as_ref().map(Counters::decode).transpose()?;
    Delta::between(old.as_ref(), &Counters::decode(&write.new)?)
}
