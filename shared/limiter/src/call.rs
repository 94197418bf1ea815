//! One decision's time: the instant that it is judged at, and the deadline that it must answer by.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};
use weir_rules::Time;
use weir_store::StoreError;

use crate::{Error, Limiter, contention::Contention};

/// Failures in a row after which a read is given up, so that a table which is plainly down is not waited for.
const READ_TRIES: u32 = 5;

pub(crate) struct Call<'a> {
    pub limiter: &'a Limiter,
    /// Fixed while retrying, so that a limit's case can only move from "full" to "not full".
    pub now: Time,
    /// Counts the limiter's calls, so it orders them even while the clock stands still.
    pub number: u64,
    /// The table is down: caches serve however old they are, and an entity that is in none has no record.
    pub offline: bool,
    pub contention: Contention,
    began: Instant,
    pauses: AtomicU32,
}

impl<'a> Call<'a> {
    pub fn new(limiter: &'a Limiter) -> Self {
        Self {
            limiter,
            now: limiter.now(),
            number: limiter.calls.fetch_add(1, Relaxed),
            offline: false,
            contention: Contention::default(),
            began: Instant::now(),
            pauses: AtomicU32::new(0),
        }
    }

    /// Runs the call's work up to the deadline.
    pub async fn run<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let deadline = self.limiter.settings().deadline;
        let mut work = std::pin::pin!(work);
        if let Ok(outcome) = timeout_at(self.began + deadline / 10, &mut work).await {
            return outcome;
        }
        if !self.contention.was_met() && self.limiter.outage.gives_up(deadline) {
            return Err(Error::Unavailable("DynamoDB has stopped answering".into()));
        }
        timeout_at(self.began + deadline, work).await.unwrap_or_else(|_| {
            let error = self.out_of_time();
            if matches!(error, Error::Unavailable(_)) {
                self.limiter.outage.timed_out();
            }
            Err(error)
        })
    }

    /// Time lost to throttling or other writers is overload, and must not pass for an outage.
    pub fn out_of_time(&self) -> Error {
        let deadline = self.limiter.settings().deadline;
        if self.contention.was_met() {
            Error::Overloaded(format!("throttling or contention outlasted the deadline of {deadline:?}"))
        } else {
            Error::Unavailable(format!("DynamoDB did not answer within {deadline:?}"))
        }
    }

    /// Waits before trying a throttled or contended item again, or fails with `cause` if time is short.
    /// The last of the deadline is kept for returning what was taken.
    pub async fn pause(&self, cause: impl Into<Error>) -> Result<(), Error> {
        self.contention.meet();
        let longest = 4 << self.pauses.fetch_add(1, Relaxed).min(4);
        let pause = Duration::from_millis(self.limiter.random(longest) + 1);
        if self.began.elapsed() + pause > self.limiter.settings().deadline * 4 / 5 {
            return Err(cause.into());
        }
        sleep(pause).await;
        Ok(())
    }

    /// Runs work that the answer does not depend on, for as long as there is time to spare.
    pub async fn best_effort(&self, work: impl Future<Output = Result<(), Error>>) {
        let _ = timeout_at(self.began + self.limiter.settings().deadline * 9 / 10, work).await;
    }

    /// Repeats a read, or anything else that is safe to repeat, through transient failures.
    pub async fn retry<T, F: Future<Output = Result<T, StoreError>>>(
        &self,
        mut send: impl FnMut() -> F,
    ) -> Result<T, Error> {
        let mut failures = 0;
        loop {
            let outcome = send().await;
            self.limiter.outage.heard();
            match outcome {
                Err(error @ (StoreError::Throttled { .. } | StoreError::Conflict)) => self.pause(error).await?,
                Err(error) if error.is_transient() && failures + 1 < READ_TRIES => {
                    failures += 1;
                    sleep(Duration::from_millis(self.limiter.random(2 << failures))).await;
                }
                result => return Ok(result?),
            }
        }
    }
}
