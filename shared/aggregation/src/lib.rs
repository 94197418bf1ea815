//! Turns Weir's table stream into usage and metrics, and answers questions about usage.
//!
//! The [`Aggregator`] takes each batch through four folders, in this order:
//!
//! - `stream` reads Lambda's records, and groups them by bucket item.
//! - `usage` adds them to the stored snapshots. It also answers queries from those.
//! - `alerts` finds the thresholds that they crossed, and sends an alert for each.
//! - `actions` is all else that a batch prompts: metrics, log lines and the maintenance of buckets.

mod actions;
mod aggregator;
mod alerts;
mod deadline;
mod repair;
mod stream;
mod usage;

pub use aggregator::{Aggregator, Report};
pub use alerts::{AlertEvent, Destination, show_alert};
pub use repair::{Repaired, repair};
pub use stream::Delivery;
#[cfg(fuzzing)]
pub use usage::fuzz_cursor;
pub use usage::usage;
