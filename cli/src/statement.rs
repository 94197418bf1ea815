//! `weir statement`.
//!
//! A statement sums `direct` usage, in which each request stands once. `family` says whose child an entity was at any
//! time, `shares` turns that into who pays for which stretch of its usage, and `gather` reads those stretches into a
//! `spool`. Only then is anything printed, since the last page read may show that the figures are incomplete.

mod csv;
mod family;
mod gather;
mod history;
mod json;
mod options;
mod period;
mod shares;
mod sheet;
mod spool;
mod text;
mod units;

pub use options::Options;
