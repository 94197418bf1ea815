//! Returning what a refused request took. A fault here costs only that request's own tokens.

use std::sync::Arc;

use futures_util::future::{BoxFuture, join_all};
use weir_rules::{Counts, Debits, State};

use super::handle::Bucket;
use super::retry::Retries;
use super::write::{Part, Sent};
use super::{regroup, scaling};
use crate::error::Error;

/// How many more deadlines' time a return is tried for after its caller has been answered.
const LATE_TRIES: u32 = 10;

enum Returned {
    Done,
    /// A regroup has ended the part's generation, and nothing was written.
    Overtaken,
    /// Throttling or conflicts outlasted its time, and nothing was written.
    Blocked,
}

/// Returns the parts of one charge, and takes back its `counts`. If this fails they may still be charged, so the
/// request must not be charged again.
pub(crate) async fn give_back(
    bucket: &Bucket,
    parts: &[Part],
    counts: Option<&Counts>,
) -> Result<(), Error> {
    if parts.is_empty() {
        return Ok(());
    }
    let mut bucket = bucket.clone();
    bucket.env.cx = Arc::new(bucket.cx().for_returning());
    let counts = counts
        .into_iter()
        .flatten()
        .map(|(unit, count)| (unit.clone(), count.reversed()));
    Box::pin(return_all(
        &bucket,
        parts.to_vec(),
        counts.collect(),
        LATE_TRIES,
    ))
    .await
}

async fn return_all(
    bucket: &Bucket,
    mut parts: Vec<Part>,
    mut counts: Counts,
    late_tries: u32,
) -> Result<(), Error> {
    let mut fault = None;
    while !parts.is_empty() {
        let uncounted = Counts::new();
        let counts_of = |position: usize| if position == 0 { &counts } else { &uncounted };
        let give = |(position, part)| return_one(bucket.clone(), part, counts_of(position));
        let outcomes = join_all(parts.iter().enumerate().map(give)).await;
        for (position, part) in parts.iter().enumerate() {
            if matches!(outcomes[position], Ok(Returned::Blocked)) && late_tries > 0 {
                let counts = counts_of(position).clone();
                let late = return_late(bucket.clone(), part.clone(), counts, late_tries - 1);
                tokio::spawn(bucket.cx().instance.tracked(late));
            }
        }
        let is_overtaken =
            |position: &usize| matches!(outcomes[*position], Ok(Returned::Overtaken));
        if !is_overtaken(&0) {
            counts.clear();
        }
        let overtaken = (0..parts.len())
            .filter(is_overtaken)
            .map(|position| &parts[position]);
        parts = in_next_generation(bucket, &Vec::from_iter(overtaken));
        fault = fault.or(outcomes.into_iter().find_map(Result::err));
    }
    fault.map_or(Ok(()), Err)
}

/// Goes on with a return that no caller waits for. In a Lambda function it runs only while another request does.
fn return_late(
    mut bucket: Bucket,
    part: Part,
    counts: Counts,
    late_tries: u32,
) -> BoxFuture<'static, ()> {
    Box::pin(async move {
        bucket.env = bucket.env.for_another_call();
        let _ = return_all(&bucket, vec![part], counts, late_tries).await;
    })
}

/// The same tokens, as parts of the generation that has come since. That began with level shards, so they are shared
/// out evenly over as few as have room.
fn in_next_generation(bucket: &Bucket, overtaken: &[&Part]) -> Vec<Part> {
    let any = bucket.shard_or_any(None);
    let tolerated = if scaling::is_quiet(bucket) {
        0.0
    } else {
        scaling::TOLERATED_OVERFLOW
    };
    let view = bucket.view.lock();
    let Some(state) = view.state(any).filter(|_| !overtaken.is_empty()) else {
        return vec![];
    };
    let mut total = Debits::default();
    for part in overtaken {
        for (total, back) in total
            .iter_mut()
            .zip(state.reversal(&part.state.terms, &part.debits))
        {
            total.ticks -= back.ticks;
            total.lapses_at = back.lapses_at;
        }
    }
    let share = |position: u8, count: u8| {
        let mut debits = total;
        for debit in &mut debits {
            debit.ticks = (debit.ticks + i128::from(position)) / i128::from(count);
        }
        debits
    };
    let (all, now) = (view.shard_count(), bucket.now(&view));
    let has_room = |count: &u8| state.has_room_for(&share(0, *count), tolerated, now);
    let count = (1..all).find(has_room).unwrap_or(all);
    let part = |position: u8| Part {
        shard: any.map(|first| (first + position) % all),
        state: state.clone(),
        debits: share(position, count),
    };
    (0..count).map(part).collect()
}

async fn return_one(mut bucket: Bucket, part: &Part, counts: &Counts) -> Result<Returned, Error> {
    let mut retries = Retries::default();
    loop {
        regroup::prepare(&mut bucket, retries.needs(false)).await?;
        let shard = bucket.shard_or_any(part.shard);
        let reversal = |state: &State| state.reversal(&part.state.terms, &part.debits);
        let Some(planned) = bucket.plan(&bucket.view.lock(), shard, false, counts, reversal) else {
            continue;
        };
        if shard.is_some() && planned.state.terms.generation != part.state.terms.generation {
            return Ok(Returned::Overtaken);
        }
        match bucket.send(&planned).await? {
            Sent::Applied(_) => return Ok(Returned::Done),
            // Refused traffic must not grow a bucket.
            Sent::Blocked(error) => {
                if bucket.cx().pause(error).await.is_err() {
                    return Ok(Returned::Blocked);
                }
            }
            Sent::Refused => {
                retries
                    .recover(&mut bucket, Sent::Refused, &planned, None)
                    .await?
            }
        }
    }
}
