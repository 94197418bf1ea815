//! Deployments that several subjects start from.

use weir_tests::{Setup, Weir};

/// One instance, so that every request meets the same caches.
pub async fn alone(policy: &str) -> Weir {
    Weir::start(Setup {
        policy: Some(policy.into()),
        instances: 1,
        ..Setup::default()
    })
    .await
}
