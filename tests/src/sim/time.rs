//! Virtual time.

use std::time::Duration;

use tokio::task::LocalSet;

/// Runs `work` on one thread, with time that passes only while everything waits.
pub fn simulate<T>(seed: u64, work: impl Future<Output = T>) -> T {
    fastrand::seed(seed);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    LocalSet::new().block_on(&runtime, Box::pin(work))
}

pub(super) async fn wait(millis: i64) {
    tokio::time::sleep(Duration::from_millis(millis.max(0) as u64)).await;
}
