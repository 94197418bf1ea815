//! Prefetch: beside a busy bucket's requests, a task takes a batch, lets them spend it, and returns the rest.
//!
//! A batch is a lease that the instance takes for itself, so it is charged, counted and settled like any other.
//! No request waits for a batch: one that finds none is written as usual.

mod lease;
mod plan;

use std::pin::pin;
use std::time::Duration;

use futures_util::future::{Either, select};
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};

use self::plan::{LIFE, Plan};
use super::charges::BucketCharge;
use crate::bucket::{Bucket, Env};
use crate::error::Error;
use crate::lease::Lease;
use crate::resolve::Charge;

/// Counts a charge that was admitted, and starts prefetching if its bucket has become busy.
pub(super) fn admitted(BucketCharge { charge, bucket, .. }: &BucketCharge) {
    if !charge.prefetch {
        return;
    }
    let instance = &bucket.cx().instance;
    let mut view = bucket.view.lock();
    view.demand.add(&charge.counts, bucket.cx().began);
    if view.is_prefetching || !view.demand.is_busy() || instance.is_finishing() {
        return;
    }
    view.is_prefetching = true;
    tokio::spawn(instance.tracked(prefetch(charge.clone(), bucket.clone())));
}

/// Goes on for as long as batches run out. Otherwise it takes a request to start again, so an idle process holds nothing.
async fn prefetch(like: Charge, mut bucket: Bucket) {
    let instance = bucket.cx().instance.clone();
    while !instance.is_finishing() {
        bucket.env = bucket.env.for_another_call();
        if !one_batch(&like, &bucket).await {
            // A bucket that can spare no batch is not asked again at once.
            instance.rest_until(after(&bucket.env, LIFE)).await;
            break;
        }
    }
    bucket.view.lock().is_prefetching = false;
}

/// Says whether it ran out.
async fn one_batch(like: &Charge, bucket: &Bucket) -> bool {
    let take = async {
        let plan = Plan::make(like, bucket).await.ok()??;
        let taken = lease::take(like, bucket, &plan.tokens).await;
        Some((plan, taken))
    };
    let Ok(Some((plan, taken))) = in_turn(bucket, take).await else {
        return false;
    };
    let Some(lease) = taken.lease(bucket).await else {
        return false;
    };
    let ran_out = lend(like, bucket, plan, &lease).await;
    let spent = bucket.view.lock().batch.take().map(|batch| batch.spent);
    let settle = |bucket: Bucket| {
        let (lease, spent) = (lease.clone(), spent.clone().unwrap_or_default());
        async move { in_turn(&bucket, lease::settle(&bucket, lease, &spent)).await? }
    };
    lease::insist(bucket, settle).await;
    ran_out
}

/// Lets requests spend a batch until it is due back. Says whether it ran out before that.
async fn lend(like: &Charge, bucket: &Bucket, plan: Plan, lease: &Lease) -> bool {
    let (ran_out, running_out) = oneshot::channel();
    let due = after(&bucket.env, plan.ends - bucket.cx().now);
    let Some(batch) = plan.into_batch(like, lease, ran_out) else {
        return false;
    };
    bucket.view.lock().batch = Some(Box::new(batch));
    let resting = pin!(bucket.cx().instance.rest_until(due));
    matches!(select(resting, running_out).await, Either::Right(_))
}

/// The instant that is so many milliseconds after a call began.
fn after(env: &Env, millis: i64) -> Instant {
    env.cx.began + Duration::from_millis(millis as u64)
}

/// Keeps this instance's own writes to the bucket waiting, since they would conflict with a transaction. They wait for
/// a quarter of their deadline at most.
async fn in_turn<T>(bucket: &Bucket, work: impl Future<Output = T>) -> Result<T, Error> {
    let cx = bucket.cx();
    let turn = cx.in_time_to_write(bucket.view.queue().turn.lock()).await?;
    let mut work = Box::pin(work);
    if let Ok(done) = timeout(cx.instance.settings.deadline / 4, &mut work).await {
        return Ok(done);
    }
    drop(turn);
    Ok(work.await)
}
