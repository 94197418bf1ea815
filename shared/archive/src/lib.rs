//! A namespace as a file: [`export`] writes one, and an [`Archive`] is one that has been checked and can be imported.
//!
//! It scans the table, so no function contains it.

mod error;
mod export;
mod file;
mod import;
mod sorter;
mod tally;
mod temporary;

pub use error::Error;
pub use export::{Exported, export};
pub use file::{Header, read};
pub use import::{Archive, Plan};
pub use tally::Tally;
pub use temporary::nameless_file;
