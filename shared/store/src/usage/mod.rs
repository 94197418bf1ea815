//! Usage: what each write to a bucket added, summed into a snapshot for each day.

mod counted;
mod delta;
mod list;
mod snapshot;

pub use delta::{Delta, Used};
pub use list::{Listed, Seek, Series, Snapshot, UsageList};
pub use snapshot::Hours;
