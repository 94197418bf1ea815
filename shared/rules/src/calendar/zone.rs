//! Time zones, from the zone data bundled with the binary.

use std::{fmt, ops::Range, str::FromStr};

use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use crate::value::{Invalid, Time, serde_as_text};

/// How far a search looks. Weekdays and leap years repeat within it.
pub(super) const HORIZON: i64 = 41 * 366 * Time::DAY;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Zone(TimeZone);

impl Zone {
    pub fn local(&self, at: Time) -> DateTime {
        self.0.to_datetime(at.timestamp())
    }

    /// The local day that holds `at`, from one midnight to the next.
    pub fn day_at(&self, at: Time) -> Range<Time> {
        let today = self.local(at).date();
        let days = (0..=2).filter_map(|days| today.checked_add(jiff::Span::new().days(days)).ok());
        between(days.map(|day| self.reaches(day.into())), at)
    }

    /// The first instant at which the wall clock has reached `local`: the earlier of two, or the end of a gap.
    pub(super) fn reaches(&self, local: DateTime) -> Time {
        match self.0.to_ambiguous_timestamp(local).offset() {
            AmbiguousOffset::Unambiguous { offset }
            | AmbiguousOffset::Fold { before: offset, .. } => instant(local, offset),
            AmbiguousOffset::Gap { before, .. } => self.steady(instant(local, before)).1.start,
        }
    }

    /// The offset at an instant, and the stretch around it without a clock change.
    pub(super) fn steady(&self, at: Time) -> (Offset, Range<Time>) {
        let start = self
            .0
            .preceding((at + 1).timestamp())
            .next()
            .map_or(Time::default(), |change| change.timestamp().into());
        let end = self
            .0
            .following(at.timestamp())
            .next()
            .map_or(Time::END, |change| change.timestamp().into());
        (self.0.to_offset(at.timestamp()), start..end)
    }
}

/// From the last edge that is not after `at` to the first that is.
pub(super) fn between(edges: impl Iterator<Item = Time>, at: Time) -> Range<Time> {
    let (past, future): (Vec<Time>, Vec<Time>) = edges.partition(|edge| *edge <= at);
    past.into_iter().max().unwrap_or_default()..future.into_iter().min().unwrap_or(Time::END)
}

pub(super) fn instant(local: DateTime, offset: Offset) -> Time {
    offset.to_timestamp(local).map_or(Time::END, Time::from)
}

impl Default for Zone {
    fn default() -> Self {
        Self(TimeZone::UTC)
    }
}

impl FromStr for Zone {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        // Not the system's database, even where a feature turns it on: every instance must agree.
        let zone = jiff::tz::TimeZoneDatabase::bundled()
            .get(text)
            .ok()
            .filter(|zone| !zone.is_unknown());
        zone.map(Self).ok_or_else(|| {
            Invalid::value(
                text,
                "is not a time zone: use an IANA name such as Europe/Oslo",
            )
        })
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.iana_name().unwrap_or("UTC"))
    }
}

serde_as_text!(Zone);
