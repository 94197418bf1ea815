//! What the commands print: escaped text, tables, CSV and progress.

pub mod confirm;
pub mod csv;
mod numbers;
pub mod progress;
mod table;
pub mod terminal;
mod times;

pub use numbers::{counted, grouped};
pub use table::Table;
pub use times::{local_minute, local_span};
