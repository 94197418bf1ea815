//! A real limiter for your tests, on a table in memory, with a clock to move. It needs no AWS account or network.
//!
//! Turn on the feature `testing` under `[dev-dependencies]`, so that the embedded database stays out of your program.
//!
//! ```
//! use weir::Request;
//! use weir::testing::{self, ManualClock};
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), weir::Error> {
//!
//! let clock = ManualClock::default();
//! let limiter = testing::limiter("limits: { rpm: { rate: 1/min } }", clock.clone()).await?;
//! let request = Request::new("ada", "chat");
//! assert!(limiter.acquire(&request).await?.is_allowed());
//!
//! let refusal = limiter.acquire(&request).await?;
//! assert!(!refusal.is_allowed());
//!
//! clock.advance(refusal.retry_after());
//! assert!(limiter.acquire(&request).await?.is_allowed());
//! # Ok(())
//! # }
//! ```

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use weir_control::{Apply, Control};
use weir_local::Engine;
use weir_rules::{Invalid, Namespace};

use crate::clock::ClockAdapter;
use crate::{Clock, Error, Limiter};

/// Monday, 1 January 2024, 00:00 UTC, in seconds.
const DEFAULT_START: u64 = 1_704_067_200;

/// A limiter on a new table of its own, with `policy` in force in namespace `default`.
///
/// `policy` is the text of a policy file, in YAML or JSON, and may declare entities. If it has mistakes, the error is
/// of the kind [`InvalidRequest`](crate::ErrorKind::InvalidRequest) and lists them.
///
/// So that a test gives the same figures each time, the limiter reads no `WEIR_*` variable, waits a minute for a busy
/// machine, and splits a bucket into shards only where the policy says so.
pub async fn limiter(policy: &str, clock: impl Clock) -> Result<Limiter, Error> {
    let document = weir_document::read(policy.as_bytes()).map_err(invalid_policy)?;
    let store = Engine::memory().store().await.map_err(Error::new)?;
    let settings = weir_limiter::Settings {
        deadline: Duration::from_secs(60),
        tuning: false,
        ..weir_limiter::Settings::default()
    };
    let inner = weir_limiter::Limiter::new(store.clone(), Arc::new(ClockAdapter(clock)), settings);
    let inner = Arc::new(inner);
    Control::new(store, inner.clone())
        .apply(&Namespace::default(), document, Apply::default())
        .await
        .map_err(|error| match error {
            weir_control::Error::Limiter(error) => Error::new(error),
            refusal => invalid_policy(refusal),
        })?;
    Ok(Limiter::around(inner))
}

fn invalid_policy(mistakes: impl std::fmt::Display) -> Error {
    Error::new(Invalid(format!("the policy: {mistakes}")))
}

/// A clock that stands still until it is moved. Its clones move with it.
#[derive(Clone, Debug)]
pub struct ManualClock(Arc<Mutex<SystemTime>>);

impl ManualClock {
    /// A clock that reads `start`.
    pub fn new(start: SystemTime) -> Self {
        Self(Arc::new(Mutex::new(start)))
    }

    /// Moves it forward.
    ///
    /// # Panics
    /// If a `SystemTime` cannot hold the result.
    pub fn advance(&self, duration: Duration) {
        *self.time() += duration;
    }

    fn time(&self) -> MutexGuard<'_, SystemTime> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Default for ManualClock {
    /// A clock that reads Monday, 1 January 2024, 00:00 UTC: the start of a day, a week, a month and a year.
    fn default() -> Self {
        Self::new(SystemTime::UNIX_EPOCH + Duration::from_secs(DEFAULT_START))
    }
}

impl Clock for ManualClock {
    fn now(&self) -> SystemTime {
        *self.time()
    }
}
