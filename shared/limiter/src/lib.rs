//! Weir's decisions, made against the table.

mod bucket;
mod call;
mod catalog;
mod clock;
mod decide;
mod error;
mod limiter;
mod settings;
mod tend;
mod view;

pub use clock::{Clock, SystemClock};
pub use error::Error;
pub use limiter::Limiter;
pub use settings::Settings;
pub use tend::Sighting;
