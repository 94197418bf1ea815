//! A limit in plain words, with what lies ahead of it.

use std::{iter::successors, ops::Range};

use serde::Serialize;
use weir_rules::{Billing, Kind, Limit, Quota, Rate, Reset, Time, Window, Zone};

use crate::output::{counted, grouped};

const RESETS_SHOWN: usize = 3;
const WINDOWS_SHOWN: usize = 2;

/// A scale of 1, in thousandths.
const UNSCALED: u128 = 1000;

/// [`Limit::next_window`] looks no further for a window's end.
const LONGEST_WINDOW: i64 = 366 * Time::DAY;

#[derive(Serialize)]
pub struct Wording {
    summary: String,
    next_resets: Vec<Time>,
    windows: Vec<WindowWording>,
    #[serde(skip)]
    reset_zone: Zone,
    #[serde(skip)]
    window_zone: Zone,
    #[serde(skip)]
    now: Time,
}

#[derive(Serialize)]
struct WindowWording {
    summary: String,
    next: Vec<Occurrence>,
}

/// One spell in which a window is in force.
#[derive(Serialize)]
struct Occurrence {
    /// Never before now.
    start: Time,
    /// `None` if it is over a year away.
    end: Option<Time>,
}

/// All that the words need to know of a limit's kind.
struct KindWording {
    /// How fast it refills outside any window, if it does.
    refill: Option<Rate>,
    /// What follows the amount, such as ` a billing month`.
    suffix: String,
    /// Whether its resets go by the entity's billing day and zone.
    follows_billing: bool,
}

impl KindWording {
    fn new(limit: &Limit, billing: &Billing) -> Self {
        match limit.kind() {
            Kind::Rate(rate_limit) => Self {
                refill: Some(rate_limit.rate),
                suffix: String::new(),
                follows_billing: false,
            },
            Kind::Quota(Quota::Calendar(Reset::Billing)) => Self {
                refill: None,
                suffix: billing_month(billing),
                follows_billing: true,
            },
            Kind::Quota(Quota::Calendar(reset)) => Self {
                refill: None,
                suffix: between_resets(reset, &limit.tz.clone().unwrap_or_default()),
                follows_billing: false,
            },
            Kind::Quota(Quota::Session(period)) => Self {
                refill: None,
                suffix: format!(
                    " a session, which lasts {} from its first request",
                    length(period.millis())
                ),
                follows_billing: false,
            },
        }
    }
}

/// Whether the words for a limit differ between entities with different billing days.
pub fn follows_billing(limit: &Limit) -> bool {
    KindWording::new(limit, &Billing::default()).follows_billing
}

impl Wording {
    /// `billing` is that of the entity that has the limit.
    pub fn new(limit: &Limit, billing: &Billing, now: Time) -> Self {
        let kind = KindWording::new(limit, billing);
        let window_zone = limit.tz.clone().unwrap_or_default();
        let reset_zone = if kind.follows_billing {
            billing.tz.clone().unwrap_or_default()
        } else {
            window_zone.clone()
        };
        let allowance = allowance(limit, kind.refill, limit.capacity(), UNSCALED);
        let soft = if limit.soft {
            " (soft: reported, never refuses)"
        } else {
            ""
        };
        let next_reset =
            |at: &Time| Some(limit.period_at(*at, billing)?.end).filter(|end| *end < Time::END);
        let window = |(index, window): (usize, &Window)| WindowWording {
            summary: format!(
                "during \"{}\" in {window_zone}: {}",
                window.cron,
                window_allowance(limit, kind.refill, window)
            ),
            next: occurrences(limit, index, now),
        };
        Self {
            summary: format!("{allowance}{}{soft}", kind.suffix),
            next_resets: successors(next_reset(&now), next_reset)
                .take(RESETS_SHOWN)
                .collect(),
            windows: limit.schedule.iter().enumerate().map(window).collect(),
            reset_zone,
            window_zone,
            now,
        }
    }

    /// False if the limit never resets, or if the time depends on its use.
    pub fn lists_resets(&self) -> bool {
        !self.next_resets.is_empty()
    }

    /// The summary under the limit's name, then its resets and windows, indented.
    pub fn lines(&self, name: &str) -> Vec<String> {
        let mut lines = vec![format!("{name}: {}", self.summary)];
        lines.extend(
            self.next_resets
                .iter()
                .map(|at| format!("  resets {}", local(*at, &self.reset_zone))),
        );
        for window in &self.windows {
            lines.push(format!("  {}", window.summary));
            lines.extend(
                window
                    .next
                    .iter()
                    .map(|occurrence| format!("    {}", self.describe(occurrence))),
            );
            lines.extend(window.next.is_empty().then(|| "    never in force".into()));
        }
        lines
    }

    fn describe(&self, occurrence: &Occurrence) -> String {
        let start = if occurrence.start == self.now {
            "now".into()
        } else {
            local(occurrence.start, &self.window_zone)
        };
        match occurrence.end {
            Some(end) => format!("from {start} to {}", local(end, &self.window_zone)),
            None => format!("from {start}, for over a year"),
        }
    }
}

fn occurrences(limit: &Limit, index: usize, now: Time) -> Vec<Occurrence> {
    let next = |from| {
        let Range { start, end } = limit.next_window(index, from)?;
        Some(Occurrence {
            start,
            end: Some(end).filter(|end| *end - start < LONGEST_WINDOW),
        })
    };
    successors(next(now), |last| next(last.end?))
        .take(WINDOWS_SHOWN)
        .collect()
}

fn billing_month(billing: &Billing) -> String {
    let day = billing.day;
    let short_months = if day > 28 { " (or the last day)" } else { "" };
    let zone = billing.tz.clone().unwrap_or_default();
    format!(" a billing month, from day {day}{short_months} in {zone}")
}

fn between_resets(reset: &Reset, zone: &Zone) -> String {
    let crons: Vec<_> = reset
        .crons()
        .iter()
        .map(|cron| format!("\"{cron}\""))
        .collect();
    format!(" between resets, at {} in {zone}", crons.join(" and "))
}

fn window_allowance(limit: &Limit, refill: Option<Rate>, window: &Window) -> String {
    let scale = window
        .scale
        .map_or(UNSCALED, |scale| scale.thousandths().into());
    let capacity = window.capacity.unwrap_or(limit.capacity());
    if u128::from(capacity) * scale < UNSCALED {
        return "closed".into();
    }
    allowance(limit, window.rate.or(refill), capacity, scale)
}

/// `500 tokens`, or `60 requests every minute, up to 10 at once`. `scale` is in thousandths.
fn allowance(limit: &Limit, refill: Option<Rate>, capacity: u64, scale: u128) -> String {
    let capacity = u128::from(capacity) * scale / UNSCALED;
    let Some(rate) = refill else {
        return amount(capacity * 1_000_000, limit);
    };
    let refilled = amount(u128::from(rate.amount.thousandths()) * scale, limit);
    let period = length(rate.period.millis());
    format!(
        "{refilled} every {}, up to {} at once",
        period.strip_prefix("1 ").unwrap_or(&period),
        grouped(capacity)
    )
}

fn amount(millionths: u128, limit: &Limit) -> String {
    let fraction = format!(".{:06}", millionths % 1_000_000);
    let unit = limit.unit();
    let unit = if millionths == 1_000_000 && &*unit == "requests" {
        "request"
    } else {
        &unit
    };
    format!(
        "{}{} {unit}",
        grouped(millionths / 1_000_000),
        fraction.trim_end_matches('0').trim_end_matches('.')
    )
}

fn length(millis: i64) -> String {
    let units = [
        (Time::DAY, "day"),
        (Time::HOUR, "hour"),
        (Time::MINUTE, "minute"),
        (Time::SECOND, "second"),
    ];
    let (size, unit) = units
        .into_iter()
        .find(|(size, _)| millis % size == 0)
        .unwrap_or((1, "millisecond"));
    counted(millis / size, unit)
}

/// With its offset, which tells the two passes of a repeated hour apart.
fn local(at: Time, zone: &Zone) -> String {
    let local = zone.local(at);
    let offset = local.duration_since(Zone::default().local(at)).as_secs() / 60;
    let sign = if offset < 0 { '-' } else { '+' };
    format!(
        "{} {sign}{:02}:{:02}",
        local.strftime("%a %Y-%m-%d %H:%M"),
        offset.abs() / 60,
        offset.abs() % 60
    )
}
