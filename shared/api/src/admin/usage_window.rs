//! The hours, days and months by which usage is listed.

use std::{fmt, str::FromStr};

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use weir_rules::{Invalid, Time};

/// The span of UTC time that one row of usage covers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum UsageWindow {
    #[default]
    Hour,
    Day,
    Month,
}

impl UsageWindow {
    /// The start of the window that holds `at`.
    pub fn start(self, at: Time) -> Time {
        match self {
            Self::Hour => at - at.millis() % Time::HOUR,
            Self::Day => at - at.millis() % Time::DAY,
            Self::Month => Self::Day.start(at) - i64::from(date(at).day() - 1) * Time::DAY,
        }
    }

    /// The start of the window after the one that holds `at`.
    pub fn end(self, at: Time) -> Time {
        let length = match self {
            Self::Hour => Time::HOUR,
            Self::Day => Time::DAY,
            Self::Month => i64::from(date(at).days_in_month()) * Time::DAY,
        };
        self.start(at) + length
    }
}

fn date(at: Time) -> jiff::civil::Date {
    TimeZone::UTC.to_datetime(at.timestamp()).date()
}

impl FromStr for UsageWindow {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text {
            "hour" => Ok(Self::Hour),
            "day" => Ok(Self::Day),
            "month" => Ok(Self::Month),
            _ => Err(Invalid::value(
                text,
                "is not a window: use hour, day or month",
            )),
        }
    }
}

impl fmt::Display for UsageWindow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Hour => "hour",
            Self::Day => "day",
            Self::Month => "month",
        })
    }
}
