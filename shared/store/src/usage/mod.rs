//! Usage: a snapshot for each bucket item and UTC day, with readings of the item's counters.

mod checkpoints;
mod day;
mod delta;
mod entities;
mod history;
mod hourly;
mod list;
mod read;
mod snapshot;
mod write;

pub use day::{QUARTER, day_of};
pub use delta::{Delta, Used};
pub use entities::UsedEntities;
pub(crate) use history::{Fit, History, list_snapshot};
pub use list::{Listed, Seek, Series, Snapshot, UsageList};
pub use read::DayUsage;
pub use snapshot::USAGE_KEPT;
#[cfg(fuzzing)]
pub use snapshot::fuzz_snapshot;
pub use write::{DayRecords, Recorded};
