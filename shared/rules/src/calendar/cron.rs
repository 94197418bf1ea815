//! Five-field cron with cronsim's meaning. croner reads the fields and searches the wall clock; which day fields
//! must both match, and what happens at a clock change, are decided here.

use std::{fmt, str::FromStr, sync::OnceLock};

use croner::parser::{CronParser, Seconds, Year};
use jiff::civil::{Date, DateTime, date};
use serde::{Deserialize, Serialize};

use super::{HORIZON, Zone, zone::instant};
use crate::{Invalid, Time};

/// Read from the table, it is parsed only when a boundary needs it. [`FromStr`] checks it at once.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Cron {
    text: String,
    parsed: OnceLock<Result<Box<Parsed>, String>>,
}

#[derive(Clone, Debug)]
struct Parsed {
    fields: croner::Cron,
    /// Neither minute nor hour starts with `*`. Such a time fires once on the day of a clock change, even if it is
    /// skipped or repeated. Any other follows the wall clock.
    fixed_time: bool,
}

fn parse(text: &str) -> Result<Box<Parsed>, String> {
    let upper = text.trim().to_ascii_uppercase();
    let expanded = match upper.as_str() {
        "@HOURLY" => "0 * * * *",
        "@DAILY" => "0 0 * * *",
        "@WEEKLY" => "0 0 * * 0",
        "@MONTHLY" => "0 0 1 * *",
        "@YEARLY" => "0 0 1 1 *",
        other => other,
    };
    let fields: Vec<_> = expanded.split_whitespace().collect();
    let [minute, hour, day, _, weekday] = fields[..] else {
        return Err("it needs five fields: minute, hour, day, month and weekday".into());
    };
    let foreign = |c: char| !c.is_ascii_alphanumeric() && !"*,-/#".contains(c);
    if text.len() > 256
        || fields.concat().contains(foreign)
        || day.replace("LW", "").contains('W')
        || weekday.contains("#L")
    {
        return Err("it may hold up to 256 characters: numbers, names, * , - / # and L".into());
    }
    let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).sloppy_ranges(true);
    let parser = parser.dom_and_dow(day.starts_with('*') || weekday.starts_with('*')).build();
    let fields = parser.parse(&fields.join(" ")).map_err(|error| error.to_string())?;
    Ok(Box::new(Parsed { fields, fixed_time: !minute.starts_with('*') && !hour.starts_with('*') }))
}

impl Cron {
    fn parsed(&self) -> Result<&Parsed, &String> {
        self.parsed.get_or_init(|| parse(&self.text)).as_deref()
    }

    /// The first instant named after `at`.
    pub fn next_after(&self, at: Time, zone: &Zone) -> Option<Time> {
        let parsed = self.parsed().ok()?;
        let next = |local: DateTime, inclusive| parsed.fields.find_next_occurrence(&local, inclusive).ok();
        if parsed.fixed_time {
            // In a repeated hour's second pass, the times ahead on the wall clock have already fired.
            let times = std::iter::successors(next(minute_of(zone.local(at)), false), |local| next(*local, false));
            return times.map(|local| zone.reaches(local)).find(|time| *time > at || *time == Time::END);
        }
        let mut from = at + 1;
        while from - at < HORIZON && from < Time::END {
            let (offset, steady) = zone.steady(from);
            let local = offset.to_datetime(from.timestamp());
            let found = instant(next(minute_of(local), minute_of(local) == local)?, offset);
            if found < steady.end {
                return Some(found);
            }
            from = steady.end;
        }
        None
    }

    /// The last instant named at or before `at`.
    pub fn last_by(&self, at: Time, zone: &Zone) -> Option<Time> {
        let parsed = self.parsed().ok()?;
        let last =
            |local: DateTime, inclusive| parsed.fields.find_previous_occurrence(&minute_of(local), inclusive).ok();
        if parsed.fixed_time {
            // Before the clocks went back, they may have shown a later time than they do now.
            let latest = zone.local(at).max(zone.local(zone.steady(at).1.start - 1));
            return last(latest, true).map(|local| zone.reaches(local));
        }
        let mut from = at;
        while at - from < HORIZON && from > Time::default() {
            let (offset, steady) = zone.steady(from);
            let found = instant(last(offset.to_datetime(from.timestamp()), true)?, offset);
            if found >= steady.start {
                return Some(found);
            }
            from = steady.start - 1;
        }
        None
    }

    pub(super) fn matches_date(&self, date: Date) -> bool {
        let weekday = croner::Weekday::from_days_from_sunday(date.weekday().to_sunday_zero_offset() as u32);
        let (year, month, day) = (date.year().into(), date.month() as u32, date.day() as u32);
        self.parsed().is_ok_and(|Parsed { fields, .. }| {
            matches!(fields.pattern.month_match(month), Ok(true))
                && matches!(fields.pattern.day_match(year, month, day, weekday), Ok(true))
        })
    }

    /// Whether it matches this minute of a day that it matches, counted from midnight.
    pub fn matches_minute(&self, minute: u16) -> bool {
        self.parsed().is_ok_and(|Parsed { fields, .. }| {
            matches!(fields.pattern.hour_match((minute / 60).into()), Ok(true))
                && matches!(fields.pattern.minute_match((minute % 60).into()), Ok(true))
        })
    }
}

fn minute_of(local: DateTime) -> DateTime {
    local.date().at(local.hour(), local.minute(), 0, 0)
}

impl FromStr for Cron {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let cron = Self::from(text.to_owned());
        cron.parsed().map_err(|cause| Invalid::value(text, format_args!("is not a cron: {}", cause.escape_debug())))?;
        // Every date falls on every weekday in 28 years.
        let mut dates = date(2000, 1, 1).series(jiff::Span::new().days(1)).take(28 * 366);
        if !dates.any(|date| cron.matches_date(date)) || !(0..24 * 60).any(|minute| cron.matches_minute(minute)) {
            return Err(Invalid::value(text, "never fires"));
        }
        Ok(cron)
    }
}

impl From<String> for Cron {
    fn from(text: String) -> Self {
        Self { text, parsed: OnceLock::new() }
    }
}

impl From<Cron> for String {
    fn from(cron: Cron) -> Self {
        cron.text
    }
}

impl PartialEq for Cron {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl fmt::Display for Cron {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
