//! Instants and lengths of time, in whole milliseconds.

use std::{fmt, ops, str::FromStr};

use super::decimal::Decimal;
use super::encoding::serde_as_text;
use super::invalid::Invalid;

/// An instant, written as RFC 3339 in UTC.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(i64);

impl Time {
    pub const SECOND: i64 = 1000;
    pub const MINUTE: i64 = 60 * Self::SECOND;
    pub const HOUR: i64 = 60 * Self::MINUTE;
    pub const DAY: i64 = 24 * Self::HOUR;

    /// The start of the year 9999. Arithmetic stops here, so it also stands for "no end".
    pub const END: Self = Self(253_370_764_800_000);

    /// Milliseconds since 1970, held to the range up to [`Time::END`].
    pub fn from_millis(millis: i64) -> Self {
        Self(millis.clamp(0, Self::END.0))
    }

    pub fn millis(self) -> i64 {
        self.0
    }

    pub fn start_of_minute(self) -> Self {
        Self(self.0 - self.0 % Self::MINUTE)
    }

    pub fn timestamp(self) -> jiff::Timestamp {
        jiff::Timestamp::from_millisecond(self.0).unwrap_or_default()
    }
}

impl From<jiff::Timestamp> for Time {
    fn from(timestamp: jiff::Timestamp) -> Self {
        Self::from_millis(timestamp.as_millisecond())
    }
}

impl ops::Add<i64> for Time {
    type Output = Self;

    fn add(self, millis: i64) -> Self {
        Self::from_millis(self.0.saturating_add(millis))
    }
}

impl ops::Sub<i64> for Time {
    type Output = Self;

    fn sub(self, millis: i64) -> Self {
        Self::from_millis(self.0.saturating_sub(millis))
    }
}

impl ops::Sub for Time {
    type Output = i64;

    fn sub(self, earlier: Self) -> i64 {
        self.0 - earlier.0
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", self.timestamp())
    }
}

impl fmt::Debug for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Time {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let timestamp: jiff::Timestamp = text.parse().map_err(|_| {
            Invalid::value(text, "is not a time: write it like 2027-03-01T10:00:00Z")
        })?;
        Ok(timestamp.into())
    }
}

serde_as_text!(Time);

/// A length of time from 1 ms to 366 days: `s`, `30s`, `5min`, `1.5h`, `day`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period(i64);

/// The first spelling of each unit is the one that Weir writes.
const UNITS: [(i64, &[&str]); 6] = [
    (7 * Time::DAY, &["week", "weeks", "w"]),
    (Time::DAY, &["day", "days", "d"]),
    (Time::HOUR, &["h", "hr", "hrs", "hour", "hours"]),
    (Time::MINUTE, &["min", "mins", "m", "minute", "minutes"]),
    (Time::SECOND, &["s", "sec", "secs", "second", "seconds"]),
    (1, &["ms"]),
];

/// Spellings of the units that have no fixed length, each with the `reset` that follows it.
const CALENDAR_UNITS: [(&str, &[&str]); 2] = [
    (
        "@monthly",
        &["month", "months", "monthly", "mo", "mon", "mth"],
    ),
    ("@yearly", &["year", "years", "yearly", "y", "yr", "yrs"]),
];

fn instead_of(unit: &str) -> String {
    match CALENDAR_UNITS
        .iter()
        .find(|(_, names)| names.iter().any(|name| name.eq_ignore_ascii_case(unit)))
    {
        Some((reset, _)) => {
            format!(
                "its length varies, so write a quota with reset, as in {{ capacity: 1000, reset: \"{reset}\" }}"
            )
        }
        None => "use ms, s, min, h, day or week, as in 30s or 5h".into(),
    }
}

impl Period {
    pub(crate) const fn from_millis(millis: i64) -> Self {
        Self(millis)
    }

    pub fn millis(self) -> i64 {
        self.0
    }

    /// The count and the largest unit that state this length exactly.
    pub(crate) fn parts(self) -> (i64, &'static str) {
        let unit = UNITS.iter().find(|(size, _)| self.0 % size == 0);
        unit.map_or((self.0, "ms"), |(size, names)| (self.0 / size, names[0]))
    }
}

impl FromStr for Period {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (count, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let unit = unit.trim();
        // A capital M is as likely to mean a month as a minute.
        let known = UNITS.iter().find(|(_, names)| {
            unit != "M" && names.iter().any(|name| name.eq_ignore_ascii_case(unit))
        });
        let Some((size, _)) = known else {
            return Err(Invalid::value(
                text,
                format_args!("is not a period: {}", instead_of(unit)),
            ));
        };
        let count: Decimal = if count.trim().is_empty() { "1" } else { count }.parse()?;
        let thousandths = i128::from(count.thousandths()) * i128::from(*size);
        match i64::try_from(thousandths / 1000) {
            Ok(millis) if thousandths % 1000 == 0 && (1..=366 * Time::DAY).contains(&millis) => {
                Ok(Self(millis))
            }
            _ => Err(Invalid::value(
                text,
                "is not a period: it must be whole milliseconds, from 1ms to 366 days",
            )),
        }
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, unit) = self.parts();
        write!(f, "{count}{unit}")
    }
}

serde_as_text!(Period);
