//! Times as the command line gives them.

use std::str::FromStr;

use weir_rules::{Invalid, Time, Zone};

/// An RFC 3339 time, or a date for its start in UTC.
pub fn parse_time(text: &str) -> Result<Time, Invalid> {
    Ok(text.parse::<Moment>()?.in_zone(&Zone::default()))
}

/// An instant, or a date whose zone is not yet known.
#[derive(Clone, Copy, Debug)]
pub enum Moment {
    Instant(Time),
    /// Its start in UTC.
    Date(Time),
}

impl Moment {
    pub fn in_zone(self, zone: &Zone) -> Time {
        match self {
            Self::Instant(at) => at,
            Self::Date(utc) => {
                // A zone is less than a day from UTC, so this local day is the date's or the one before.
                let day = zone.day_at(utc);
                if zone.local(utc).date() < Zone::default().local(utc).date() {
                    day.end
                } else {
                    day.start
                }
            }
        }
    }
}

impl FromStr for Moment {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let date = format!("{text}T00:00:00Z").parse().map(Self::Date);
        date.or_else(|_| text.parse().map(Self::Instant))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_starts_at_midnight_in_its_zone() {
        for (zone, start) in [
            ("UTC", "2027-03-14T00:00:00Z"),
            ("Asia/Kolkata", "2027-03-13T18:30:00Z"),
            ("Pacific/Kiritimati", "2027-03-13T10:00:00Z"),
            ("America/New_York", "2027-03-14T05:00:00Z"),
            ("Pacific/Pago_Pago", "2027-03-14T11:00:00Z"),
        ] {
            let date: Moment = "2027-03-14".parse().unwrap();
            assert_eq!(date.in_zone(&zone.parse().unwrap()), start.parse().unwrap());
        }
    }
}
