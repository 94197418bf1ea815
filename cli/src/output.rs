//! What the commands print: escaped text, tables and progress.

mod numbers;
pub mod progress;
mod table;
pub mod terminal;

pub use numbers::{counted, grouped};
pub use table::Table;
