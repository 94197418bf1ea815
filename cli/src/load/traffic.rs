//! Sends requests on a schedule that does not wait for answers, and tallies them.

use std::{pin::pin, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};
use serde::Serialize;
use tokio::signal::ctrl_c;
use tokio::time::{Instant, sleep_until};
use weir_api::{AcquireBody, ApiRequest, Route};

use super::ideal::Arrival;
use crate::client::{Admission, Client, Reply};
use crate::exit::Failure;
use crate::output::progress;

/// A request this overdue is dropped, so that a stalled client does not catch up in a burst.
const OVERDUE: Duration = Duration::from_secs(1);

pub struct Pace {
    pub rate: u32,
    pub planned: u64,
    pub concurrency: usize,
}

#[derive(Default, Serialize)]
pub struct Outcomes {
    pub admitted: u64,
    pub refused: u64,
    pub degraded: u64,
    pub failed: u64,
    pub gateway_throttled: u64,
}

#[derive(Default, Serialize)]
pub struct Tally {
    pub planned: u64,
    pub sent: u64,
    /// Due, but not sent because the client could not keep up.
    pub skipped: u64,
    pub interrupted: bool,
    pub seconds: f64,
    pub outcomes: Outcomes,
    /// The admitted requests that a shadow limit would have refused.
    pub shadowed: u64,
    pub first_failure: Option<String>,
    #[serde(skip)]
    pub latencies: Vec<Duration>,
    /// The requests that the limits decided.
    #[serde(skip)]
    pub arrivals: Vec<Arrival>,
}

/// `bodies` has the request of each key.
pub async fn send(client: &Client, bodies: &[AcquireBody], pace: Pace) -> Tally {
    let mut tally = Tally {
        planned: pace.planned,
        ..Tally::default()
    };
    let mut in_flight = FuturesUnordered::new();
    let mut interrupt = pin!(ctrl_c());
    let progress = progress::requests(pace.planned);
    let began = Instant::now();
    loop {
        progress.set_position(tally.sent);
        progress.set_message(tally.outcomes.summary());
        let next = tally.sent + tally.skipped;
        let sending = next < pace.planned && !tally.interrupted;
        let due = began + Duration::from_secs(next) / pace.rate;
        if !sending && in_flight.is_empty() {
            break;
        }
        tokio::select! {
            biased;
            signal = &mut interrupt => {
                let stop_waiting = tally.interrupted || signal.is_err();
                tally.interrupted = true;
                if stop_waiting {
                    break;
                }
                interrupt.set(ctrl_c());
            }
            Some((key, latency, reply)) = in_flight.next() => tally.count(key, latency, reply),
            () = sleep_until(due), if sending => {
                if in_flight.len() >= pace.concurrency || due.elapsed() > OVERDUE {
                    tally.skipped += 1;
                    continue;
                }
                let key = tally.sent as usize % bodies.len();
                tally.sent += 1;
                in_flight.push(async move {
                    let reply = acquire(client, &bodies[key]).await;
                    (key, due.elapsed(), reply)
                });
            }
        }
    }
    for _ in 0..in_flight.len() {
        tally.fail("stopped before the answer came".into());
    }
    tally.seconds = began.elapsed().as_millis() as f64 / 1000.0;
    tally
}

async fn acquire(client: &Client, body: &AcquireBody) -> Result<Reply, Failure> {
    client
        .send(ApiRequest::new(Route::Acquire).json(body)?)
        .await
}

impl Tally {
    fn count(&mut self, key: usize, latency: Duration, reply: Result<Reply, Failure>) {
        if let Ok(reply) = &reply
            && reply.status == 429
            && reply.problem().is_none()
        {
            self.outcomes.gateway_throttled += 1;
            return;
        }
        match reply.and_then(|reply| reply.admission()) {
            Err(failure) => self.fail(failure),
            Ok(Admission::Decided(decision)) if decision.degraded => self.outcomes.degraded += 1,
            Ok(admission) => {
                if admission.is_allowed() {
                    self.outcomes.admitted += 1;
                } else {
                    self.outcomes.refused += 1;
                }
                self.latencies.push(latency);
                if let Some(decision) = admission.decision() {
                    let is_shadowed = decision
                        .limits
                        .iter()
                        .any(|limit| limit.shadow && limit.exceeded);
                    self.shadowed += u64::from(decision.allowed && is_shadowed);
                    self.arrivals.push(Arrival {
                        at: decision.checked_at,
                        key,
                    });
                }
            }
        }
    }

    fn fail(&mut self, failure: Failure) {
        self.outcomes.failed += 1;
        self.first_failure
            .get_or_insert_with(|| failure.to_string());
    }
}

impl Outcomes {
    fn summary(&self) -> String {
        let other = self.degraded + self.failed + self.gateway_throttled;
        format!(
            "{} admitted, {} refused, {other} other",
            self.admitted, self.refused
        )
    }
}
