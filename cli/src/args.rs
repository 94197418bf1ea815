//! Arguments that several commands take.

mod also;
pub mod file;
pub mod input;
mod request;
mod time;

pub use also::AlsoArgs;
pub use request::RequestArgs;
pub use time::{Moment, parse_time};
pub use weir_statement::Month;
