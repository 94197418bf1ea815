//! Which billing period is meant.

use std::{ops::Range, str::FromStr};

use weir_rules::{Billing, Id, Time};
use weir_store::USAGE_KEPT;

use crate::family::Family;
use crate::month::Month;

#[derive(Clone, Copy, Debug)]
pub enum Period {
    Last,
    Current,
    StartingIn(Month),
}

impl Period {
    pub fn of(self, billing: &Billing, now: Time) -> Range<Time> {
        match self {
            Self::Current => billing.period_at(now),
            Self::Last => billing.period_at(billing.period_at(now).start - 1),
            // Whatever the billing day, the period that starts in a month holds its last moment.
            Self::StartingIn(month) => {
                let zone = billing.tz.clone().unwrap_or_default();
                billing.period_at(month.in_zone(&zone).end - 1)
            }
        }
    }

    /// The start of the customer's period, or of the first among all customers'. It must have come, and
    /// its usage must still be kept.
    pub(crate) fn earliest_start(
        self,
        family: &Family,
        customer: Option<&Id>,
        now: Time,
    ) -> Result<Time, String> {
        let start = |billing: &Billing| self.of(billing, now).start;
        let earliest = match customer {
            Some(customer) => start(&family.billing(customer)),
            None => family
                .billings()
                .map(start)
                .fold(start(&Billing::default()), Time::min),
        };
        match self {
            Self::StartingIn(month) if now < earliest => Err(format!(
                "the period {month} has not begun: it starts at {:.0}",
                earliest.timestamp()
            )),
            Self::StartingIn(month) if earliest + USAGE_KEPT < now => Err(format!(
                "the period {month} is too old: it began at {:.0}, and usage is kept for {} days",
                earliest.timestamp(),
                USAGE_KEPT / Time::DAY
            )),
            _ => Ok(earliest),
        }
    }
}

impl FromStr for Period {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "last" => Ok(Self::Last),
            "current" => Ok(Self::Current),
            _ => text
                .parse()
                .map(Self::StartingIn)
                .map_err(|_| "write last, current, or a month like 2027-03"),
        }
    }
}
