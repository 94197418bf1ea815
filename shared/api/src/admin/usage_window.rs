//! The spans of time by which usage is listed.

use std::{fmt, ops::Range, str::FromStr};

use serde::{Deserialize, Serialize};
use weir_rules::{Billing, Invalid, Time, Zone};

/// The span of time that one row of usage covers. `billing` is the entity's billing period, and `total` the whole range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum UsageWindow {
    #[default]
    Hour,
    Day,
    Month,
    Billing,
    Total,
}

impl UsageWindow {
    /// The window that holds `at`. Only days and months follow `zone`.
    ///
    /// For `Billing` it is the period of an entity that has no `billing`. For `Total` it is the quarter of an hour, to
    /// which a range is widened.
    pub fn around(self, at: Time, zone: &Zone) -> Range<Time> {
        let fixed = |length: i64| {
            let start = at - at.millis() % length;
            start..start + length
        };
        match self {
            Self::Hour => fixed(Time::HOUR),
            Self::Day => zone.day_at(at),
            Self::Month => {
                let tz = Some(zone.clone());
                Billing { day: 1, tz }.period_at(at)
            }
            Self::Billing => Billing::default().period_at(at),
            Self::Total => fixed(15 * Time::MINUTE),
        }
    }

    /// The start of the window that holds `at`, in UTC.
    pub fn start(self, at: Time) -> Time {
        self.around(at, &Zone::default()).start
    }

    /// The start of the window after the one that holds `at`, in UTC.
    pub fn end(self, at: Time) -> Time {
        self.around(at, &Zone::default()).end
    }
}

impl FromStr for UsageWindow {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text {
            "hour" => Ok(Self::Hour),
            "day" => Ok(Self::Day),
            "month" => Ok(Self::Month),
            "billing" => Ok(Self::Billing),
            "total" => Ok(Self::Total),
            _ => Err(Invalid::value(
                text,
                "is not a window: use hour, day, month, billing or total",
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
            Self::Billing => "billing",
            Self::Total => "total",
        })
    }
}
