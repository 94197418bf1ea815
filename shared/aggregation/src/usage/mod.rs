//! Usage: adding a batch to the stored snapshots, and answering queries from them.

mod counted;
mod cursor;
mod page;
mod query;
mod slice;
mod snapshots;
mod window;

pub(crate) use counted::Counted;
#[cfg(fuzzing)]
pub use cursor::fuzz_cursor;
pub use page::{UsagePage, UsageRow, usage};
pub use query::UsageQuery;
pub(crate) use snapshots::add_to_snapshots;
pub use window::Window;
