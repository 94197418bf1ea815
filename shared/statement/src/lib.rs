//! Statements, worked out from the API, for any front end.
//!
//! A statement sums `direct` usage, in which each request stands once. `family` says whose child an entity was at any
//! time, `shares` turns that into who pays for which stretch of its usage, and `gather` reads those stretches into a
//! `spool`. Only then is anything written, since the last page read may show that the figures are incomplete.

pub mod csv;
mod family;
mod gather;
mod history;
mod month;
mod period;
mod shares;
mod sheet;
mod source;
mod spool;
mod statements;
mod units;

pub use month::Month;
pub use period::Period;
pub use sheet::{Format, Heading, Totals};
pub use source::{Failure, Source};
pub use spool::Row;
pub use statements::Statements;
pub use units::Units;
