//! Ending a batch's work in time.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};
use weir_store::StoreError;

/// How long a batch may take when the caller sets no deadline.
pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(900);

/// Runs `work` until `deadline`, and does not start it after.
pub(crate) async fn run_until<T>(deadline: Instant, work: impl Future<Output = T>) -> Option<T> {
    if Instant::now() < deadline {
        timeout_at(deadline, work).await.ok()
    } else {
        None
    }
}

/// What work that was cut off is reported as.
pub(crate) fn late() -> StoreError {
    StoreError::Unknown("no answer before the batch's deadline".into())
}
