//! The UTC day, in the quarters of an hour that usage is kept in. Every zone's days start on one.

use weir_rules::Time;

pub const QUARTER: i64 = 15 * Time::MINUTE;

/// The start of the UTC day.
pub fn day_of(at: Time) -> Time {
    at - at.millis().rem_euclid(Time::DAY)
}

/// From 0 to 95.
pub(super) fn quarter_of(at: Time) -> u8 {
    (at.millis().rem_euclid(Time::DAY) / QUARTER) as u8
}

pub(super) fn start_of(day: Time, quarter: u8) -> Time {
    day + i64::from(quarter) * QUARTER
}
