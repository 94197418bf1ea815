//! What the commands print: escaped text, tables, CSV and progress.

pub mod confirm;
pub mod csv;
pub mod progress;
mod table;
pub mod terminal;
pub mod wrap;

pub use table::Table;
pub use weir_words::{counted, grouped, local_minute, local_span};
