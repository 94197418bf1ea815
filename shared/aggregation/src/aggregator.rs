//! One pass over a batch of stream records.

use std::collections::BTreeSet;
use std::sync::Arc;

use aws_lambda_events::streams::{DynamoDbBatchItemFailure, DynamoDbEventResponse};
use tokio::time::Instant;
use weir_limiter::Limiter;
use weir_store::StoreError;

use crate::actions::metrics::BatchMetrics;
use crate::actions::{consumers, consumption, maintenance, record_errors};
use crate::alerts::{Destination, Outbox};
use crate::deadline::DEFAULT_TIMEOUT;
use crate::stream::{Batch, Delivery, Origin, RecordError};
use crate::usage::{Followed, Writer, add_to_snapshots};

/// Reads the table's stream. Its metrics and log lines are `tracing` events.
pub struct Aggregator {
    limiter: Arc<Limiter>,
    stack: String,
    followed: Followed,
    outbox: Outbox,
}

/// What is left to do after a batch.
#[derive(Clone, Debug)]
pub struct Report {
    /// The records to deliver again, oldest first.
    pub response: DynamoDbEventResponse,
    /// Why the oldest that could not be counted failed. An alert that holds its record up is only logged.
    pub cause: Option<StoreError>,
}

impl Aggregator {
    /// `stack` is the metrics' `Stack` dimension. If it is empty, they have none.
    pub fn new(limiter: Arc<Limiter>, stack: String) -> Self {
        Self {
            limiter,
            stack,
            followed: Followed::default(),
            outbox: Outbox::default(),
        }
    }

    /// Without a destination, alerts are only listed.
    pub fn sending_alerts_to(mut self, destination: Arc<dyn Destination>) -> Self {
        self.outbox.destination = Some(destination);
        self
    }

    /// Counts a batch's usage, once, however often and in whatever pieces its records are delivered.
    pub async fn process(&self, event: impl Into<Delivery>) -> Report {
        self.process_until(event, Instant::now() + DEFAULT_TIMEOUT)
            .await
    }

    /// As [`Aggregator::process`], and asks for whatever is unfinished at `deadline` to be delivered again.
    pub async fn process_until(&self, event: impl Into<Delivery>, deadline: Instant) -> Report {
        let delivery = event.into();
        let batch = Batch::from(&delivery);
        let outcome = add_to_snapshots(
            self.limiter.store(),
            &batch,
            Writer::Stream(&self.followed),
            deadline,
        )
        .await;
        let unalerted = self
            .outbox
            .fire(&self.limiter, &self.stack, &batch, deadline)
            .await;

        let consumption = consumption::of_batch(&self.limiter, &outcome.counted, deadline).await;
        let metrics = BatchMetrics {
            stack: &self.stack,
            now: self.limiter.now(),
            batch: &batch,
            counted: &outcome.counted,
            consumption: &consumption,
        };
        metrics.emit_totals(outcome.skipped.len());
        metrics.emit_consumed();
        // Only a stack has the dashboard that these are for.
        if !self.stack.is_empty() {
            metrics.emit_spent();
            metrics.emit_shards();
            consumers::log_heaviest(&consumption);
        }
        record_errors::log_skipped(&outcome.skipped, &delivery);
        record_errors::log_failed(&outcome.failed);
        maintenance::maintain_buckets(&self.limiter, &batch, deadline).await;

        Report::redelivering(outcome.failed, unalerted)
    }
}

impl Report {
    /// Lambda sends everything again from the lowest of these on, so no later batch can pass a record that failed.
    fn redelivering(failed: Vec<RecordError>, unalerted: Vec<Origin>) -> Self {
        let cause = failed.first().map(|failure| failure.cause.clone());
        let mut response = DynamoDbEventResponse::default();
        let uncounted = failed.into_iter().map(|failure| failure.origin);
        for origin in BTreeSet::from_iter(uncounted.chain(unalerted)) {
            let mut failure = DynamoDbBatchItemFailure::default();
            failure.item_identifier = origin.sequence_number;
            response.batch_item_failures.push(failure);
        }
        Self { response, cause }
    }
}
