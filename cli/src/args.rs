//! Arguments that several commands take.

pub mod input;
mod request;
mod time;

pub use request::{RequestArgs, parse_amounts};
pub use time::parse_time;
