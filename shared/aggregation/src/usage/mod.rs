//! Usage: adding a batch to the stored snapshots, and answering queries from them.

mod counted;
mod cursor;
mod page;
mod slice;
mod snapshots;

pub(crate) use counted::Counted;
#[cfg(fuzzing)]
pub use cursor::fuzz_cursor;
pub use page::usage;
pub(crate) use snapshots::add_to_snapshots;
