//! `weir usage` and `weir top`.

mod chart;
mod csv;
mod options;
mod range;
mod refused;
mod rows;
mod selection;
mod table;
mod top;

pub use options::Options;
pub use top::Options as TopOptions;
