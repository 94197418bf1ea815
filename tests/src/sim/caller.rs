//! Callers who acquire and record.

use std::rc::Rc;

use fastrand::Rng;
use tokio::task::JoinSet;
use weir_limiter::{AcquireOptions, Limiter};
use weir_rules::Namespace;

use super::ask::Ask;
use super::checked::Checked;
use super::holder::Holder;
use super::insist::{DRAIN, amend, insist};
use super::job::{Job, Opening};
use super::journal::{Attempt, Basis, Outcome};
use super::table::Trouble;
use super::time::wait;
use super::world::World;

/// The longest that a lease can last, so that a keyed one can be settled after days.
const WEEK_S: u64 = 7 * 24 * 3600;

/// A return that keeps being throttled is given up, but never this soon after the acquire began.
const RETURN_TRIED_MS: i64 = 1400;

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
    match open(world, job).await? {
        Some(holder) => holder.finish(world).await,
        None => Ok(()),
    }
}

/// Does a job's opening. `None` if that gives no lease.
pub async fn open(world: &World, job: Job) -> Result<Option<Holder>, String> {
    let began = world.table.now();
    let price = world.price.get();
    let outcome = match job.opening {
        Opening::Plain => acquire_plainly(world, job.ask).await,
        Opening::Keyed(key) => acquire_once(world, job.ask, key).await?,
        Opening::Record(key) => return record(world, job, key).await.map(|()| None),
    };
    let Outcome::Admitted { lease, waived, .. } = outcome else {
        return Ok(None);
    };
    let admission = world.bill(job.ask.cost(price), &waived, Basis::Admitted, began);
    if let (Opening::Keyed(key), true) = (job.opening, job.doubled) {
        let again = acquire_once(world, job.ask, key).await?;
        if !matches!(&again, Outcome::Admitted { lease: same, replayed: true, .. } if *same == lease)
        {
            return Err(format!(
                "wrong replay: {job:?} did not get its lease again, but {again:?}"
            ));
        }
    }
    Ok(Some(Holder::new(job, price, lease, admission)))
}

/// A plain acquire whose lease is kept.
pub async fn acquire(world: &World, ask: Ask) -> Outcome {
    let began = world.table.now();
    let outcome = acquire_plainly(world, ask).await;
    if let Outcome::Admitted { waived, .. } = &outcome {
        world.bill(ask.cost(world.price.get()), waived, Basis::Admitted, began);
    }
    outcome
}

/// It is never repeated. Bills what may have been charged though it was not admitted.
async fn acquire_plainly(world: &World, ask: Ask) -> Outcome {
    let call = async |limiter: &Limiter| {
        limiter
            .acquire(&Namespace::default(), &ask.requests())
            .await
            .into()
    };
    let Attempt {
        outcome,
        trouble,
        began,
        ended,
        ..
    } = world.attempt("acquires", ask, &call).await;
    let out_of_time = ended - began >= RETURN_TRIED_MS;
    if out_of_time {
        world.count("returns that may have run out of time");
    }
    let cost = ask.cost(world.price.get());
    match outcome {
        Outcome::Admitted { .. } => {}
        // Throttling and conflicts leave no doubt about what was taken, so all of it must be returned.
        Outcome::Refused { .. } | Outcome::Failed(_)
            if trouble == Trouble::None && !out_of_time => {}
        // A fault can keep a refused cascade from returning what it took from its other buckets.
        Outcome::Refused { .. } if cost.iter().all(|charge| charge.direct) => {}
        _ => drop(world.bill(cost, &[], Basis::Unknown, began)),
    }
    outcome
}

async fn acquire_once(world: &World, ask: Ask, key: u64) -> Result<Outcome, String> {
    let key = key.to_be_bytes();
    let options = AcquireOptions {
        idempotency_key: Some(&key),
        lease_ttl_s: Some(WEEK_S),
    };
    let call = async |limiter: &Limiter| {
        limiter
            .acquire_with(&Namespace::default(), &ask.requests(), options)
            .await
            .into()
    };
    loop {
        match insist(world, "keyed acquires", ask, &call).await? {
            // Refusals are not kept, so a try that was given up can still be admitted after one.
            (Outcome::Refused { .. }, true) => wait(DRAIN).await,
            (outcome, _) => return Ok(outcome),
        }
    }
}

async fn record(world: &World, job: Job, key: u64) -> Checked {
    let began = world.table.now();
    let requests = job.ask.requests();
    let key = key.to_be_bytes();
    let call = async |limiter: &Limiter| {
        limiter
            .record(&Namespace::default(), &requests, Some(&key))
            .await
            .into()
    };
    amend(world, "records", job.ask, job.doubled, &call).await?;
    world.bill(job.ask.cost(world.price.get()), &[], Basis::Amended, began);
    Ok(())
}
