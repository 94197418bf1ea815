//! Weir's decisions, made against the table.

mod bucket;
mod call;
mod catalog;
mod claim;
mod clock;
mod decide;
mod error;
mod inspect;
mod limiter;
mod regroup;
mod settings;
mod take;
mod tend;
mod traffic;
mod view;

pub use clock::{Clock, SystemClock};
pub use error::Error;
pub use inspect::{Inspection, ShardState};
pub use limiter::Limiter;
pub use settings::Settings;
pub use tend::Sighting;
