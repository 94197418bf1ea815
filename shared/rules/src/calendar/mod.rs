//! When quotas reset and when windows apply.

mod cron;
mod fields;
mod reset;
mod schedule;
mod zone;

pub use cron::Cron;
pub use reset::{Billing, Reset};
pub(crate) use schedule::{Level, Schedule};
pub use zone::Zone;
