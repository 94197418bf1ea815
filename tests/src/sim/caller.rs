//! Callers who acquire, settle and record. Whatever is safe to repeat, they repeat until it is answered.

use weir_limiter::{AcquireOptions, Limiter};
use weir_rules::{Namespace, Time};

use super::ask::{Ask, Charge};
use super::checks::Checked;
use super::journal::{Entry, Outcome};
use super::table::Trouble;
use super::world::{World, wait};

/// A caller who is still unanswered after so many tries fails the run.
pub(super) const TRIES: i64 = 100;

/// By then no stalled write of an earlier try can still land.
pub(super) const DRAIN: i64 = 2 * Time::SECOND;

/// A return that keeps being throttled is given up, but never this soon after the acquire began.
const RETURN_TRIED_MS: i64 = 1400;

#[derive(Clone, Copy, Debug)]
pub(super) enum Opening {
    Plain,
    /// An acquire with this `Idempotency-Key`.
    Keyed(u64),
    /// A record with this `Idempotency-Key`.
    Record(u64),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Ending {
    Keep,
    /// To so many tokens.
    Settle(u64),
    Release,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Job {
    pub ask: Ask,
    pub opening: Opening,
    pub work_ms: i64,
    pub ending: Ending,
    /// Sends a keyed acquire again after its answer, and a settlement or record twice at once.
    pub doubled: bool,
}

impl From<Ask> for Job {
    fn from(ask: Ask) -> Self {
        Self {
            ask,
            opening: Opening::Plain,
            work_ms: 0,
            ending: Ending::Keep,
            doubled: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Basis {
    Admitted,
    /// Settled, released or recorded.
    Amended,
    /// The caller cannot tell whether it was charged.
    Unknown,
}

/// What a caller's answers say that it was charged, at some time from its first try to its last answer.
#[derive(Clone, Debug)]
pub(super) struct Bill {
    pub charges: Vec<Charge>,
    pub basis: Basis,
    pub began: i64,
    pub ended: i64,
}

impl World {
    pub async fn work(&self, job: Job) -> Checked {
        let (ask, namespace) = (job.ask, &Namespace::default());
        let outcome = match job.opening {
            Opening::Plain => self.acquire(ask).await,
            Opening::Keyed(key) => self.acquire_once(job, &key.to_be_bytes()).await?,
            Opening::Record(key) => {
                let (requests, key) = (ask.requests(), key.to_be_bytes());
                let record = async |limiter: &Limiter| {
                    limiter
                        .record(namespace, &requests, Some(&key))
                        .await
                        .into()
                };
                return self.amend("records", job, ask.cost(), &record).await;
            }
        };
        let Outcome::Admitted { lease, .. } = outcome else {
            return Ok(());
        };
        wait(job.work_ms).await;
        match job.ending {
            Ending::Keep => Ok(()),
            Ending::Settle(tokens) => {
                let totals: Vec<_> = ask
                    .entities()
                    .map(|_| [("tokens".parse().unwrap(), tokens)].into())
                    .collect();
                let settle = async |limiter: &Limiter| {
                    limiter.settle(namespace, &lease.0, &totals).await.into()
                };
                self.amend(
                    "settlements",
                    job,
                    ask.charges(0, tokens as i64 - ask.tokens as i64),
                    &settle,
                )
                .await
            }
            Ending::Release => {
                let release =
                    async |limiter: &Limiter| limiter.release(namespace, &lease.0).await.into();
                self.amend(
                    "releases",
                    job,
                    ask.charges(-1, -(ask.tokens as i64)),
                    &release,
                )
                .await
            }
        }
    }

    /// A plain acquire, which is never repeated.
    pub async fn acquire(&self, ask: Ask) -> Outcome {
        let began = self.table.now();
        let acquire = async |limiter: &Limiter| {
            limiter
                .acquire(&Namespace::default(), &ask.requests())
                .await
                .into()
        };
        let Entry {
            outcome,
            trouble,
            ended,
            ..
        } = self.attempt("acquires", ask, &acquire).await;
        let out_of_time = ended - began >= RETURN_TRIED_MS;
        self.table
            .lock()
            .tally
            .add("returns that may have run out of time", out_of_time.into());
        match outcome {
            Outcome::Admitted { .. } => self.bill(ask.cost(), Basis::Admitted, began),
            // Throttling and conflicts leave no doubt about what was taken, so all of it must be returned.
            Outcome::Refused { .. } | Outcome::Failed(_)
                if trouble == Trouble::None && !out_of_time => {}
            // A fault can keep a refused cascade from returning what it took from its other buckets.
            Outcome::Refused { .. } if ask.cost().iter().all(|charge| charge.direct) => {}
            _ => self.bill(ask.cost(), Basis::Unknown, began),
        }
        outcome
    }

    async fn acquire_once(&self, job: Job, key: &[u8]) -> Result<Outcome, String> {
        let (began, options) = (
            self.table.now(),
            AcquireOptions {
                idempotency_key: Some(key),
                lease_ttl_s: None,
            },
        );
        let acquire = async |limiter: &Limiter| {
            limiter
                .acquire_with(&Namespace::default(), &job.ask.requests(), options)
                .await
                .into()
        };
        let (mut outcome, mut retried) = self.insist("keyed acquires", job.ask, &acquire).await?;
        // Refusals are not kept, so a try that was given up can still be admitted after one.
        while retried && matches!(outcome, Outcome::Refused { .. }) {
            wait(DRAIN).await;
            (outcome, retried) = self.insist("keyed acquires", job.ask, &acquire).await?;
        }
        let Outcome::Admitted { lease, .. } = &outcome else {
            return Ok(outcome);
        };
        self.bill(job.ask.cost(), Basis::Admitted, began);
        if job.doubled {
            let (again, _) = self.insist("keyed acquires", job.ask, &acquire).await?;
            if !matches!(&again, Outcome::Admitted { lease: same, replayed: true } if same == lease)
            {
                return Err(format!(
                    "wrong replay: {job:?} did not get its lease again, but {again:?}"
                ));
            }
        }
        Ok(outcome)
    }

    async fn amend(
        &self,
        verb: &'static str,
        job: Job,
        charges: Vec<Charge>,
        call: &impl AsyncFn(&Limiter) -> Outcome,
    ) -> Checked {
        let began = self.table.now();
        let twin = async {
            if job.doubled {
                self.insist(verb, job.ask, call).await.map(drop)
            } else {
                Ok(())
            }
        };
        futures_util::try_join!(self.insist(verb, job.ask, call), twin)?;
        self.bill(charges, Basis::Amended, began);
        Ok(())
    }

    /// Calls whichever instance is free until one answers. Says whether that took more than one try.
    async fn insist(
        &self,
        verb: &'static str,
        ask: Ask,
        call: &impl AsyncFn(&Limiter) -> Outcome,
    ) -> Result<(Outcome, bool), String> {
        for failures in 0..TRIES {
            match self.attempt(verb, ask, call).await.outcome {
                Outcome::Failed(_) | Outcome::Lost | Outcome::Degraded => {
                    wait(50 << failures.min(6)).await
                }
                answer => return Ok((answer, failures > 0)),
            }
        }
        Err(format!("no answer: {verb} of {ask:?} failed {TRIES} times"))
    }

    fn bill(&self, charges: Vec<Charge>, basis: Basis, began: i64) {
        self.bills.borrow_mut().push(Bill {
            charges,
            basis,
            began,
            ended: self.table.now(),
        });
    }
}
