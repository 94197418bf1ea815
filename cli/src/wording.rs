//! A limit in plain words, with what lies ahead of it.

use std::{iter::successors, ops::Range};

use serde::Serialize;
use weir_rules::{Billing, Limit, Rate, Reset, Time, Window, Zone};

const RESETS_SHOWN: usize = 3;
const WINDOWS_SHOWN: usize = 2;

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
    next: Vec<Stretch>,
}

#[derive(Serialize)]
struct Stretch {
    /// Never before now.
    start: Time,
    /// `None` if it is over a year away.
    end: Option<Time>,
}

impl Wording {
    /// `billing` is that of the entity that has the limit.
    pub fn new(limit: &Limit, billing: &Billing, now: Time) -> Self {
        let window_zone = limit.tz.clone().unwrap_or_default();
        let reset_zone = if limit.reset == Some(Reset::Billing) {
            &billing.tz
        } else {
            &limit.tz
        };
        let reset_zone = reset_zone.clone().unwrap_or_default();
        let reset_after =
            |at: &Time| Some(limit.period_at(*at, billing)?.end).filter(|end| *end < Time::END);
        let window = |(index, window): (usize, &Window)| WindowWording {
            summary: format!(
                "during \"{}\" in {window_zone}: {}",
                window.cron,
                window_terms(limit, window)
            ),
            next: stretches(limit, index, now),
        };
        Self {
            summary: summary(limit, billing, &reset_zone),
            next_resets: successors(reset_after(&now), reset_after)
                .take(RESETS_SHOWN)
                .collect(),
            windows: limit.schedule.iter().enumerate().map(window).collect(),
            reset_zone,
            window_zone,
            now,
        }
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
                    .map(|stretch| format!("    {}", self.stretch(stretch))),
            );
            lines.extend(window.next.is_empty().then(|| "    never in force".into()));
        }
        lines
    }

    fn stretch(&self, stretch: &Stretch) -> String {
        let start = if stretch.start == self.now {
            "now".into()
        } else {
            local(stretch.start, &self.window_zone)
        };
        match stretch.end {
            Some(end) => format!("from {start} to {}", local(end, &self.window_zone)),
            None => format!("from {start}, for over a year"),
        }
    }
}

fn stretches(limit: &Limit, index: usize, now: Time) -> Vec<Stretch> {
    let next = |from| {
        let Range { start, end } = limit.next_window(index, from)?;
        Some(Stretch {
            start,
            end: Some(end).filter(|end| *end - start < LONGEST_WINDOW),
        })
    };
    successors(next(now), |last| next(last.end?))
        .take(WINDOWS_SHOWN)
        .collect()
}

fn summary(limit: &Limit, billing: &Billing, zone: &Zone) -> String {
    let when = match (&limit.reset, limit.reset_after) {
        (Some(Reset::Billing), _) => {
            let short = if billing.day > 28 {
                " (or the last day)"
            } else {
                ""
            };
            format!(
                " a billing month, from day {}{short} in {zone}",
                billing.day
            )
        }
        (Some(reset), _) => {
            let crons: Vec<_> = reset
                .crons()
                .iter()
                .map(|cron| format!("\"{cron}\""))
                .collect();
            format!(" between resets, at {} in {zone}", crons.join(" and "))
        }
        (None, Some(period)) => format!(
            " a session, which lasts {} from its first request",
            length(period.millis())
        ),
        (None, None) => String::new(),
    };
    let soft = if limit.soft {
        " (soft: reported, never refuses)"
    } else {
        ""
    };
    format!(
        "{}{when}{soft}",
        terms(limit, limit.rate, limit.capacity(), 1000)
    )
}

fn window_terms(limit: &Limit, window: &Window) -> String {
    let scale = window
        .scale
        .map_or(1000, |scale| scale.thousandths().into());
    let capacity = window.capacity.unwrap_or(limit.capacity());
    if u128::from(capacity) * scale < 1000 {
        return "closed".into();
    }
    terms(limit, window.rate.or(limit.rate), capacity, scale)
}

/// `scale` is in thousandths.
fn terms(limit: &Limit, rate: Option<Rate>, capacity: u64, scale: u128) -> String {
    let capacity = u128::from(capacity) * scale / 1000;
    let Some(rate) = rate else {
        return amount(capacity * 1_000_000, limit);
    };
    let (refill, period) = (
        amount(u128::from(rate.amount.thousandths()) * scale, limit),
        length(rate.period.millis()),
    );
    format!(
        "{refill} every {}, up to {} at once",
        period.strip_prefix("1 ").unwrap_or(&period),
        grouped(capacity)
    )
}

fn amount(millionths: u128, limit: &Limit) -> String {
    let (fraction, unit) = (format!(".{:06}", millionths % 1_000_000), limit.unit());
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
    counted((millis / size) as usize, unit)
}

/// `1 mistake`, `2 mistakes`.
pub fn counted(count: usize, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        grouped(count as u128),
        if count == 1 { "" } else { "s" }
    )
}

/// `1,000,000`.
pub fn grouped(number: u128) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{},{:03}", grouped(number / 1000), number % 1000)
    }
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
