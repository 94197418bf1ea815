//! Turns Weir's table stream into usage and metrics, and answers questions about usage.

mod aggregator;
mod batch;
mod booking;
mod cursor;
mod delivery;
mod metrics;
mod query;
mod repair;
mod slice;
mod tending;
mod window;

pub use aggregator::{Aggregator, Report};
#[cfg(fuzzing)]
pub use cursor::fuzz_cursor;
pub use delivery::Delivery;
pub use query::{UsagePage, UsageQuery, UsageRow, usage};
pub use repair::{Repaired, repair};
pub use window::Window;
