//! Trying a change again when another came first.

use std::time::Duration;

use crate::error::Error;

/// How many other changes may overtake one before it gives up.
pub(crate) const MAX_ATTEMPTS: usize = 16;

/// Waits before each attempt but the first, so that changes which overtake each other fall out of step.
pub(crate) async fn back_off(attempt: usize) {
    if attempt > 0 {
        let millis = fastrand::u64(..=10 << attempt.min(6));
        tokio::time::sleep(Duration::from_millis(millis)).await;
    }
}

/// The error after the last attempt.
pub(crate) fn contended() -> Error {
    weir_limiter::Error::Overloaded("other changes keep overtaking this one".into()).into()
}
