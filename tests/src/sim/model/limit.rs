//! Each kind of limit: how a policy writes it, and the most that it may admit.

use std::ops::Range;

use super::money::written;
use super::threshold::Threshold;

const MINUTE: i64 = 60_000;
const DAY: i64 = 24 * 60 * MINUTE;

/// The first instants of March and April 2027. No run with a monthly quota leaves that month.
const MARCH: Range<i64> = 1_803_859_200_000..1_803_859_200_000 + 31 * DAY;

#[derive(Clone, Copy, Debug)]
pub(in crate::sim) struct Limit {
    pub unit: &'static str,
    pub capacity: u64,
    pub kind: Kind,
    /// In seconds.
    pub lockout: Option<i64>,
    pub standing: Standing,
    pub thresholds: &'static [Threshold],
    /// How many processes may each have a batch of it out.
    pub prefetchers: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::sim) enum Standing {
    Enforced,
    Shadow,
    /// A shadow limit until this time.
    Promoted(i64),
}

#[derive(Clone, Copy, Debug)]
pub(in crate::sim) enum Kind {
    /// In even minutes, a window multiplies the rate and the capacity by `scale`.
    Rate {
        per_minute: u64,
        scale: Option<f64>,
    },
    Quota(Reset),
    Session {
        seconds: i64,
    },
    Rolling {
        seconds: i64,
    },
    Concurrent {
        timeout_s: i64,
    },
    /// A quota that is topped up, so only a `Purse` can say what it has. With no reset, it never does.
    Funded(Option<Reset>),
}

#[derive(Clone, Copy, Debug)]
pub(in crate::sim) enum Reset {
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
    pub fn new(unit: &'static str, capacity: u64, kind: Kind) -> Self {
        Self {
            unit,
            capacity,
            kind,
            lockout: None,
            standing: Standing::Enforced,
            thresholds: &[],
            prefetchers: 0,
        }
    }

    pub fn quota(capacity: u64, reset: Reset) -> Self {
        Self::new("tokens", capacity, Kind::Quota(reset))
    }

    pub fn rate(unit: &'static str, per_minute: u64, capacity: u64) -> Self {
        Self::new(
            unit,
            capacity,
            Kind::Rate {
                per_minute,
                scale: None,
            },
        )
    }

    pub(super) fn yaml(&self) -> String {
        let terms = match self.kind {
            Kind::Rate {
                per_minute,
                scale: None,
            } => format!("rate: {}/min", written(self.unit, per_minute as i64)),
            Kind::Rate {
                per_minute,
                scale: Some(scale),
            } => {
                format!(
                    "rate: {}/min, schedule: [{{ cron: '*/2 * * * *', scale: {scale} }}]",
                    written(self.unit, per_minute as i64)
                )
            }
            Kind::Quota(reset) | Kind::Funded(Some(reset)) => format!("reset: '{}'", reset.cron()),
            Kind::Funded(None) => "reset: never".into(),
            Kind::Session { seconds } => format!("reset_after: {seconds}s"),
            Kind::Rolling { seconds } => format!("rolling: {seconds}s"),
            Kind::Concurrent { timeout_s } => format!("timeout: {timeout_s}s"),
        };
        let size = match self.kind {
            Kind::Concurrent { .. } => "concurrent",
            _ => "capacity",
        };
        let capacity = written(self.unit, self.capacity as i64);
        let mut keys = vec![format!("unit: {}, {size}: {capacity}, {terms}", self.unit)];
        keys.extend(self.lockout.map(|seconds| format!("lockout: {seconds}s")));
        keys.extend((self.standing == Standing::Shadow).then(|| "shadow: true".into()));
        keys.extend(Threshold::keys(self.thresholds));
        format!("{{ {} }}", keys.join(", "))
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
                let in_batches = self.prefetchers as f64 * capacity * scale.max(1.0) / 10.0;
                capacity * burst + in_batches + refilling * per_minute as f64 / MINUTE as f64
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
            Kind::Rolling { seconds } => {
                let charged_early = if self.prefetchers > 0 { 1000 } else { 0 };
                capacity * ((to - from + charged_early) / (seconds * 1000) + 1) as f64
            }
            Kind::Concurrent { .. } | Kind::Funded(_) => f64::INFINITY,
        }
    }
}
