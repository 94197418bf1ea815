//! Limits as the manual describes them. Nothing here uses Weir's own arithmetic.

use std::ops::Range;

const MINUTE: i64 = 60_000;
const DAY: i64 = 24 * 60 * MINUTE;

/// The first instants of March and April 2027. No run with a monthly quota leaves that month.
const MARCH: Range<i64> = 1_803_859_200_000..1_803_859_200_000 + 31 * DAY;

#[derive(Clone, Copy, Debug)]
pub(super) struct Limit {
    pub unit: &'static str,
    pub capacity: u64,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    /// In even minutes, a window multiplies the rate and the capacity by `scale`.
    Rate {
        per_minute: u64,
        scale: Option<f64>,
    },
    Quota(Reset),
    Session {
        seconds: i64,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Reset {
    /// So many, which divide an hour.
    Minutes(i64),
    Daily,
    Monthly,
}

impl Reset {
    pub fn period_at(self, time: i64) -> Range<i64> {
        let length = match self {
            Self::Minutes(minutes) => minutes * MINUTE,
            Self::Daily => DAY,
            Self::Monthly => {
                assert!(MARCH.contains(&time));
                return MARCH;
            }
        };
        let start = time - time % length;
        start..start + length
    }

    fn cron(self) -> String {
        match self {
            Self::Minutes(minutes) => format!("*/{minutes} * * * *"),
            Self::Daily => "0 0 * * *".into(),
            Self::Monthly => "0 0 1 * *".into(),
        }
    }
}

impl Limit {
    pub fn quota(capacity: u64, reset: Reset) -> Self {
        Self {
            unit: "tokens",
            capacity,
            kind: Kind::Quota(reset),
        }
    }

    pub fn rate(unit: &'static str, per_minute: u64, capacity: u64) -> Self {
        Self {
            unit,
            capacity,
            kind: Kind::Rate {
                per_minute,
                scale: None,
            },
        }
    }

    fn yaml(&self) -> String {
        let terms = match self.kind {
            Kind::Rate {
                per_minute,
                scale: None,
            } => format!("rate: {per_minute}/min"),
            Kind::Rate {
                per_minute,
                scale: Some(scale),
            } => {
                format!(
                    "rate: {per_minute}/min, schedule: [{{ cron: '*/2 * * * *', scale: {scale} }}]"
                )
            }
            Kind::Quota(reset) => format!("reset: '{}'", reset.cron()),
            Kind::Session { seconds } => format!("reset_after: {seconds}s"),
        };
        format!(
            "{{ unit: {}, capacity: {}, {terms} }}",
            self.unit, self.capacity
        )
    }

    /// The most that can be admitted from `from` to `to`, on a bucket that nobody asked before `first`.
    pub fn allowance(&self, first: i64, from: i64, to: i64) -> f64 {
        let capacity = self.capacity as f64;
        match self.kind {
            Kind::Rate { per_minute, scale } => {
                let scale = scale.unwrap_or(1.0);
                let in_window =
                    |at: i64| at / (2 * MINUTE) * MINUTE + (at % (2 * MINUTE)).min(MINUTE);
                let length = to - from;
                let scaled = in_window(to) - in_window(from);
                let burst = match scaled {
                    0 => 1.0,
                    _ if scaled == length => scale,
                    _ => scale.max(1.0),
                };
                let refilling = (length - scaled) as f64 + scaled as f64 * scale;
                capacity * burst + refilling * per_minute as f64 / MINUTE as f64
            }
            Kind::Quota(reset) => {
                let Range { start, end } = reset.period_at(from);
                capacity * ((to - start) / (end - start) + 1) as f64
            }
            Kind::Session { seconds } => {
                capacity
                    * ((to - from) / (seconds * 1000) + 2).min((to - first) / (seconds * 1000) + 1)
                        as f64
            }
        }
    }
}

/// The keys of a policy or a plan that give these limits, named `l0` and so on, on at least so many shards.
pub(super) fn rules(limits: &[Limit], shards: u8) -> String {
    let limits: Vec<_> = limits
        .iter()
        .enumerate()
        .map(|(n, limit)| format!("l{n}: {}", limit.yaml()))
        .collect();
    format!("shards: {shards}, limits: {{ {} }}", limits.join(", "))
}

/// A policy with these keys at its top.
pub(super) fn policy(top: &str, entities: &str) -> String {
    format!("{{ units: [tokens], {top}, entities: {{ {entities} }} }}")
}
