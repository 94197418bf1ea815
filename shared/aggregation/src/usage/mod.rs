//! Usage: adding a batch to the stored snapshots, and answering queries from them.

mod billing;
mod calendar;
mod counted;
mod cursor;
mod erased;
mod followed;
mod listing;
mod page;
mod records;
mod rows;
mod slice;
mod snapshots;

pub(crate) use counted::Counted;
#[cfg(fuzzing)]
pub use cursor::fuzz_cursor;
pub(crate) use followed::Followed;
pub use page::usage;
pub(crate) use snapshots::{Writer, add_to_snapshots};
