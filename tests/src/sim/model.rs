//! Limits as the manual describes them. Nothing here uses Weir's own arithmetic.

const MINUTE: i64 = 60_000;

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
    /// Resets every so many minutes, which divide an hour.
    Quota {
        minutes: i64,
    },
    Session {
        seconds: i64,
    },
}

impl Limit {
    pub fn rate(unit: &'static str, per_minute: u64, capacity: u64) -> Self {
        Self { unit, capacity, kind: Kind::Rate { per_minute, scale: None } }
    }

    fn yaml(&self) -> String {
        let terms = match self.kind {
            Kind::Rate { per_minute, scale: None } => format!("rate: {per_minute}/min"),
            Kind::Rate { per_minute, scale: Some(scale) } => {
                format!("rate: {per_minute}/min, schedule: [{{ cron: '*/2 * * * *', scale: {scale} }}]")
            }
            Kind::Quota { minutes } => format!("reset: '*/{minutes} * * * *'"),
            Kind::Session { seconds } => format!("reset_after: {seconds}s"),
        };
        format!("{{ unit: {}, capacity: {}, {terms} }}", self.unit, self.capacity)
    }

    /// The most that can be admitted from `from` to `to`, on a bucket that nobody asked before `first`.
    pub fn allowance(&self, first: i64, from: i64, to: i64) -> f64 {
        let capacity = self.capacity as f64;
        match self.kind {
            Kind::Rate { per_minute, scale } => {
                let scale = scale.unwrap_or(1.0);
                let in_window = |at: i64| at / (2 * MINUTE) * MINUTE + (at % (2 * MINUTE)).min(MINUTE);
                let (length, scaled) = (to - from, in_window(to) - in_window(from));
                let burst = match scaled {
                    0 => 1.0,
                    _ if scaled == length => scale,
                    _ => scale.max(1.0),
                };
                let refilling = (length - scaled) as f64 + scaled as f64 * scale;
                capacity * burst + refilling * per_minute as f64 / MINUTE as f64
            }
            Kind::Quota { minutes } => capacity * (to / (minutes * MINUTE) - from / (minutes * MINUTE) + 1) as f64,
            Kind::Session { seconds } => {
                capacity * ((to - from) / (seconds * 1000) + 2).min((to - first) / (seconds * 1000) + 1) as f64
            }
        }
    }
}

/// A policy that gives every entity these limits, on at least so many shards.
pub(super) fn policy(limits: &[Limit], shards: u8, entities: &str) -> String {
    let limits: Vec<_> = limits.iter().enumerate().map(|(n, limit)| format!("l{n}: {}", limit.yaml())).collect();
    format!("{{ units: [tokens], shards: {shards}, limits: {{ {} }}, entities: {{ {entities} }} }}", limits.join(", "))
}
