//! A month, as a person names it.

use std::{fmt, ops::Range, str::FromStr};

use weir_api::UsageWindow;
use weir_rules::{Time, Zone};

/// A month whose zone is not yet known: its start in UTC.
#[derive(Clone, Copy, Debug)]
pub struct Month(Time);

impl Month {
    pub fn in_zone(self, zone: &Zone) -> Range<Time> {
        UsageWindow::Month.around(self.0 + 14 * Time::DAY, zone)
    }
}

impl FromStr for Month {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let month = format!("{text}-01T00:00:00Z").parse().map(Self).ok();
        // A time before 1970 would be taken for that year's start.
        month
            .filter(|month| month.to_string() == text)
            .ok_or("write a month like 2027-03")
    }
}

impl fmt::Display for Month {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.timestamp().strftime("%Y-%m").fmt(f)
    }
}
