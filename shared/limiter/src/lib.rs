//! Weir's decisions, made against the table.

mod clock;
mod error;
mod settings;

pub use clock::{Clock, SystemClock};
pub use error::Error;
pub use settings::Settings;
