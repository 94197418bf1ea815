//! Turns Weir's table stream into usage and metrics, and answers questions about usage.

mod aggregator;
mod batch;
mod cursor;
mod metrics;
mod query;
mod slice;
mod tending;
mod window;

pub use aggregator::{Aggregator, Report};
pub use query::{UsagePage, UsageQuery, UsageRow, usage};
pub use window::Window;
