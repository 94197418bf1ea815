//! A limit in plain words, with what lies ahead of it, and a price.

use std::{iter::successors, ops::Range};

use serde::Serialize;
use weir_rules::{
    Billing, Decimals, Kind, Limit, Name, Price, Quantity, Quota, Rate, Reset, Threshold, Time,
    Window, Zone, places_of,
};

use crate::numbers::{counted, grouped};
use crate::passage::Passage;

const RESETS_SHOWN: usize = 3;
const WINDOWS_SHOWN: usize = 2;

/// A scale of 1, in thousandths.
const UNSCALED: i128 = 1000;

/// [`Limit::next_window`] looks no further for a window's end.
const LONGEST_WINDOW: i64 = 366 * Time::DAY;

#[derive(Serialize)]
pub struct Wording {
    summary: String,
    /// Its timeout, its lockout, its alerts, and that it is a shadow limit.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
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
    /// Of a limit that does not refill by the moment, and is the same whatever the billing day.
    fn fixed(suffix: String) -> Self {
        Self {
            refill: None,
            suffix,
            follows_billing: false,
        }
    }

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
            Kind::Quota(Quota::Calendar(reset)) => {
                Self::fixed(between_resets(reset, &limit.tz.clone().unwrap_or_default()))
            }
            Kind::Quota(Quota::Session(period)) => Self::fixed(format!(
                " a session, which lasts {} from its first request",
                length(period.millis())
            )),
            Kind::Quota(Quota::Lifetime) => Self::fixed(" in all, with no resets".into()),
            Kind::Concurrent(_) => Self::fixed(" at once".into()),
            Kind::Rolling(rolling) => {
                Self::fixed(format!(" in any {}", per(rolling.length.millis())))
            }
        }
    }
}

/// Whether the words for a limit differ between entities with different billing days.
pub fn follows_billing(limit: &Limit) -> bool {
    KindWording::new(limit, &Billing::default()).follows_billing
}

fn notes(limit: &Limit) -> Vec<String> {
    let mut notes = vec![];
    if let Kind::Concurrent(concurrent) = limit.kind() {
        notes.push(format!(
            "held until settled, or for {} unless renewed",
            length(concurrent.timeout.millis())
        ));
    }
    if let Some(lockout) = limit.lockout {
        notes.push(format!(
            "a refusal locks it for {}",
            length(lockout.millis())
        ));
    }
    let thresholds = limit
        .thresholds()
        .into_iter()
        .map(|threshold| match threshold {
            Threshold::Used(percent) => format!("at {percent} used"),
            Threshold::Below(amount) => format!("below {amount} left"),
        });
    let thresholds = Vec::from_iter(thresholds);
    if !thresholds.is_empty() {
        notes.push(format!("alerts {}", thresholds.join(", ")));
    }
    if limit.shadow {
        notes.push("shadow: counts as if enforced, but never refuses".into());
    }
    notes
}

impl Wording {
    /// `billing` is that of the entity that has the limit.
    pub fn new(limit: &Limit, decimals: &Decimals, billing: &Billing, now: Time) -> Self {
        let kind = KindWording::new(limit, billing);
        let window_zone = limit.tz.clone().unwrap_or_default();
        let reset_zone = if kind.follows_billing {
            billing.tz.clone().unwrap_or_default()
        } else {
            window_zone.clone()
        };
        let places = places_of(decimals, &limit.unit()).max(limit.places());
        let size = if *limit.kind() == Kind::Quota(Quota::Lifetime) && limit.capacity() == 0 {
            format!("only the {} topped up, with no resets", limit.unit())
        } else {
            allowance(limit, places, kind.refill, None) + &kind.suffix
        };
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
                allowance(limit, places, kind.refill, Some(window))
            ),
            next: occurrences(limit, index, now),
        };
        Self {
            summary: size + soft,
            notes: notes(limit),
            next_resets: successors(next_reset(&now), next_reset)
                .take(RESETS_SHOWN)
                .collect(),
            windows: limit.schedule.iter().enumerate().map(window).collect(),
            reset_zone,
            window_zone,
            now,
        }
    }

    /// Its size and kind, in a few words.
    pub fn summary(&self) -> &str {
        &self.summary
    }

    /// False if the limit never resets, or if the time depends on its use.
    pub fn lists_resets(&self) -> bool {
        !self.next_resets.is_empty()
    }

    /// The summary after the limit's name, with its notes, resets and windows under it.
    pub fn passage(&self, name: &str) -> Passage {
        let reset = |at: &Time| format!("resets {}", local(*at, &self.reset_zone));
        let window = |window: &WindowWording| {
            Passage::new(&window.summary)
                .with(window.next.iter().map(|next| self.describe(next)))
                .with(window.next.is_empty().then_some("never in force"))
        };
        Passage::new(format!("{name}: {}", self.summary))
            .with(self.notes.clone())
            .with(self.next_resets.iter().map(reset))
            .with(self.windows.iter().map(window))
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

/// `500 tokens`, or `60 requests every minute, up to 10 at once`, in a window or outside any. Its unit has `places`.
fn allowance(limit: &Limit, places: u8, refill: Option<Rate>, window: Option<&Window>) -> String {
    let scale = window.and_then(|window| window.scale);
    let scale = scale.map_or(UNSCALED, |scale| scale.thousandths().into());
    let scaled = |quantity: Quantity, places| quantity.steps(places).unwrap_or(0) * scale;
    let usual = Quantity::of_steps(limit.capacity().into(), limit.places());
    let capacity = window.and_then(|window| window.capacity).unwrap_or(usual);
    let capacity = Quantity::of_steps(scaled(capacity, places) / UNSCALED, places);
    if window.is_some() && capacity.is_zero() {
        return "closed".into();
    }
    let Some(rate) = window.and_then(|window| window.rate).or(refill) else {
        return amount(capacity, &limit.unit());
    };
    let rate_places = rate.amount.places();
    let refilled = Quantity::of_steps(scaled(rate.amount, rate_places), rate_places + 3);
    format!(
        "{} every {}, up to {} at once",
        amount(refilled, &limit.unit()),
        per(rate.period.millis()),
        grouped(capacity)
    )
}

/// `2.5 usd for 1,000,000 input_tokens`.
pub fn price(paid_in: &Name, unit: &Name, price: &Price) -> String {
    format!(
        "{} for {}",
        amount(price.amount, paid_in),
        amount(price.count.into(), unit)
    )
}

fn amount(quantity: Quantity, unit: &Name) -> String {
    if quantity == 1.into() && *unit == Name::requests() {
        return "1 request".into();
    }
    format!("{} {unit}", grouped(quantity))
}

/// A length after "every" or "any": `minute`, `5 minutes`.
fn per(millis: i64) -> String {
    let length = length(millis);
    length.strip_prefix("1 ").unwrap_or(&length).into()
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
