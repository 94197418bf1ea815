//! Feeds the table's stream to the aggregator, as Lambda's event source mapping does.

use std::{sync::Arc, time::Duration};

use tokio::{sync::Mutex, time::sleep};
use weir_aggregation::Aggregator;
use weir_local::Stream;

use crate::exit::Failure;

pub const BATCH_SIZE: usize = 100;

/// How often in a row the same record may fail before a catch-up gives up. The next one starts from that record.
const ATTEMPTS: u32 = 8;

const POLL: Duration = Duration::from_millis(200);

/// Starts at the oldest record on every run: what was counted before is not counted again.
pub struct StreamPoller {
    stream: Mutex<Stream>,
    aggregator: Aggregator,
}

impl StreamPoller {
    pub fn new(stream: Stream, aggregator: Aggregator) -> Self {
        Self {
            stream: Mutex::new(stream),
            aggregator,
        }
    }

    /// The stream, from the first record that is yet to be delivered.
    pub fn into_stream(self) -> Stream {
        self.stream.into_inner()
    }

    pub async fn follow(self: Arc<Self>) {
        let mut was_failing = false;
        loop {
            let outcome = self.catch_up(BATCH_SIZE, false).await;
            if let (Err(failure), false) = (&outcome, was_failing) {
                let _ = crate::output::terminal::eprint_lines([format!(
                    "warning: usage is falling behind: {failure}"
                )]);
            }
            was_failing = outcome.is_err();
            sleep(POLL).await;
        }
    }

    /// Delivers records until none is left, and counts the deliveries. Dropping this future can lose a batch.
    pub async fn catch_up(&self, batch_size: usize, from_start: bool) -> Result<usize, Failure> {
        let mut stream = self.stream.lock().await;
        if from_start {
            stream.rewind();
        }
        let mut delivered = 0;
        let mut attempts = 0;
        let mut stuck_at = None;
        loop {
            let failure: Failure = match stream.next(batch_size).await {
                Err(error) => format!("cannot read the stream: {error}").into(),
                Ok(event) if event.records.is_empty() => return Ok(delivered),
                Ok(event) => {
                    delivered += event.records.len();
                    let report = self.aggregator.process(event).await;
                    let failed = report
                        .response
                        .batch_item_failures
                        .into_iter()
                        .filter_map(|item| item.item_identifier);
                    // Sequence numbers are decimals too long for any integer type.
                    let lowest = failed.min_by_key(|number| (number.len(), number.clone()));
                    if lowest.is_none() || lowest != stuck_at {
                        attempts = 0;
                    }
                    stuck_at = lowest;
                    let Some(number) = &stuck_at else { continue };
                    stream.resend_from(number);
                    let cause = report
                        .cause
                        .map(|cause| cause.to_string())
                        .unwrap_or_default();
                    format!("the aggregator keeps failing at record {number}: {cause}").into()
                }
            };
            attempts += 1;
            if attempts == ATTEMPTS {
                return Err(failure);
            }
            sleep(Duration::from_millis(5 << attempts)).await;
        }
    }
}
