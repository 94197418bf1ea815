//! What a run came to, as text or JSON.

use std::{mem::take, time::Duration};

use serde::Serialize;

use super::ideal::{self, Start};
use super::traffic::{Outcomes, Run};
use crate::wording::{counted, grouped};

#[derive(Serialize)]
pub struct Report {
    #[serde(flatten)]
    run: Run,
    latency_ms: Option<Latency>,
    ideal: Option<u64>,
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

impl Report {
    pub fn new(mut run: Run, start: Result<Start, String>) -> Self {
        let ideal = match run.outcomes.admitted + run.outcomes.refused {
            0 => Err("Weir decided no request".into()),
            decided if decided != run.arrivals.len() as u64 => {
                Err("a block or the rules changed in the run".into())
            }
            _ => start.and_then(|start| ideal::admitted(start, take(&mut run.arrivals))),
        };
        let latency_ms = Latency::new(take(&mut run.latencies));
        Self {
            run,
            latency_ms,
            ideal: ideal.clone().ok(),
            ideal_unknown: ideal.err(),
        }
    }

    pub fn has_failures(&self) -> bool {
        self.run.outcomes.failed + self.run.outcomes.gateway_throttled > 0
    }

    pub fn lines(&self) -> Vec<String> {
        let Run {
            sent,
            planned,
            skipped,
            seconds,
            interrupted,
            ..
        } = self.run;
        let Outcomes {
            admitted,
            refused,
            degraded,
            failed,
            gateway_throttled,
        } = self.run.outcomes;
        let (planned, stopped) = (
            counted(planned as usize, "request"),
            if interrupted { ", then stopped" } else { "" },
        );
        let mut lines = vec![format!(
            "Sent {} of {planned} in {seconds:.1} s{stopped}",
            grouped(sent.into())
        )];
        let counts = [
            ("admitted", admitted),
            ("refused", refused),
            ("degraded", degraded),
            ("failed", failed),
            ("gateway 429", gateway_throttled),
        ];
        lines.extend(
            counts.map(|(name, count)| format!("  {name:<12}{:>8}", grouped(count.into()))),
        );
        if let Some(Latency { p50, p90, p99, max }) = self.latency_ms {
            lines.push(format!(
                "Latency in ms: p50 {p50:.1}, p90 {p90:.1}, p99 {p99:.1}, max {max:.1}"
            ));
        }
        if let Some(ideal) = self.ideal {
            lines.push(format!(
                "Admitted {} against an ideal of {}",
                grouped(admitted.into()),
                grouped(ideal.into())
            ));
        }
        lines.extend(
            self.ideal_unknown
                .iter()
                .map(|why| format!("The ideal is unknown: {why}")),
        );
        lines.extend(
            self.run
                .first_failure
                .iter()
                .map(|failure| format!("First failure: {failure}")),
        );
        if skipped > 0 {
            let skipped = counted(skipped as usize, "request");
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
