//! Coping with traffic: more shards for a busy bucket, and a back-off for a crowded one.

use weir_rules::{Amounts, BackOff, Closing, Shortfall, shards_for};

use super::handle::{Bucket, Needs};
use super::regroup;
use super::traffic::BUSY;
use crate::error::Error;

/// A shard above this many writes a second makes its bucket grow, until each shard takes at most `COMFORTABLE`.
pub(crate) const HOT: u64 = 400;
const COMFORTABLE: u64 = 250;

/// On a bucket with traffic, one shard takes a whole settlement or return unless it would overflow by this part of a
/// limit's capacity. Writing to every shard for less would stall the bucket; they are levelled in time anyway.
pub(crate) const TOLERATED_OVERFLOW: f64 = 0.1;

/// [`regroup::prepare`], growing the bucket first if it is hot.
pub(crate) async fn prepare_to_write(
    bucket: &mut Bucket,
    needs: Needs,
    amounts: Option<&Amounts>,
) -> Result<(), Error> {
    regroup::prepare(bucket, needs).await?;
    let rate = bucket.view.lock().traffic.rate(bucket.cx().now);
    if rate > HOT && grow(bucket, rate, 1, amounts).await? {
        regroup::prepare(bucket, needs).await?;
    }
    Ok(())
}

/// Regroups into enough shards for `rate` writes a second on each of today's, and `factor` times as many at least.
/// It stops at what requests of `amounts` could use, so refused traffic alone never grows a bucket.
pub(crate) async fn grow(
    bucket: &mut Bucket,
    rate: u64,
    factor: u64,
    amounts: Option<&Amounts>,
) -> Result<bool, Error> {
    let Some(state) = bucket.view.lock().state(None).cloned() else {
        return Ok(false);
    };
    let count = u64::from(state.terms.shards);
    let wanted =
        shards_for(rate.saturating_mul(count), COMFORTABLE).max(shards_for(count * factor, 1));
    let grow_to = amounts.map_or(wanted, |amounts| {
        wanted.min(bucket.outlook().useful_shards(amounts))
    });
    let grows = bucket.is_tuned() && grow_to > state.terms.shards;
    if grows {
        Box::pin(regroup::run(
            bucket,
            &state,
            Closing {
                grow_to,
                ..Closing::default()
            },
        ))
        .await?;
    }
    Ok(grows)
}

/// Whether the bucket has so little traffic that exact answers are worth any number of calls.
pub(crate) fn is_quiet(bucket: &Bucket) -> bool {
    let view = bucket.view.lock();
    let has_grown = view
        .state(None)
        .is_some_and(|state| state.terms.shards > state.terms.least);
    let writes = view
        .traffic
        .rate(bucket.cx().now)
        .saturating_mul(view.shard_count().into());
    !bucket.is_tuned() || !has_grown && writes <= BUSY
}

/// Whether callers are competing right now, so that cheap answers matter more than exact ones.
pub(crate) fn is_crowded(bucket: &Bucket) -> bool {
    bucket.is_tuned() && bucket.view.lock().traffic.is_crowded(bucket.cx().now)
}

/// Backs off from a crowded bucket that is short.
pub(crate) fn back_off(bucket: &Bucket, amounts: &Amounts) {
    let shortfall = {
        let view = bucket.view.lock();
        let now = bucket.now(&view);
        view.states()
            .iter()
            .find_map(|state| state.short_of(amounts, now))
    };
    back_off_if_crowded(bucket, shortfall);
}

/// Backs off from a crowded bucket with one short shard, if the limit refills the request in a moment. At its limit
/// every shard is short, and gathering from them all would never end. Says whether it did.
pub(crate) fn back_off_briefly(bucket: &Bucket, amounts: &Amounts, shard: Option<u8>) -> bool {
    let shortfall = {
        let view = bucket.view.lock();
        view.state(shard)
            .and_then(|state| state.short_of(amounts, bucket.now(&view)))
    };
    back_off_if_crowded(bucket, shortfall.filter(|short| short.is_brief))
}

/// Backs off from a rate that the requests waiting in this process have outrun. Each write finds the tokens that came
/// during the last, so they would never find it empty, and would wait until their deadlines.
pub(crate) fn back_off_if_overrun(bucket: &Bucket, amounts: &Amounts) {
    let cx = bucket.cx();
    let waited = cx.instance.now() - cx.now;
    let patience = cx.instance.settings.deadline.as_millis() as i64 / 10;
    if !bucket.is_tuned() || waited < patience {
        return;
    }
    let outlook = bucket.outlook();
    if !outlook.fits(amounts) {
        return;
    }
    let whole = outlook.unsharded();
    let backlog = bucket.view.queue().backlog();
    if let Some(short) = whole.overrun_by(&backlog, waited, whole.updated_at) {
        start_back_off(bucket, Shortfall { tokens: 1, ..short });
    }
}

fn back_off_if_crowded(bucket: &Bucket, shortfall: Option<Shortfall>) -> bool {
    let Some(short) = shortfall.filter(|_| is_crowded(bucket)) else {
        return false;
    };
    start_back_off(bucket, short);
    true
}

/// Makes this instance refuse requests like the one that fell `short`, for a while.
fn start_back_off(bucket: &Bucket, short: Shortfall) {
    let instance = &bucket.cx().instance;
    let back_off = BackOff {
        limit: short.limit,
        at_least: short.tokens,
        until: instance.now(),
    };
    let jitter = instance.random(1000) as f64 / 1000.0;
    bucket
        .view
        .lock()
        .traffic
        .back_off(back_off, short.fill_time, jitter);
}
