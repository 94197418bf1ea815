//! Ending a batch's work in time.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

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
