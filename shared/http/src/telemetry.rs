//! What the acquire function tells CloudWatch, counted in memory so that a flood cannot flood the log.
//!
//! An environment freezes once it has answered, so no timer can print: a request does. What arrives just after
//! a report waits for a later request, and is lost if the environment ends first.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use weir_limiter::{Error, Ranking};
use weir_logging::Metrics;
use weir_rules::{BucketId, Decision, LimitStatus, Time};

use crate::failed_request::FailedRequest;

/// The least time between two reports.
const INTERVAL_MS: i64 = 5000;

/// How many refused buckets a report names, and how many shadowed ones.
const NAMED: usize = 10;

/// The most failures whose cause a report gives.
const CAUSES: usize = 5;

/// Embedded Metric Format takes at most 100 values for a metric.
const SAMPLES: usize = 100;

/// How an acquire was decided.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decided {
    Admitted,
    /// Admitted, though a shadow limit would have refused it.
    Shadowed,
    /// Admitted without the table.
    Degraded,
    Refused,
}

impl Decided {
    pub const ALL: [Self; 4] = [
        Self::Admitted,
        Self::Shadowed,
        Self::Degraded,
        Self::Refused,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Admitted => "admitted",
            Self::Shadowed => "shadowed",
            Self::Degraded => "degraded",
            Self::Refused => "refused",
        }
    }

    /// `None` for a failure.
    fn of(outcome: &Result<Decision, Error>) -> Option<Self> {
        match outcome {
            Ok(Decision { degraded: true, .. }) => Some(Self::Degraded),
            Ok(decision) if decision.allowed => {
                let shadowed =
                    !decision.replayed && decision.limits.iter().any(LimitStatus::would_refuse);
                Some(if shadowed {
                    Self::Shadowed
                } else {
                    Self::Admitted
                })
            }
            Ok(_) | Err(Error::Disabled(_) | Error::ExceedsCapacity(_) | Error::UsedUp(..)) => {
                Some(Self::Refused)
            }
            Err(_) => None,
        }
    }
}

/// One instance's counts. Its reports are `tracing` events.
pub struct Telemetry {
    stack: String,
    state: Mutex<State>,
    observer: Box<dyn Fn(Decided) + Send + Sync>,
}

#[derive(Default)]
struct State {
    reported_at: Option<Time>,
    tally: Tally,
}

/// Everything since the last report.
#[derive(Default)]
struct Tally {
    admitted: u64,
    refused: u64,
    shadowed: u64,
    degraded: u64,
    errors: u64,
    unavailable: u64,
    latencies: Latencies,
    most_refused: Ranking,
    most_shadowed: Ranking,
    /// The first failure of each route and status.
    causes: BTreeMap<(String, u16), FailedRequest>,
}

impl Telemetry {
    /// `stack` is the metrics' `Stack` dimension; if it is empty, they have none.
    pub fn new(stack: String) -> Self {
        Self {
            stack,
            state: Mutex::default(),
            observer: Box::new(drop),
        }
    }

    /// Also tells `observer` of each decision, as it is made.
    pub fn observed_by(self, observer: impl Fn(Decided) + Send + Sync + 'static) -> Self {
        Self {
            observer: Box::new(observer),
            ..self
        }
    }

    /// Counts the outcome of an acquire whose outer request was for `bucket`.
    pub(crate) fn decided(&self, bucket: BucketId, outcome: &Result<Decision, Error>) {
        let Some(decided) = Decided::of(outcome) else {
            return;
        };
        (self.observer)(decided);
        let tally = &mut self
            .state
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .tally;
        match decided {
            Decided::Admitted => tally.admitted += 1,
            Decided::Shadowed => {
                tally.admitted += 1;
                tally.shadowed += 1;
                tally.most_shadowed.count(bucket);
            }
            Decided::Degraded => tally.degraded += 1,
            Decided::Refused => {
                tally.refused += 1;
                tally.most_refused.count(bucket);
            }
        }
    }

    /// Counts a request to any deciding route or the gate, and reports if that is due.
    pub(crate) fn answered(&self, failed: Option<FailedRequest>, took: Duration, now: Time) {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.tally.latencies.add(took);
        if let Some(failed) = failed.filter(|failed| failed.status >= 500) {
            state.tally.fail(failed);
        }
        // A clock that steps back must not silence the instance.
        if state
            .reported_at
            .is_some_and(|then| (now - then).abs() < INTERVAL_MS)
        {
            return;
        }
        state.reported_at = Some(now);
        let tally = std::mem::take(&mut state.tally);
        drop(state);
        tally.report(&self.stack, now);
    }
}

impl Tally {
    fn fail(&mut self, failed: FailedRequest) {
        if failed.status == 503 {
            self.unavailable += 1;
        } else {
            self.errors += 1;
        }
        if self.causes.len() < CAUSES {
            self.causes
                .entry((failed.route.clone(), failed.status))
                .or_insert(failed);
        }
    }

    fn report(self, stack: &str, now: Time) {
        Metrics::new(stack, now.millis())
            .count("Admitted", self.admitted)
            .count("Refused", self.refused)
            .count("Shadowed", self.shadowed)
            .count("Degraded", self.degraded)
            .count("Errors", self.errors)
            .count("Unavailable", self.unavailable)
            .milliseconds("Latency", self.latencies.millis)
            .emit();
        log_most("refused", self.most_refused);
        log_most("shadowed", self.most_shadowed);
        for failure in self.causes.values() {
            failure.log();
        }
    }
}

/// An evenly spaced sample: each time it fills, every other value goes and the spacing doubles.
#[derive(Default)]
struct Latencies {
    seen: u64,
    halvings: u32,
    millis: Vec<f64>,
}

impl Latencies {
    fn add(&mut self, took: Duration) {
        if self.seen.is_multiple_of(1 << self.halvings) {
            if self.millis.len() == SAMPLES {
                self.millis = self.millis.iter().copied().step_by(2).collect();
                self.halvings += 1;
            }
            self.millis.push(took.as_micros() as f64 / 1000.0);
        }
        self.seen += 1;
    }
}

fn log_most(event: &str, ranking: Ranking) {
    for (bucket, refusals, ()) in ranking.top(NAMED) {
        tracing::info!(
            event,
            namespace = &*bucket.namespace,
            entity = &*bucket.entity,
            resource = &*bucket.resource,
            refusals,
        );
    }
}
