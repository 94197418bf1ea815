//! Taking tokens from one bucket: from one shard if it can, and else a part from each of several.

use futures_util::future::join_all;
use weir_rules::{Amounts, Closing, Counts, Debits, State, Waived, gather};

use super::handle::Bucket;
use super::refund::give_back;
use super::retry::Retries;
use super::write::{Debited, PlannedWrite, Sent};
use super::{regroup, scaling, shadow};
use crate::error::Error;

/// Charges `amounts` to every limit, or gives `None` if one is short. Without `amounts`, it only counts usage.
/// If the writes must apply all at once, it sends none and leaves them pending.
///
/// `shares` are the requests that `amounts` is the sum of, if there are several. It gives `None` if they turn out not
/// to go together.
pub(crate) async fn apply(
    bucket: &mut Bucket,
    amounts: Option<&Amounts>,
    counts: &Counts,
    shares: &[&Amounts],
) -> Result<Option<Debited>, Error> {
    let mut retries = Retries::default();
    while let Some(mut debited) =
        stage(bucket, amounts, counts, &mut retries, Room::Direct(shares)).await?
    {
        if debited.pending.len() > 1 {
            return Ok(shares.is_empty().then_some(debited));
        }
        let Some(last) = debited.pending.pop() else {
            continue;
        };
        let sent = bucket.send(&last).await;
        if let Ok(Sent::Applied(after)) = sent {
            bucket.view.lock().traffic.admitted();
            debited.applied.push(last.part());
            return Ok(Some(Debited {
                after: Some(*after),
                ..debited
            }));
        }
        give_back(bucket, &debited.applied, None).await?;
        retries
            .recover_charge(bucket, sent?, &last, amounts)
            .await?;
        if retries.outrun && !shares.is_empty() {
            // Fewer of them may fit, and chasing the whole sum from shard to shard keeps all the others waiting.
            break;
        }
    }
    Ok(None)
}

/// How many of a charge's writes are left pending.
#[derive(Clone, Copy)]
pub(crate) enum Room<'a> {
    /// One, or all if they must apply together. With the `shares` of [`apply`].
    Direct(&'a [&'a Amounts]),
    /// As many as fit a transaction, and always one.
    Transaction(usize),
}

/// As [`apply`], but it leaves the last writes pending.
pub(crate) async fn stage(
    bucket: &mut Bucket,
    amounts: Option<&Amounts>,
    counts: &Counts,
    retries: &mut Retries,
    room: Room<'_>,
) -> Result<Option<Debited>, Error> {
    let Some(amounts) = amounts else {
        return stage_usage(bucket, counts, retries).await.map(Some);
    };
    loop {
        let looked_at = shadow::look(bucket, amounts).await?;
        scaling::prepare_to_write(bucket, retries.needs(true), Some(amounts)).await?;
        // A shard that was just seen comes first: on any other, whether a limit is full would be a guess again.
        let first = bucket.shard_or_any(retries.just_seen);
        let waived = {
            let outlook = bucket.outlook();
            let short = outlook.waived(amounts);
            if short != looked_at {
                // Preparing read the bucket, perhaps for the first time here.
                continue;
            }
            if !outlook.fits(amounts) {
                if std::mem::take(&mut retries.outrun) {
                    scaling::back_off(bucket, amounts);
                }
                return Ok(None);
            }
            match room {
                _ if shadow::goes_by_one_shard(bucket) => shadow::waived(bucket, amounts, first),
                Room::Direct(shares) if shares.iter().any(|one| outlook.waived(one) != short) => {
                    return Ok(None);
                }
                _ => short,
            }
        };
        let Some(mut writes) = plan(bucket, amounts, waived, counts, first) else {
            if scaling::back_off_briefly(bucket, amounts, bucket.shard_or_any(None)) {
                return Ok(None);
            }
            match state_with_unspendable(bucket) {
                Some(state) => Box::pin(regroup::run(bucket, &state, Closing::default())).await?,
                None => retries.look_closer(bucket).await?,
            }
            continue;
        };
        let room = match room {
            Room::Direct(_) if writes.iter().any(|planned| planned.state.terms.is_exact()) => {
                writes.len()
            }
            Room::Direct(_) => 1,
            Room::Transaction(room) => room.max(1),
        };
        let pending = writes.split_off(writes.len().saturating_sub(room));
        let mut applied = vec![];
        let mut failures = vec![];
        for (sent, planned) in join_all(writes.iter().map(|planned| bucket.send(planned)))
            .await
            .into_iter()
            .zip(&writes)
        {
            match sent {
                Ok(Sent::Applied(_)) => applied.push(planned.part()),
                failure => failures.push((failure, planned)),
            }
        }
        let Some((worst, planned)) = failures.into_iter().max_by_key(|(sent, _)| sent.is_err())
        else {
            return Ok(Some(Debited {
                applied,
                pending,
                after: None,
            }));
        };
        give_back(bucket, &applied, None).await?;
        retries
            .recover_charge(bucket, worst?, planned, Some(amounts))
            .await?;
    }
}

/// The root's state, if the bucket was just read and part of its balance cannot be spent before a regroup.
fn state_with_unspendable(bucket: &Bucket) -> Option<State> {
    let view = bucket.view.lock();
    let unspendable =
        view.is_fresh(bucket.cx()) && view.states().iter().any(State::has_unspendable);
    view.state(None).filter(|_| unspendable).cloned()
}

async fn stage_usage(
    bucket: &mut Bucket,
    counts: &Counts,
    retries: &Retries,
) -> Result<Debited, Error> {
    loop {
        scaling::prepare_to_write(bucket, retries.needs(false), None).await?;
        let shard = bucket.shard_or_any(None);
        if let Some(planned) = bucket.plan(&bucket.view.lock(), shard, false, counts, |_| {
            Debits::default()
        }) {
            return Ok(Debited {
                pending: vec![planned],
                ..Debited::default()
            });
        }
    }
}

/// One write to a shard that seems to hold the request, from the `first` on, or else several, by a read made in this call.
fn plan(
    bucket: &Bucket,
    amounts: &Amounts,
    waived: Waived,
    counts: &Counts,
    first: Option<u8>,
) -> Option<Vec<PlannedWrite>> {
    let view = bucket.view.lock();
    let now = bucket.now(&view);
    let charge_time = bucket.charge_time(&view);
    let debits = |state: &State| state.debits(amounts, waived, charge_time);
    let first = usize::from(first.unwrap_or(0));
    let mut shards = view.items().skip(first).chain(view.items().take(first));
    let holds = |shard: &Option<u8>| {
        shard.is_none()
            || view
                .state(*shard)
                .is_some_and(|state| state.covers(&debits(state), now))
    };
    if let Some(shard) = shards.find(holds) {
        return Some(vec![bucket.plan(&view, shard, true, counts, debits)?]);
    }
    if !view.is_fresh(bucket.cx()) {
        return None;
    }
    let parts = gather(&view.states(), debits(view.state(None)?), now)?;
    let last = parts.len() - 1;
    let uncounted = Counts::new();
    let write = |(position, (shard, debits)): (usize, (usize, Debits))| {
        let counts = if position == last { counts } else { &uncounted };
        bucket.plan(&view, Some(shard as u8), true, counts, |_| debits)
    };
    parts.into_iter().enumerate().map(write).collect()
}
