//! Sends requests on a schedule that does not wait for answers, and tallies them.

use std::io::{IsTerminal, stderr};
use std::{pin::pin, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};
use http::Method;
use serde::Serialize;
use serde_json::Value;
use tokio::signal::ctrl_c;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until};
use weir_rules::Time;

use crate::client::{Client, Reply};
use crate::{Failure, terminal};

/// A request this overdue is dropped, so that a stalled client does not catch up in a burst.
const OVERDUE: Duration = Duration::from_secs(1);
const CLEAR_LINE: &str = "\r\x1b[K";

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
pub struct Run {
    pub planned: u64,
    pub sent: u64,
    /// Due, but not sent because the client could not keep up.
    pub skipped: u64,
    pub interrupted: bool,
    pub seconds: f64,
    pub outcomes: Outcomes,
    pub first_failure: Option<String>,
    #[serde(skip)]
    pub latencies: Vec<Duration>,
    /// The server's time and the key of each request that the limits decided.
    #[serde(skip)]
    pub arrivals: Vec<(Time, usize)>,
}

pub async fn send(
    client: &Client,
    bodies: &[Value],
    Pace {
        rate,
        planned,
        concurrency,
    }: Pace,
) -> Run {
    let mut run = Run {
        planned,
        ..Run::default()
    };
    let mut flying = FuturesUnordered::new();
    let mut interrupt = pin!(ctrl_c());
    let (live, mut redraw) = (stderr().is_terminal(), interval(Duration::from_millis(200)));
    redraw.set_missed_tick_behavior(MissedTickBehavior::Skip);
    let began = Instant::now();
    loop {
        let next = run.sent + run.skipped;
        let (sending, due) = (
            next < planned && !run.interrupted,
            began + Duration::from_secs(next) / rate,
        );
        if !sending && flying.is_empty() {
            break;
        }
        tokio::select! {
            biased;
            signal = &mut interrupt => {
                if run.interrupted || signal.is_err() {
                    (0..flying.len()).for_each(|_| run.fail("stopped before the answer came".into()));
                    run.interrupted = true;
                    break;
                }
                run.interrupted = true;
                interrupt.set(ctrl_c());
            }
            _ = redraw.tick(), if live => {
                let _ = terminal::write(stderr(), &format!("{CLEAR_LINE}{}", run.progress()));
            }
            Some((key, latency, reply)) = flying.next() => run.count(key, latency, reply),
            () = sleep_until(due), if sending => {
                if flying.len() >= concurrency || due.elapsed() > OVERDUE {
                    run.skipped += 1;
                    continue;
                }
                let key = run.sent as usize % bodies.len();
                run.sent += 1;
                flying.push(async move {
                    let reply = client.send(Method::POST, "acquire", &[], &[], bodies[key].to_string().into()).await;
                    (key, due.elapsed(), reply)
                });
            }
        }
    }
    if live {
        let _ = terminal::write(stderr(), CLEAR_LINE);
    }
    run.seconds = began.elapsed().as_millis() as f64 / 1000.0;
    run
}

impl Run {
    fn count(&mut self, key: usize, latency: Duration, reply: Result<Reply, Failure>) {
        let reply = match reply {
            Ok(reply) => reply,
            Err(failure) => return self.fail(failure),
        };
        match reply.status {
            201 if reply.body["degraded"] == true => {
                self.outcomes.degraded += 1;
                return;
            }
            201 if reply.body["allowed"] == true => self.outcomes.admitted += 1,
            _ if reply.is_refusal() => self.outcomes.refused += 1,
            429 => {
                self.outcomes.gateway_throttled += 1;
                return;
            }
            _ => return self.fail(reply.failure()),
        }
        self.latencies.push(latency);
        let at = reply.body["checked_at"]
            .as_str()
            .and_then(|at| at.parse::<Time>().ok());
        self.arrivals.extend(at.map(|at| (at, key)));
    }

    fn fail(&mut self, failure: Failure) {
        self.outcomes.failed += 1;
        self.first_failure
            .get_or_insert_with(|| failure.to_string());
    }

    fn progress(&self) -> String {
        let Outcomes {
            admitted,
            refused,
            degraded,
            failed,
            gateway_throttled,
        } = self.outcomes;
        let (sent, planned, other) = (
            self.sent,
            self.planned,
            degraded + failed + gateway_throttled,
        );
        format!("{sent}/{planned} sent: {admitted} admitted, {refused} refused, {other} other")
    }
}
