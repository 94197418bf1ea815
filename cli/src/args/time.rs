//! A time as the command line gives it.

use weir_rules::{Invalid, Time};

/// An RFC 3339 time, or a date for its start in UTC.
pub fn parse_time(text: &str) -> Result<Time, Invalid> {
    format!("{text}T00:00:00Z")
        .parse()
        .or_else(|_| text.parse())
}
