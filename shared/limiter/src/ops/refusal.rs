//! Whether a call is refused, and for how long.

use futures_util::future::{join_all, try_join_all};
use weir_rules::{Decision, Never, Outlook, Time};
use weir_store::Read;

use super::charges::{BucketCharge, Charges};
use crate::bucket::{Bucket, Needs, SharedView, lockout, regroup};
use crate::context::Context;
use crate::error::Error;

/// How often one limit's wait may end in another's closed window before the search stops. That is more than a day
/// of minutes. If every day is alike, or it has covered a year, the two never open together. Otherwise the caller is
/// told to come back when the search got to.
const MAX_ROUNDS: u32 = 2000;

/// Refuses before anything is charged, if a bucket is known to be short.
///
/// A refusal takes a read, so that its figures are exact, until they come so fast that they are a flood.
/// Then it rests on what was seen within the last second.
pub(crate) async fn find(cx: &Context, charges: &mut Charges) -> Result<Option<Decision>, Error> {
    let short = charges.list.iter().filter(|charge| !charge.fits());
    let short = Vec::from_iter(short.map(|charge| charge.bucket.view.clone()));
    if short.is_empty() {
        return Ok(None);
    }
    Box::pin(confirm(cx, charges, short)).await
}

/// Judges the charges by fresh figures, given the views of the buckets that look `short`.
async fn confirm(
    cx: &Context,
    charges: &mut Charges,
    short: Vec<SharedView>,
) -> Result<Option<Decision>, Error> {
    let backing_off = short
        .iter()
        .any(|view| view.lock().traffic.backing_off(cx.now).is_some());
    let flooded = short
        .iter()
        .any(|view| view.lock().traffic.is_flooded(cx.now));
    try_join_all(
        charges
            .list
            .iter_mut()
            .map(|BucketCharge { bucket, .. }| async move {
                let seen = bucket.view.lock().whole_seen;
                if !backing_off
                    && !seen.is_some_and(|seen| seen.is_fresh(cx) || flooded && seen.is_recent(cx))
                {
                    bucket
                        .read_whole(if flooded {
                            Read::Eventual
                        } else {
                            Read::Consistent
                        })
                        .await?;
                }
                bucket.confirm_limits().await
            }),
    )
    .await?;
    let mut decision = judge(cx, charges);
    if decision.as_ref().is_ok_and(|decision| decision.allowed) {
        return Ok(None);
    }
    let can_never_fit = matches!(decision, Err(Error::ExceedsCapacity(_)));
    if !can_never_fit && start_lockouts(cx, charges).await {
        decision = judge(cx, charges);
    }
    for view in short {
        view.lock().traffic.refused(cx.now);
    }
    join_all(
        charges
            .list
            .iter_mut()
            .map(|charge| store_new_terms(cx, &mut charge.bucket)),
    )
    .await;
    decision.map(|decision| Some(decision).filter(|decision| !decision.allowed))
}

/// Locks each limit that refuses and has a `lockout`. Says whether there was any.
async fn start_lockouts(cx: &Context, charges: &mut Charges) -> bool {
    let mut locks = vec![];
    for BucketCharge { charge, bucket, .. } in &mut charges.list {
        let has_lockout = bucket
            .limits
            .iter()
            .any(|named| named.limit.lockout.is_some());
        if let Some(amounts) = charge
            .amounts_to_debit()
            .filter(|amounts| has_lockout && !bucket.outlook().locks(amounts, false).is_empty())
        {
            locks.push(Box::pin(
                cx.best_effort(lockout::start(bucket, amounts, false)),
            ));
        }
    }
    !join_all(locks).await.is_empty()
}

/// An item's TTL goes by its stored terms, so under old ones it could be deleted while it is being refused.
async fn store_new_terms(cx: &Context, bucket: &mut Bucket) {
    if bucket.has_other_terms() {
        Box::pin(cx.best_effort(regroup::prepare(bucket, Needs::ROLLED))).await;
    }
}

/// What the views say of the charges, with nothing charged.
pub(crate) fn judge(cx: &Context, charges: &Charges) -> Result<Decision, Error> {
    let outlooks = Vec::from_iter(
        charges
            .list
            .iter()
            .map(|charge| (charge, charge.bucket.outlook())),
    );
    let refusal = Decision {
        checked_at: cx.now,
        policy_revision: charges.policy_revision,
        limits: outlooks
            .iter()
            .flat_map(|(charge, outlook)| charge.statuses(outlook, None))
            .collect(),
        ..Decision::default()
    };
    if let Some(status) = refusal.limits.iter().find(|status| status.is_used_up()) {
        return Err(Error::used_up(status, refusal.clone()));
    }
    let wait_ms = ready_at(cx.now, &outlooks)? - cx.now;
    Ok(Decision {
        allowed: wait_ms == 0,
        retry_after_ms: wait_ms as u64,
        ..refusal
    })
}

/// The first time at which every limit of every bucket holds its part.
fn ready_at(now: Time, outlooks: &[(&BucketCharge, Outlook)]) -> Result<Time, Error> {
    let mut ready = now;
    let mut rounds = 0;
    'again: while ready < Time::END {
        for (charge, outlook) in outlooks {
            let Some(amounts) = charge.charge.amounts_to_debit() else {
                continue;
            };
            match outlook.ready_from(amounts, ready) {
                Ok(None) => {}
                Ok(Some((later, _))) if rounds < MAX_ROUNDS => {
                    ready = later;
                    rounds += 1;
                    continue 'again;
                }
                Ok(Some(_)) if ready - now < 366 * Time::DAY && !every_day_is_alike(outlooks) => {
                    break;
                }
                Ok(Some((_, index))) | Err(Never(index)) => {
                    return Err(Error::never_fits(&charge.statuses(outlook, None)[index]));
                }
            }
        }
        break;
    }
    Ok(ready)
}

fn every_day_is_alike(outlooks: &[(&BucketCharge, Outlook)]) -> bool {
    let limits = outlooks
        .iter()
        .flat_map(|(charge, _)| charge.bucket.limits.iter());
    limits
        .flat_map(|named| &named.limit.schedule)
        .all(|window| window.cron.is_daily())
}
