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

/// How far a search looks. Weekdays and leap years repeat within it.
const HORIZON: i64 = 41 * 366 * crate::Time::DAY;
