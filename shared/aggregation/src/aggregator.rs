//! One pass over a batch of stream records.

use std::{sync::Arc, time::Duration};

use aws_lambda_events::streams::{DynamoDbBatchItemFailure, DynamoDbEventResponse};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};
use weir_limiter::Limiter;
use weir_store::StoreError;

use crate::Delivery;
use crate::batch::{Batch, Origin};
use crate::booking::{Outcome, book};
use crate::metrics::Metrics;
use crate::tending::tend;

/// The most log lines of one kind for a batch, but for skipped records.
const MAX_LOGGED: usize = 10;

/// How long a batch may take when the caller sets no deadline.
pub(crate) const PATIENCE: Duration = Duration::from_secs(900);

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

impl Aggregator {
    /// `stack` is the metrics' `Stack` dimension. If it is empty, they have none.
    pub fn new(limiter: Arc<Limiter>, stack: String) -> Self {
        Self { limiter, stack }
    }

    /// Counts a batch's usage, once, however often and in whatever pieces its records are delivered.
    pub async fn process(&self, event: impl Into<Delivery>) -> Report {
        self.process_until(event, Instant::now() + PATIENCE).await
    }

    /// As [`Aggregator::process`], and asks for whatever is unfinished at `deadline` to be delivered again.
    pub async fn process_until(&self, event: impl Into<Delivery>, deadline: Instant) -> Report {
        let delivery = event.into();
        let batch = Batch::from(&delivery);
        let Outcome {
            counted,
            skipped,
            failed,
        } = book(self.limiter.store(), &batch, deadline).await;

        let metrics = Metrics {
            stack: &self.stack,
            now: self.limiter.now(),
        };
        let mut lines = vec![metrics.batch(batch.records, skipped.len(), batch.oldest, &counted)];
        lines.extend(
            metrics
                .consumed(&counted, &batch, &self.limiter, deadline)
                .await,
        );
        // Every one, and whole: Lambda keeps no copy of a skipped record, so its usage is repaired from this line.
        lines.extend(skipped.iter().map(|problem| {
            let mut line = log("record-skipped", problem, skipped.len());
            line["record"] = delivery.record(problem.0.position);
            line.to_string()
        }));
        lines.extend(
            failed
                .iter()
                .take(MAX_LOGGED)
                .map(|it| log("record-failed", it, failed.len()).to_string()),
        );
        let untended = tend(&self.limiter, &batch.places, &batch.expired, deadline).await;
        lines.extend(untended.iter().take(MAX_LOGGED).map(|error| {
            let cause = error.to_string();
            json!({"level": "WARN", "event": "bucket-untended", "cause": cause, "in_batch": untended.len()}).to_string()
        }));
        Report {
            response: redeliver(failed),
            lines,
        }
    }
}

/// Runs `work` until `deadline`, and does not start it after.
pub(crate) async fn before<T>(deadline: Instant, work: impl Future<Output = T>) -> Option<T> {
    if Instant::now() < deadline {
        timeout_at(deadline, work).await.ok()
    } else {
        None
    }
}

fn log(event: &str, (origin, error): &(Origin, StoreError), in_batch: usize) -> Value {
    let (number, cause) = (
        &origin.sequence_number,
        format!("{:.500}", error.to_string()),
    );
    json!({"level": "ERROR", "event": event, "sequence_number": number, "cause": cause, "in_batch": in_batch})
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
