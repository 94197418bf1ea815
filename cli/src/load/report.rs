//! What a run came to, as text or JSON.

use std::{mem::take, time::Duration};

use serde::Serialize;

use super::ideal::IdealLimiter;
use super::traffic::{Outcomes, Tally};
use crate::output::{counted, grouped};

#[derive(Serialize)]
pub struct LoadReport {
    #[serde(flatten)]
    tally: Tally,
    latency_ms: Option<Latency>,
    ideal: Option<u64>,
    ideal_shadowed: Option<u64>,
    ideal_unknown: Option<String>,
}

#[derive(Debug, PartialEq, Serialize)]
struct Latency {
    p50: f64,
    p90: f64,
    p99: f64,
    max: f64,
}

impl Latency {
    /// By nearest rank.
    fn new(mut all: Vec<Duration>) -> Option<Self> {
        all.sort_unstable();
        let at = |percent: usize| {
            let rank = (all.len() * percent).div_ceil(100);
            Some(all[rank.checked_sub(1)?].as_micros() as f64 / 1000.0)
        };
        Some(Self {
            p50: at(50)?,
            p90: at(90)?,
            p99: at(99)?,
            max: at(100)?,
        })
    }
}

impl LoadReport {
    pub fn new(mut tally: Tally, ideal: Result<IdealLimiter, String>) -> Self {
        let ideal = match tally.outcomes.admitted + tally.outcomes.refused {
            0 => Err("Weir decided no request".into()),
            decided if decided != tally.arrivals.len() as u64 => {
                Err("a block or the rules changed in the run".into())
            }
            _ => ideal.and_then(|ideal| ideal.replay(take(&mut tally.arrivals))),
        };
        let latency_ms = Latency::new(take(&mut tally.latencies));
        Self {
            tally,
            latency_ms,
            ideal: ideal.as_ref().ok().map(|ideal| ideal.admitted),
            ideal_shadowed: ideal.as_ref().ok().map(|ideal| ideal.shadowed),
            ideal_unknown: ideal.err(),
        }
    }

    pub fn has_failures(&self) -> bool {
        self.tally.outcomes.failed + self.tally.outcomes.gateway_throttled > 0
    }

    pub fn lines(&self) -> Vec<String> {
        let Tally {
            sent,
            planned,
            skipped,
            seconds,
            interrupted,
            shadowed,
            ..
        } = self.tally;
        let Outcomes {
            admitted,
            refused,
            degraded,
            failed,
            gateway_throttled,
        } = self.tally.outcomes;
        let planned = counted(planned, "request");
        let stopped = if interrupted { ", then stopped" } else { "" };
        let mut lines = vec![format!(
            "Sent {} of {planned} in {seconds:.1} s{stopped}",
            grouped(sent)
        )];
        let counts = [
            ("admitted", admitted),
            ("refused", refused),
            ("degraded", degraded),
            ("failed", failed),
            ("gateway 429", gateway_throttled),
        ];
        lines.extend(counts.map(|(name, count)| format!("  {name:<12}{:>8}", grouped(count))));
        if let Some(Latency { p50, p90, p99, max }) = self.latency_ms {
            lines.push(format!(
                "Latency in ms: p50 {p50:.1}, p90 {p90:.1}, p99 {p99:.1}, max {max:.1}"
            ));
        }
        if let Some(ideal) = self.ideal {
            lines.push(format!(
                "Admitted {} against an ideal of {}",
                grouped(admitted),
                grouped(ideal)
            ));
        }
        if shadowed > 0 || self.ideal_shadowed.is_some_and(|ideal| ideal > 0) {
            let against = self.ideal_shadowed.map_or(String::new(), |ideal| {
                format!(", against an ideal of {}", grouped(ideal))
            });
            lines.push(format!(
                "Shadow limits would have refused {} of those admitted{against}",
                grouped(shadowed)
            ));
        }
        lines.extend(
            self.ideal_unknown
                .iter()
                .map(|why| format!("The ideal is unknown: {why}")),
        );
        lines.extend(
            self.tally
                .first_failure
                .iter()
                .map(|failure| format!("First failure: {failure}")),
        );
        if skipped > 0 {
            let skipped = counted(skipped, "request");
            lines.push(format!(
                "The client could not keep up, and skipped {skipped}: raise --concurrency or lower --rate"
            ));
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_go_by_nearest_rank() {
        let latency = Latency::new((1..=10).rev().map(Duration::from_millis).collect());
        assert_eq!(
            latency,
            Some(Latency {
                p50: 5.0,
                p90: 9.0,
                p99: 10.0,
                max: 10.0
            })
        );
        assert_eq!(Latency::new(vec![]), None);
    }
}
