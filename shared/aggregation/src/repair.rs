//! Counts records that the aggregator gave up or skipped.

use tokio::time::Instant;
use weir_store::{Store, StoreError};

use crate::Delivery;
use crate::aggregator::PATIENCE;
use crate::batch::Batch;
use crate::booking::{Outcome, book};

#[derive(Clone, Debug)]
pub struct Repaired {
    pub records: usize,
    /// How many of them usage lacked. It leaves out any whose write applied but lost its reply.
    pub added: usize,
    /// What could not be counted, by the record's position from 1.
    pub problems: Vec<(usize, StoreError)>,
}

/// Adds the usage that is missing, and no other. It leaves buckets alone, since the records are stale.
pub async fn repair(store: &Store, delivery: &Delivery) -> Repaired {
    let batch = Batch::from(delivery);
    let Outcome {
        counted,
        skipped,
        failed,
    } = book(store, &batch, Instant::now() + PATIENCE).await;
    let problems = skipped
        .into_iter()
        .chain(failed)
        .map(|(origin, error)| (origin.position + 1, error))
        .collect();
    Repaired {
        records: batch.records,
        added: counted.writes(),
        problems,
    }
}
