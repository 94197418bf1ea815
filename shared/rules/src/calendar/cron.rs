//! Five-field cron with cronsim's meaning. croner matches the fields and searches the wall clock; which day fields
//! must both match, and what happens at a clock change, are decided here.

use std::{fmt, str::FromStr, sync::OnceLock};

use croner::{Direction, parser::CronParser};
use jiff::civil::{Date, DateTime, date};
use serde::{Deserialize, Serialize};

use super::fields::{FIELDS, with_sunday_as_seven};
use super::zone::{HORIZON, Zone, instant};
use crate::value::{Invalid, Time};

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

/// AWS numbers weekdays from Sunday as 1, so dropping the year alone would move them by a day.
const FROM_AWS: &str = "from an AWS cron, leave out cron( ) and the year, write * for ? and write weekdays by name, \
                        so that cron(0 12 ? * 2 *) becomes 0 12 * * MON";

fn parse(text: &str) -> Result<Box<Parsed>, String> {
    if text.len() > 256 {
        return Err("it is longer than 256 bytes".into());
    }
    let upper = text.trim().to_ascii_uppercase();
    let expanded = match upper.as_str() {
        "@HOURLY" => "0 * * * *",
        "@DAILY" => "0 0 * * *",
        "@WEEKLY" => "0 0 * * 0",
        "@MONTHLY" => "0 0 1 * *",
        "@YEARLY" => "0 0 1 1 *",
        other if other.starts_with('@') => {
            return Err("the shorthands are @hourly, @daily, @weekly, @monthly and @yearly".into());
        }
        other if other.starts_with("CRON(") => return Err(FROM_AWS.into()),
        other => other,
    };
    let fields: Vec<_> = expanded.split_whitespace().collect();
    let [minute, hour, day, _, weekday] = fields[..] else {
        let count = fields.len();
        let hint = if count > 5 {
            format!(": leave out any seconds; {FROM_AWS}")
        } else {
            String::new()
        };
        return Err(format!(
            "it needs five fields (minute, hour, day, month and weekday), not {count}{hint}"
        ));
    };
    let fields: Vec<_> = FIELDS
        .iter()
        .zip(fields)
        .map(|(field, text)| field.read(text))
        .collect::<Result<_, _>>()?;
    let parser = CronParser::builder()
        .dom_and_dow(day.starts_with('*') || weekday.starts_with('*'))
        .build();
    let fields = parser
        .parse(&fields.join(" "))
        .map_err(|error| error.to_string())?;
    Ok(Box::new(Parsed {
        fields,
        fixed_time: !minute.starts_with('*') && !hour.starts_with('*'),
    }))
}

impl Parsed {
    /// Searches the wall clock from the minute of `local`.
    fn search(&self, local: DateTime, direction: Direction, inclusive: bool) -> Option<DateTime> {
        // croner stops at the year 5000, but the calendar repeats every 400 years.
        let shift = (local.year() - 2000) / 400 * 400;
        let from = date(local.year() - shift, local.month(), local.day()).at(
            local.hour(),
            local.minute(),
            0,
            0,
        );
        let found = match direction {
            Direction::Forward => self.fields.find_next_occurrence(&from, inclusive).ok()?,
            Direction::Backward => self
                .fields
                .find_previous_occurrence(&from, inclusive)
                .ok()?,
        };
        found.with().year(found.year() + shift).build().ok()
    }
}

impl Cron {
    fn parsed(&self) -> Result<&Parsed, &String> {
        self.parsed.get_or_init(|| parse(&self.text)).as_deref()
    }

    /// Whether it plainly matches every day alike.
    pub fn is_daily(&self) -> bool {
        self.text.split_whitespace().skip(2).eq(["*"; 3])
    }

    /// The first instant named after `at`.
    pub fn next_after(&self, at: Time, zone: &Zone) -> Option<Time> {
        let parsed = self.parsed().ok()?;
        let next = |local: DateTime, inclusive| parsed.search(local, Direction::Forward, inclusive);
        if parsed.fixed_time {
            // In a repeated hour's second pass, the times ahead on the wall clock have already fired.
            let times =
                std::iter::successors(next(zone.local(at), false), |local| next(*local, false));
            return times
                .map(|local| zone.reaches(local))
                .take_while(|time| *time < Time::END)
                .find(|time| *time > at);
        }
        let mut from = at + 1;
        while from - at < HORIZON && from < Time::END {
            let (offset, steady) = zone.steady(from);
            let local = offset.to_datetime(from.timestamp());
            let found = instant(
                next(local, local.second() == 0 && local.millisecond() == 0)?,
                offset,
            );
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
        // `Time` would turn anything earlier into its own start.
        let earliest = zone.local(Time::default());
        let last = |local| {
            parsed
                .search(local, Direction::Backward, true)
                .filter(|found| *found >= earliest)
        };
        if parsed.fixed_time {
            // Before the clocks went back, they may have shown a later time than they do now.
            let latest = zone.local(at).max(zone.local(zone.steady(at).1.start - 1));
            return last(latest).map(|local| zone.reaches(local));
        }
        let mut from = at;
        while at - from < HORIZON {
            let (offset, steady) = zone.steady(from);
            let found = instant(last(offset.to_datetime(from.timestamp()))?, offset);
            if found >= steady.start {
                return Some(found);
            }
            from = steady.start - 1;
        }
        None
    }

    pub(super) fn matches_date(&self, date: Date) -> bool {
        let weekday =
            croner::Weekday::from_days_from_sunday(date.weekday().to_sunday_zero_offset() as u32);
        let year = date.year().into();
        let month = date.month() as u32;
        let day = date.day() as u32;
        self.parsed().is_ok_and(|Parsed { fields, .. }| {
            matches!(fields.pattern.month_match(month), Ok(true))
                && matches!(
                    fields.pattern.day_match(year, month, day, weekday),
                    Ok(true)
                )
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

impl FromStr for Cron {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let cron = Self::from(text.to_owned());
        cron.parsed()
            .map_err(|cause| Invalid::value(text, format_args!("is not a cron: {cause}")))?;
        // Every date falls on every weekday in 28 years.
        let mut dates = date(2000, 1, 1)
            .series(jiff::Span::new().days(1))
            .take(28 * 366);
        if !dates.any(|date| cron.matches_date(date)) {
            return Err(Invalid::value(
                text,
                "never fires: no date matches its day, month and weekday",
            ));
        }
        Ok(cron)
    }
}

/// Release 0.1 takes a stored `SAT-SUN` for a cron that never matches, so the text becomes `6-7` here, before it is
/// stored or digested. Any text that 0.1 accepts must stay as it is, or its limit's digest would change.
impl From<String> for Cron {
    fn from(mut text: String) -> Self {
        if let Some(weekdays) = text
            .split_whitespace()
            .nth(4)
            .filter(|_| text.split_whitespace().count() == 5)
        {
            let end = text.trim_end().len();
            let renumbered = with_sunday_as_seven(weekdays);
            text.replace_range(end - weekdays.len()..end, &renumbered);
        }
        Self {
            text,
            parsed: OnceLock::new(),
        }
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
