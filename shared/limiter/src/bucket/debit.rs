//! Taking tokens from one bucket: from one shard if it can, and else a part from each of several.

use futures_util::future::join_all;
use weir_rules::{Amounts, Counts, Debits, gather};

use super::handle::Bucket;
use super::refund::give_back;
use super::retry::Retries;
use super::scaling;
use super::write::{Debited, PlannedWrite, Sent};
use crate::error::Error;

/// Charges `amounts` to every limit, or gives `None` if one is short. Without `amounts`, it only counts usage.
pub(crate) async fn apply(
    bucket: &mut Bucket,
    amounts: Option<&Amounts>,
    counts: &Counts,
) -> Result<Option<Debited>, Error> {
    let mut retries = Retries::default();
    while let Some(mut debited) = stage(bucket, amounts, counts, &mut retries, 1).await? {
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
        give_back(bucket, &debited.applied, None).await;
        retries
            .recover_charge(bucket, sent?, &last, amounts)
            .await?;
    }
    Ok(None)
}

/// As [`apply`], but it leaves the last writes pending: `room` of them at most, and always one.
pub(crate) async fn stage(
    bucket: &mut Bucket,
    amounts: Option<&Amounts>,
    counts: &Counts,
    retries: &mut Retries,
    room: usize,
) -> Result<Option<Debited>, Error> {
    let Some(amounts) = amounts else {
        return stage_usage(bucket, counts, retries).await.map(Some);
    };
    loop {
        scaling::prepare_to_write(bucket, retries.needs(true), Some(amounts)).await?;
        if !bucket.outlook().fits(amounts) {
            if std::mem::take(&mut retries.outrun) {
                scaling::back_off(bucket, amounts);
            }
            return Ok(None);
        }
        let Some(mut writes) = plan(bucket, amounts, counts, retries.just_seen) else {
            if scaling::back_off_briefly(bucket, amounts, bucket.shard_or_any(None)) {
                return Ok(None);
            }
            retries.look_closer(bucket).await?;
            continue;
        };
        let pending = writes.split_off(writes.len().saturating_sub(room.max(1)));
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
        give_back(bucket, &applied, None).await;
        retries
            .recover_charge(bucket, worst?, planned, Some(amounts))
            .await?;
    }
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

/// One write to a random shard that seems to hold the request, or else several, by a read made in this call.
/// A shard that was `just_seen` comes first: on any other, whether a limit is full would be a guess again.
fn plan(
    bucket: &Bucket,
    amounts: &Amounts,
    counts: &Counts,
    just_seen: Option<u8>,
) -> Option<Vec<PlannedWrite>> {
    let view = bucket.view.lock();
    let now = bucket.now(&view);
    let count = view.shard_count();
    let first = just_seen.map_or_else(
        || bucket.cx().instance.random(count.into()) as usize,
        usize::from,
    );
    let mut shards = view.items().skip(first).chain(view.items().take(first));
    let holds = |shard: &Option<u8>| {
        count == 1
            || view
                .state(*shard)
                .is_some_and(|state| state.short_of(amounts, now).is_none())
    };
    if let Some(shard) = shards.find(holds) {
        return Some(vec![
            bucket.plan(&view, shard, true, counts, |state| state.debits(amounts))?,
        ]);
    }
    if !view.is_fresh(bucket.cx()) {
        return None;
    }
    let parts = gather(&view.states(), amounts, now)?;
    let last = parts.len() - 1;
    let uncounted = Counts::new();
    let write = |(position, (shard, debits)): (usize, (usize, Debits))| {
        let counts = if position == last { counts } else { &uncounted };
        bucket.plan(&view, Some(shard as u8), true, counts, |_| debits)
    };
    parts.into_iter().enumerate().map(write).collect()
}
