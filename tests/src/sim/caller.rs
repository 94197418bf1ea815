//! Callers who acquire, settle and record. Whatever is safe to repeat, they repeat until it is answered.

use std::rc::Rc;

use fastrand::Rng;
use tokio::task::JoinSet;
use weir_limiter::{AcquireOptions, Limiter};
use weir_rules::{Namespace, Time};

use super::ask::{Ask, Charge};
use super::checked::Checked;
use super::journal::{Attempt, Basis, Bill, Outcome};
use super::table::Trouble;
use super::time::wait;
use super::world::World;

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

/// Starts `count` jobs at random instants, `per_second` on average, and waits for their ends.
pub async fn offer(
    world: &Rc<World>,
    rng: &mut Rng,
    count: u64,
    per_second: u64,
    job: impl Fn(&mut Rng) -> Job,
) -> Checked {
    let mut calls = JoinSet::new();
    let began = world.table.now();
    let mut due = 0.0;
    for _ in 0..count {
        due -= (1.0 - rng.f64()).ln() * 1000.0 / per_second as f64;
        let early = began + due as i64 - world.table.now();
        if early > 0 {
            wait(early).await;
        }
        let world = world.clone();
        let job = job(rng);
        calls.spawn_local(async move { work(&world, job).await });
    }
    calls.join_all().await.into_iter().collect()
}

pub async fn work(world: &World, job: Job) -> Checked {
    let ask = job.ask;
    let namespace = &Namespace::default();
    let outcome = match job.opening {
        Opening::Plain => acquire(world, ask).await,
        Opening::Keyed(key) => acquire_once(world, job, &key.to_be_bytes()).await?,
        Opening::Record(key) => {
            let requests = ask.requests();
            let key = key.to_be_bytes();
            let record = async |limiter: &Limiter| {
                limiter
                    .record(namespace, &requests, Some(&key))
                    .await
                    .into()
            };
            return amend(world, "records", job, ask.cost(), &record).await;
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
            let settle =
                async |limiter: &Limiter| limiter.settle(namespace, &lease.0, &totals).await.into();
            amend(
                world,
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
            amend(
                world,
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
pub async fn acquire(world: &World, ask: Ask) -> Outcome {
    let began = world.table.now();
    let call = async |limiter: &Limiter| {
        limiter
            .acquire(&Namespace::default(), &ask.requests())
            .await
            .into()
    };
    let Attempt {
        outcome,
        trouble,
        ended,
        ..
    } = world.attempt("acquires", ask, &call).await;
    let out_of_time = ended - began >= RETURN_TRIED_MS;
    world
        .table
        .lock()
        .tally
        .add("returns that may have run out of time", out_of_time.into());
    match outcome {
        Outcome::Admitted { .. } => bill(world, ask.cost(), Basis::Admitted, began),
        // Throttling and conflicts leave no doubt about what was taken, so all of it must be returned.
        Outcome::Refused { .. } | Outcome::Failed(_)
            if trouble == Trouble::None && !out_of_time => {}
        // A fault can keep a refused cascade from returning what it took from its other buckets.
        Outcome::Refused { .. } if ask.cost().iter().all(|charge| charge.direct) => {}
        _ => bill(world, ask.cost(), Basis::Unknown, began),
    }
    outcome
}

async fn acquire_once(world: &World, job: Job, key: &[u8]) -> Result<Outcome, String> {
    let began = world.table.now();
    let options = AcquireOptions {
        idempotency_key: Some(key),
        lease_ttl_s: None,
    };
    let call = async |limiter: &Limiter| {
        limiter
            .acquire_with(&Namespace::default(), &job.ask.requests(), options)
            .await
            .into()
    };
    let (mut outcome, mut retried) = insist(world, "keyed acquires", job.ask, &call).await?;
    // Refusals are not kept, so a try that was given up can still be admitted after one.
    while retried && matches!(outcome, Outcome::Refused { .. }) {
        wait(DRAIN).await;
        (outcome, retried) = insist(world, "keyed acquires", job.ask, &call).await?;
    }
    let Outcome::Admitted { lease, .. } = &outcome else {
        return Ok(outcome);
    };
    bill(world, job.ask.cost(), Basis::Admitted, began);
    if job.doubled {
        let (again, _) = insist(world, "keyed acquires", job.ask, &call).await?;
        if !matches!(&again, Outcome::Admitted { lease: same, replayed: true } if same == lease) {
            return Err(format!(
                "wrong replay: {job:?} did not get its lease again, but {again:?}"
            ));
        }
    }
    Ok(outcome)
}

async fn amend(
    world: &World,
    verb: &'static str,
    job: Job,
    charges: Vec<Charge>,
    call: &impl AsyncFn(&Limiter) -> Outcome,
) -> Checked {
    let began = world.table.now();
    let twin = async {
        if job.doubled {
            insist(world, verb, job.ask, call).await.map(drop)
        } else {
            Ok(())
        }
    };
    futures_util::try_join!(insist(world, verb, job.ask, call), twin)?;
    bill(world, charges, Basis::Amended, began);
    Ok(())
}

/// Calls whichever instance is free until one answers. Says whether that took more than one try.
async fn insist(
    world: &World,
    verb: &'static str,
    ask: Ask,
    call: &impl AsyncFn(&Limiter) -> Outcome,
) -> Result<(Outcome, bool), String> {
    for failures in 0..TRIES {
        match world.attempt(verb, ask, call).await.outcome {
            Outcome::Failed(_) | Outcome::Lost | Outcome::Degraded => {
                wait(50 << failures.min(6)).await
            }
            answer => return Ok((answer, failures > 0)),
        }
    }
    Err(format!("no answer: {verb} of {ask:?} failed {TRIES} times"))
}

fn bill(world: &World, charges: Vec<Charge>, basis: Basis, began: i64) {
    world.bills.borrow_mut().push(Bill {
        charges,
        basis,
        began,
        ended: world.table.now(),
    });
}
