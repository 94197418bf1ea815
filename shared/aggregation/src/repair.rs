//! Counts records that the aggregator gave up or skipped.

use tokio::time::Instant;
use weir_store::{Store, StoreError};

use crate::deadline::DEFAULT_TIMEOUT;
use crate::stream::{Batch, Delivery};
use crate::usage::{Writer, add_to_snapshots};

#[derive(Clone, Debug)]
pub struct Repaired {
    pub records: usize,
    /// How many of them told a snapshot something new. It leaves out any whose write applied but lost its reply.
    pub added: usize,
    /// What could not be counted, by the record's position from 1.
    pub problems: Vec<(usize, StoreError)>,
}

/// Adds the usage that is missing, and no other. It leaves buckets alone, since the records are stale.
pub async fn repair(store: &Store, delivery: &Delivery) -> Repaired {
    let batch = Batch::from(delivery);
    let outcome = add_to_snapshots(
        store,
        &batch,
        Writer::Repair,
        Instant::now() + DEFAULT_TIMEOUT,
    )
    .await;
    let problems = outcome
        .skipped
        .into_iter()
        .chain(outcome.failed)
        .map(|error| (error.origin.position + 1, error.cause))
        .collect();
    Repaired {
        records: batch.records,
        added: outcome.recorded,
        problems,
    }
}
