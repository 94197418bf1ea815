//! Weir's decisions, made against the table.
//!
//! The entry points return boxed futures. As `async fn`s, their large state machines would be compiled again in every
//! crate that calls them.

mod amend;
mod bucket;
mod cache;
mod call;
mod catalog;
mod chain;
mod claim;
mod clock;
mod coalesce;
mod commit;
mod contention;
mod decide;
mod error;
mod give_back;
mod inspect;
mod keyring;
mod lease;
mod limiter;
mod outage;
mod pressure;
mod reach;
mod regroup;
mod replay;
mod settings;
mod settle;
mod take;
mod tend;
mod traffic;
mod view;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use clock::{Clock, SystemClock};
pub use decide::AcquireOptions;
pub use error::Error;
pub use inspect::{Inspection, ShardState};
pub use keyring::rotated;
#[cfg(fuzzing)]
pub use lease::fuzz_lease;
pub use limiter::Limiter;
pub use settings::Settings;
pub use settle::Settled;
pub use tend::Observation;

/// Everything behind a lock here is a cache or a hint, which a panic elsewhere cannot make unsafe to use.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
