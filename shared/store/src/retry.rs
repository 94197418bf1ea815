//! Sending a call again. The SDK's own retries are off, since they can apply a write twice.

use std::time::Duration;

use crate::StoreError;

/// Repeats a read or an idempotent write through transient failures, for about half a second of pauses.
pub async fn retrying<T, F: Future<Output = Result<T, StoreError>>>(
    mut call: impl FnMut() -> F,
) -> Result<T, StoreError> {
    let mut pauses = [2, 5, 10, 20, 40, 80, 120, 200].into_iter();
    loop {
        match (call().await, pauses.next()) {
            (Err(error), Some(pause)) if error.is_transient() => {
                tokio::time::sleep(Duration::from_millis(fastrand::u64(
                    pause / 2..=pause * 3 / 2,
                )))
                .await;
            }
            (result, _) => return result,
        }
    }
}

/// The same, for long work that nobody's request waits on: it goes on through an overload for about two minutes.
pub async fn persisting<T, F: Future<Output = Result<T, StoreError>>>(
    mut call: impl FnMut() -> F,
) -> Result<T, StoreError> {
    let mut result = retrying(&mut call).await;
    for _ in 0..60 {
        if !result.as_ref().is_err_and(StoreError::is_overload) {
            break;
        }
        tokio::time::sleep(Duration::from_millis(fastrand::u64(500..2500))).await;
        result = retrying(&mut call).await;
    }
    result
}

/// The same, for a write that many transactions may want an item of: it goes on through conflicts for about 3 s.
pub(crate) async fn retrying_through_conflicts<T, F: Future<Output = Result<T, StoreError>>>(
    mut call: impl FnMut() -> F,
) -> Result<T, StoreError> {
    let mut result = retrying(&mut call).await;
    for _ in 0..20 {
        if !matches!(result, Err(StoreError::Conflict)) {
            break;
        }
        tokio::time::sleep(Duration::from_millis(fastrand::u64(..250))).await;
        result = call().await;
    }
    result
}
