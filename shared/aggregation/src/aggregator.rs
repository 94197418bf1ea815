//! One pass over a batch of stream records.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use aws_lambda_events::dynamodb::Event;
use aws_lambda_events::streams::{DynamoDbBatchItemFailure, DynamoDbEventResponse};
use futures_util::{StreamExt, stream};
use serde_json::json;
use tokio::time::{Instant, timeout_at};
use weir_limiter::Limiter;
use weir_rules::Time;
use weir_store::{Delta, Meter, Place, StoreError};

use crate::batch::{Batch, Origin, Write};
use crate::metrics::{Counted, Metrics};
use crate::tending::tend;

/// How many snapshots are written at once.
const CONCURRENCY: usize = 32;

/// The most log lines of one kind for a batch.
const MAX_LOGGED: usize = 10;

/// How long a batch may take when the caller sets no deadline.
const PATIENCE: Duration = Duration::from_secs(900);

pub struct Aggregator {
    limiter: Arc<Limiter>,
    stack: String,
}

#[derive(Clone, Debug)]
pub struct Report {
    /// The records to deliver again, oldest first.
    pub response: DynamoDbEventResponse,
    /// Metrics and logs to print, each a line of JSON.
    pub lines: Vec<String>,
}

/// What a batch adds to one snapshot.
struct Booking {
    place: Place,
    /// The first record behind it.
    origin: Origin,
    deltas: Vec<Delta>,
}

impl Aggregator {
    /// `stack` is the metrics' `Stack` dimension. If it is empty, they have none.
    pub fn new(limiter: Arc<Limiter>, stack: String) -> Self {
        Self { limiter, stack }
    }

    /// Counts a batch's usage, once, however often and in whatever pieces its records are delivered.
    pub async fn process(&self, event: Event) -> Report {
        self.process_until(event, Instant::now() + PATIENCE).await
    }

    /// As [`Aggregator::process`], and asks for whatever is unfinished at `deadline` to be delivered again.
    pub async fn process_until(&self, event: Event, deadline: Instant) -> Report {
        let Batch { places, expired, unreadable: mut skipped, records, oldest } = event.into();
        let bookings: Vec<_> =
            places.iter().flat_map(|(place, writes)| bookings(place, writes, &mut skipped)).collect();

        let (mut counted, mut failed) = (Counted::default(), vec![]);
        let mut outcomes =
            stream::iter(bookings).map(|booking| self.book(booking, deadline)).buffer_unordered(CONCURRENCY);
        while let Some((booking, booked, outcome)) = outcomes.next().await {
            counted.merge(booked);
            match outcome {
                Ok(()) => {}
                Err(error @ StoreError::Corrupt(_)) => {
                    skipped.extend(std::iter::repeat_n((booking.origin, error), booking.deltas.len()));
                }
                // Missing permissions too: they can be mended while the records are still in the stream.
                Err(error) => failed.push((booking.origin, error)),
            }
        }
        failed.sort_by(|(a, _), (b, _)| a.cmp(b));

        let metrics = Metrics { stack: &self.stack, now: self.limiter.now() };
        let mut lines = vec![metrics.batch(records, skipped.len(), oldest, &counted)];
        lines.extend(metrics.consumed(&counted, &self.limiter, deadline).await);
        lines.extend(logs("record-skipped", &skipped).chain(logs("record-failed", &failed)));
        let untended = tend(&self.limiter, &places, &expired, deadline).await;
        lines.extend(untended.iter().take(MAX_LOGGED).map(|error| {
    json!({"level": "WARN", "event": "bucket-untended", "cause": error.to_string(), "in_batch": untended.len()}).to_string()
}));
        Report { response: redeliver(failed), lines }
    }

    async fn book(&self, booking: Booking, deadline: Instant) -> (Booking, Counted, Result<(), StoreError>) {
        let mut counted = Counted::default();
        let Booking { place, deltas, .. } = &booking;
        let write = self.limiter.store().add_usage(place, deltas, |delta| counted.add(&place.bucket, delta));
        let outcome = before(deadline, write).await;
        let outcome =
            outcome.unwrap_or_else(|| Err(StoreError::Unknown("no answer before the batch's deadline".into())));
        (booking, counted, outcome)
    }
}

/// Runs `work` until `deadline`, and does not start it after.
pub(crate) async fn before<T>(deadline: Instant, work: impl Future<Output = T>) -> Option<T> {
    if Instant::now() < deadline { timeout_at(deadline, work).await.ok() } else { None }
}

/// One item's deltas, a booking for each day.
fn bookings(place: &Place, writes: &[Write], skipped: &mut Vec<(Origin, StoreError)>) -> Vec<Booking> {
    let mut days = BTreeMap::<Time, Booking>::new();
    for write in writes {
        match delta(write) {
            Ok(delta) if delta.units.is_empty() => {}
            Ok(delta) => {
                let new = || Booking { place: place.clone(), origin: write.origin.clone(), deltas: vec![] };
                let deltas = &mut days.entry(delta.day()).or_insert_with(new).deltas;
                if let Err(at) = deltas.binary_search_by_key(&delta.version, |other| other.version) {
                    deltas.insert(at, delta);
                }
            }
            Err(error) => skipped.push((write.origin.clone(), error)),
        }
    }
    days.into_values().collect()
}

fn delta(write: &Write) -> Result<Delta, StoreError> {
    let old = write.old.as_ref().map(Meter::decode).transpose()?;
    Delta::between(old.as_ref(), &Meter::decode(&write.new)?)
}

fn logs(event: &str, problems: &[(Origin, StoreError)]) -> impl Iterator<Item = String> {
    problems.iter().take(MAX_LOGGED).map(move |(origin, error)| {
        let (number, cause) = (&origin.sequence_number, format!("{:.500}", error.to_string()));
        json!({"level": "ERROR", "event": event, "sequence_number": number, "cause": cause, "in_batch": problems.len()})
            .to_string()
    })
}

/// Lambda sends everything again from the lowest of these on, so no later batch can pass a record that failed.
fn redeliver(failed: Vec<(Origin, StoreError)>) -> DynamoDbEventResponse {
    let mut response = DynamoDbEventResponse::default();
    for (origin, _) in failed {
        let mut failure = DynamoDbBatchItemFailure::default();
        failure.item_identifier = origin.sequence_number;
        response.batch_item_failures.push(failure);
    }
    response
}
