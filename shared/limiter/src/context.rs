//! One call's time: the instant that it is judged at, and the deadline that it must answer by.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};
use weir_rules::Time;
use weir_store::StoreError;

use crate::contention::Contention;
use crate::error::Error;
use crate::instance::Instance;

/// How long past the deadline a call may go on returning what it took. With the longest `DeadlineMs`, that is still
/// within the function's timeout.
const RETURN_TIME: Duration = Duration::from_millis(900);

/// Failures in a row after which a read is given up, so that a table which is plainly down is not waited for.
const READ_TRIES: u32 = 5;

pub(crate) struct Context {
    pub instance: Arc<Instance>,
    /// Fixed while retrying, so that a limit's case can only move from "full" to "not full".
    pub now: Time,
    /// Orders the instance's calls, even while the clock stands still.
    pub number: u64,
    pub contention: Contention,
    pub began: Instant,
    /// How long after `began` it may wait for anything.
    time: Duration,
    /// Whether it gives up early because of an outage, once that has been asked.
    gives_up: OnceLock<bool>,
    /// Whether it has counted towards an outage.
    timed_out: AtomicBool,
    /// A charge of this call has failed, and may have applied all the same.
    pub may_have_charged: AtomicBool,
    pauses: AtomicU32,
}

impl Context {
    pub fn new(instance: Arc<Instance>) -> Self {
        Self {
            now: instance.now(),
            number: instance.next_number(),
            contention: Contention::default(),
            began: Instant::now(),
            time: instance.settings.deadline,
            gives_up: OnceLock::new(),
            timed_out: AtomicBool::new(false),
            may_have_charged: AtomicBool::new(false),
            pauses: AtomicU32::new(0),
            instance,
        }
    }

    /// A call that returns what this one took. It has time of its own, since the charge may have used up this one's.
    pub fn for_returning(&self) -> Self {
        let end = self.began + self.time + RETURN_TIME;
        Self {
            time: end.saturating_duration_since(Instant::now()),
            ..Self::new(self.instance.clone())
        }
    }

    /// Waits for something, up to the deadline. A call is never dropped halfway: each of its waits ends with an error
    /// instead, so that it can still return what it took.
    pub async fn in_time<T>(&self, wait: impl Future<Output = T>) -> Result<T, Error> {
        self.until(self.began + self.time, wait).await
    }

    /// Fails once the deadline has passed.
    pub fn require_time(&self) -> Result<(), Error> {
        if self.began.elapsed() >= self.time {
            return Err(self.out_of_time());
        }
        Ok(())
    }

    /// Waits for as long as a write could still be begun afterwards.
    pub async fn in_time_to_write<T>(&self, wait: impl Future<Output = T>) -> Result<T, Error> {
        self.until(self.last_try(), wait).await
    }

    /// A write that is begun later than this might apply with nobody left to hear of it.
    fn last_try(&self) -> Instant {
        self.began + self.time * 4 / 5
    }

    async fn until<T>(&self, end: Instant, wait: impl Future<Output = T>) -> Result<T, Error> {
        if Instant::now() >= end {
            return Err(self.out_of_time());
        }
        let deadline = self.instance.settings.deadline;
        let mut wait = std::pin::pin!(wait);
        if let Ok(done) = timeout_at(end.min(self.began + deadline / 10), &mut wait).await {
            return Ok(done);
        }
        if *self
            .gives_up
            .get_or_init(|| !self.contention.was_met() && self.instance.outage.gives_up(deadline))
        {
            return Err(Error::Unavailable("DynamoDB has stopped answering".into()));
        }
        timeout_at(end, wait).await.map_err(|_| {
            let error = self.out_of_time();
            let waited_in_full =
                matches!(error, Error::Unavailable(_)) && self.began.elapsed() >= self.time;
            if waited_in_full && !self.timed_out.swap(true, Relaxed) {
                self.instance.outage.timed_out();
            }
            error
        })
    }

    /// Only a table that has been silent for most of the deadline is down. Time lost to throttling, to other writers,
    /// in a queue or over many answered calls is overload.
    pub fn out_of_time(&self) -> Error {
        let deadline = self.instance.settings.deadline;
        if self.contention.was_met() {
            Error::Overloaded(format!(
                "throttling or contention outlasted the deadline of {deadline:?}"
            ))
        } else if self.instance.outage.silence() < deadline * 3 / 4 {
            Error::Overloaded(format!(
                "DynamoDB is answering, but the work outlasted the deadline of {deadline:?}"
            ))
        } else {
            Error::Unavailable(format!("DynamoDB did not answer within {deadline:?}").into())
        }
    }

    /// Waits before trying a throttled or contended item again, or fails with `cause` if time is short.
    pub async fn pause(&self, cause: impl Into<Error>) -> Result<(), Error> {
        self.contention.meet();
        let longest = 4 << self.pauses.fetch_add(1, Relaxed).min(4);
        let pause = Duration::from_millis(self.instance.random(longest) + 1);
        if Instant::now() + pause > self.last_try() {
            return Err(cause.into());
        }
        sleep(pause).await;
        Ok(())
    }

    /// Runs work that the answer does not depend on, for as long as there is time to spare.
    pub async fn best_effort(&self, work: impl Future<Output = Result<(), Error>>) {
        let _ = timeout_at(self.began + self.time * 9 / 10, work).await;
    }

    /// Repeats a read, or anything else that is safe to repeat, through transient failures.
    pub async fn retry<T, F: Future<Output = Result<T, StoreError>>>(
        &self,
        mut send: impl FnMut() -> F,
    ) -> Result<T, Error> {
        let mut failures = 0;
        loop {
            let asking = async {
                self.instance.outage.asked();
                // The SDK's futures are large, and every caller's would otherwise hold several copies.
                Box::pin(send()).await
            };
            let outcome = self.in_time(asking).await?;
            self.instance.outage.heard();
            match outcome {
                Err(error) if error.is_overload() => self.pause(error).await?,
                Err(error) if error.is_transient() && failures + 1 < READ_TRIES => {
                    failures += 1;
                    let pause = sleep(Duration::from_millis(self.instance.random(2 << failures)));
                    self.in_time(pause).await.map_err(|_| error)?;
                }
                result => return Ok(result?),
            }
        }
    }
}
