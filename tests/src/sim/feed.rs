//! Delivers the table's stream to the aggregator: late, in odd pieces, twice, or not at all.

use std::sync::Arc;

use fastrand::Rng;
use tokio::sync::Mutex;
use weir_aggregation::Aggregator;
use weir_local::{Position, Stream};

use super::fleet::Fleet;
use super::inbox::Inbox;
use super::table::Line;
use super::{Table, time::wait};

/// Lambda polls a stream four times a second.
const POLL_MS: u64 = 250;

/// The engine's stream has one shard, where DynamoDB's has one for each partition. A batch that takes all that is
/// waiting stands for one batch from each of those, and brings each item to the aggregator as often.
const BATCH: usize = 50_000;

pub(super) struct Feed {
    pub inbox: Arc<Inbox>,
    table: Table,
    reader: Mutex<Reader>,
}

struct Reader {
    stream: Stream,
    rng: Rng,
    aggregator: Option<(Aggregator, Arc<Line>)>,
    /// Where the last few batches began.
    recent: Vec<Position>,
}

impl Feed {
    pub fn new(table: &Table, rng: Rng) -> Self {
        let reader = Reader {
            stream: table.engine.stream(),
            rng,
            aggregator: None,
            recent: vec![],
        };
        Self {
            inbox: Arc::new(Inbox::new(table)),
            table: table.clone(),
            reader: Mutex::new(reader),
        }
    }

    pub async fn follow(&self, fleet: &Fleet) {
        loop {
            self.table.changed.notified().await;
            let longest = self.table.lock().faults.stream_delay_ms;
            let delay = POLL_MS + self.reader.lock().await.rng.u64(..=longest);
            wait(delay as i64).await;
            let is_stopped = self.table.lock().faults.stream_stopped;
            if !is_stopped && !self.deliver(fleet).await {
                self.table.changed.notify_one();
            }
        }
    }

    /// Delivers all that is waiting, even if the stream has stopped, and then what the aggregator itself wrote.
    pub async fn catch_up(&self, fleet: &Fleet) {
        let position = async || self.reader.lock().await.stream.position();
        loop {
            let before = position().await;
            if self.deliver(fleet).await && position().await == before {
                return;
            }
        }
    }

    /// Delivers batches while they are full and succeed. Says whether it reached the end of the stream.
    async fn deliver(&self, fleet: &Fleet) -> bool {
        let Reader {
            stream,
            rng,
            aggregator,
            recent,
        } = &mut *self.reader.lock().await;
        loop {
            let size = if self.table.lock().faults.redeliver > 0.0 {
                rng.usize(10..80)
            } else {
                BATCH
            };
            let start = stream.position();
            let event = stream.next(size).await.expect("the stream can be read");
            let count = event.records.len();
            if count == 0 {
                return true;
            }
            let (running, line) = aggregator.get_or_insert_with(|| {
                let instance = fleet.instance();
                (
                    Aggregator::new(instance.limiter, String::new())
                        .sending_alerts_to(self.inbox.clone()),
                    instance.line,
                )
            });
            let Some(report) = line.unless_it_crashes(running.process(event)).await else {
                *aggregator = None;
                stream.set_position(start);
                return false;
            };
            if let Some(failure) = report.response.batch_item_failures.first() {
                stream.resend_from(
                    failure
                        .item_identifier
                        .as_deref()
                        .expect("a failure names its record"),
                );
                return false;
            }
            recent.drain(..recent.len().saturating_sub(1));
            recent.push(start);
            if self
                .table
                .lock()
                .strikes("redeliveries", |faults| faults.redeliver)
            {
                stream.set_position(recent.swap_remove(rng.usize(..recent.len())));
                recent.clear();
                return false;
            }
            if count < size {
                return true;
            }
        }
    }
}
