//! Turns Weir's table stream into usage and metrics, and answers questions about usage.
//!
//! The [`Aggregator`] takes each batch through three folders, in this order:
//!
//! - `stream` reads Lambda's records, and groups them by bucket item.
//! - `usage` adds them to the stored snapshots. It also answers queries from those.
//! - `actions` is all else that a batch prompts: metrics, log lines and the maintenance of buckets.

mod actions;
mod aggregator;
mod deadline;
mod repair;
mod stream;
mod usage;

pub use aggregator::{Aggregator, Report};
pub use repair::{Repaired, repair};
pub use stream::Delivery;
#[cfg(fuzzing)]
pub use usage::fuzz_cursor;
pub use usage::usage;
