//! Random limits, with crons simple enough to match by arithmetic.

use fastrand::Rng;
use serde_json::{Value, json};

pub const MINUTE: i64 = 60_000;
/// Every cron here repeats after this long, and no session is longer.
pub const CYCLE: i64 = 120 * MINUTE;
/// Balances count in this fraction of a token, which every period, decimal and scale below divides.
pub const PARTS: i128 = 420 * 1_000_000_000;
pub const UNITS: [&str; 2] = ["requests", "tokens"];

#[derive(Clone, Copy, Debug)]
pub enum Cron {
    Every(i64),
    Minutes(i64, i64),
    EvenHours,
}

impl Cron {
    fn window(rng: &mut Rng) -> Self {
        let first = rng.i64(0..50);
        let minutes = Self::Minutes(first, rng.i64(first..60));
        [
            Self::Every(rng.i64(2..30)),
            minutes,
            minutes,
            minutes,
            Self::EvenHours,
        ][rng.usize(..5)]
    }

    fn reset(rng: &mut Rng) -> Self {
        let minute = rng.i64(0..60);
        [Self::Every(rng.i64(1..20)), Self::Minutes(minute, minute)][rng.usize(..2)]
    }

    fn text(&self) -> String {
        match self {
            Self::Every(step) => format!("*/{step} * * * *"),
            Self::Minutes(first, last) => format!("{first}-{last} * * * *"),
            Self::EvenHours => "* */2 * * *".into(),
        }
    }

    pub fn matches(&self, at: i64) -> bool {
        let minute = at / MINUTE % 60;
        match *self {
            Self::Every(step) => minute % step == 0,
            Self::Minutes(first, last) => (first..=last).contains(&minute),
            Self::EvenHours => at / MINUTE / 60 % 2 == 0,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Rate {
    thousandths: i128,
    seconds: i128,
}

impl Rate {
    fn random(rng: &mut Rng) -> Self {
        let thousandths = [rng.i128(1..20) * 1000, rng.i128(50..5000)][rng.usize(..2)];
        Self {
            thousandths,
            seconds: [1, 7, 30, 60, 420][rng.usize(..5)],
        }
    }

    fn text(&self) -> String {
        format!(
            "{}.{:03}/{}s",
            self.thousandths / 1000,
            self.thousandths % 1000,
            self.seconds
        )
    }
}

#[derive(Clone, Debug)]
pub enum Kind {
    Rate(Rate),
    Reset(Vec<Cron>),
    /// Its length in milliseconds.
    Session(i64),
}

impl Kind {
    pub fn random(which: usize, rng: &mut Rng) -> Self {
        match which {
            0 => Self::Reset((0..rng.usize(1..=2)).map(|_| Cron::reset(rng)).collect()),
            1 => Self::Session(rng.i64(5..900) * 1000),
            _ => Self::Rate(Rate::random(rng)),
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Window {
    /// In thousandths.
    Scale(i128),
    Outright(Option<Rate>, Option<i128>),
}

/// The terms of one minute, in `PARTS`.
#[derive(Clone, Copy)]
pub struct MinuteTerms {
    pub capacity: i128,
    pub per_ms: i128,
}

#[derive(Clone, Debug)]
pub struct ModelLimit {
    /// A position in `UNITS`.
    pub unit: usize,
    pub kind: Kind,
    pub soft: bool,
    capacity: i128,
    windows: Vec<(Cron, Window)>,
}

impl ModelLimit {
    pub fn random(unit: usize, kind: Kind, rng: &mut Rng) -> Self {
        let window = |rng: &mut Rng| {
            let rate = matches!(kind, Kind::Rate(_)).then(|| Rate::random(rng));
            let capacity = Some(rng.i128(1..30));
            match rng.u8(..6) {
                0 => Window::Scale(0),
                1 | 2 => Window::Scale([250, 500, 2000, rng.i128(1..3000)][rng.usize(..4)]),
                3 if rate.is_some() => Window::Outright(rate, None),
                4 => Window::Outright(None, capacity),
                _ => Window::Outright(rate, capacity),
            }
        };
        let windows = (0..rng.usize(..5).saturating_sub(1))
            .map(|_| (Cron::window(rng), window(rng)))
            .collect();
        Self {
            unit,
            kind,
            soft: rng.u8(..6) == 0,
            capacity: rng.i128(6..25),
            windows,
        }
    }

    pub fn json(&self) -> Value {
        let mut limit =
            json!({"unit": UNITS[self.unit], "capacity": self.capacity, "soft": self.soft});
        match &self.kind {
            Kind::Rate(rate) => limit["rate"] = rate.text().into(),
            Kind::Reset(crons) => limit["reset"] = crons.iter().map(Cron::text).collect(),
            Kind::Session(millis) => limit["reset_after"] = format!("{}s", millis / 1000).into(),
        }
        let window = |(cron, window): &(Cron, Window)| {
            let mut window = match window {
                Window::Scale(scale) => json!({"scale": *scale as f64 / 1000.0}),
                Window::Outright(rate, capacity) => {
                    json!({"rate": rate.map(|rate| rate.text()), "capacity": capacity})
                }
            };
            window["cron"] = cron.text().into();
            window
                .as_object_mut()
                .unwrap()
                .retain(|_, value| !value.is_null());
            window
        };
        if !self.windows.is_empty() {
            limit["schedule"] = self.windows.iter().map(window).collect();
        }
        limit
    }

    fn level(&self, window: Window) -> MinuteTerms {
        let base = if let Kind::Rate(rate) = self.kind {
            Some(rate)
        } else {
            None
        };
        let (rate, capacity, scale) = match window {
            Window::Scale(scale) => (base, self.capacity, scale),
            Window::Outright(rate, capacity) => {
                (rate.or(base), capacity.unwrap_or(self.capacity), 1000)
            }
        };
        let per_ms = rate.map_or(0, |rate| {
            rate.thousandths * scale * PARTS / (rate.seconds * 1_000_000_000)
        });
        MinuteTerms {
            capacity: capacity * scale / 1000 * PARTS,
            per_ms,
        }
    }

    pub fn level_at(&self, at: i64) -> MinuteTerms {
        let window = self.windows.iter().find(|(cron, _)| cron.matches(at));
        self.level(window.map_or(Window::Scale(1000), |(_, window)| *window))
    }

    /// The largest step that divides a token and every millisecond's refill.
    pub fn grain(&self) -> i128 {
        fn gcd(a: i128, b: i128) -> i128 {
            if b == 0 { a } else { gcd(b, a % b) }
        }
        let windows = self
            .windows
            .iter()
            .map(|(_, window)| *window)
            .chain([Window::Scale(1000)]);
        windows
            .map(|window| self.level(window).per_ms)
            .fold(PARTS, gcd)
    }
}

pub fn next_minute(at: i64) -> i64 {
    (at / MINUTE + 1) * MINUTE
}

/// The first instant after `at` that one of the crons names.
pub fn next_reset(crons: &[Cron], at: i64) -> i64 {
    (0..)
        .map(|n| next_minute(at) + n * MINUTE)
        .find(|at| crons.iter().any(|cron| cron.matches(*at)))
        .unwrap()
}
