//! Trying a throttled bucket with one request at a time.
//!
//! Under throttling, a request that reaches several buckets needs a transaction, and those cannot be shared. If a busy
//! process sent one for each request, they would keep the bucket throttled for as long as its traffic lasted. So the
//! others wait, and once one has passed they share writes again.

use std::sync::Arc;

use tokio::sync::OwnedMutexGuard;

use super::handle::Bucket;
use crate::error::Error;
use crate::instance::Instance;

/// One request's turn to try a bucket.
pub(crate) struct Probe {
    last_passed: OwnedMutexGuard<u64>,
    instance: Arc<Instance>,
}

impl Probe {
    /// Waits for the turn. `None` if another request has passed meanwhile, which ends the throttling.
    pub async fn wait_for(bucket: &Bucket) -> Result<Option<Self>, Error> {
        let (cx, queue) = (bucket.cx(), bucket.view.queue());
        cx.contention.share(&queue.contention);
        let last_passed = cx
            .in_time_to_write(queue.probe.clone().lock_owned())
            .await?;
        if *last_passed > cx.number {
            bucket.view.lock().traffic.recovered();
            return Ok(None);
        }
        Ok(Some(Self {
            last_passed,
            instance: cx.instance.clone(),
        }))
    }

    /// Its transaction has applied.
    pub fn pass(mut self) {
        *self.last_passed = self.instance.next_number();
    }
}
