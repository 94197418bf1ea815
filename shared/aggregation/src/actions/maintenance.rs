//! Hands the buckets that a batch charged to the limiter, which brings their terms and their shards up to date.

use std::collections::BTreeMap;

use futures_util::{StreamExt, stream};
use tokio::time::Instant;
use weir_limiter::{Error, Limiter, Observation};
use weir_rules::{Amounts, BucketId, Name};
use weir_store::{BucketItem, BucketItemId, Counters, Item};

use crate::deadline::run_until;
use crate::stream::{Batch, Write};

/// How many buckets are maintained at once.
const CONCURRENCY: usize = 8;

/// The fewest writes that a rate is measured over.
const MIN_WRITES: u64 = 50;

/// The most failures that a batch logs.
const MAX_LOGGED: usize = 10;

/// A failure is only logged, since the bucket's next request does the same work.
pub(crate) async fn maintain_buckets(limiter: &Limiter, batch: &Batch, deadline: Instant) {
    let maintain = |observations: Vec<Observation>| async move {
        run_until(deadline, limiter.maintain(&observations))
            .await?
            .err()
    };
    let outcomes: Vec<Option<Error>> = stream::iter(observe(batch).into_values())
        .map(maintain)
        .buffer_unordered(CONCURRENCY)
        .collect()
        .await;
    let errors: Vec<Error> = outcomes.into_iter().flatten().collect();
    for error in errors.iter().take(MAX_LOGGED) {
        tracing::warn!(event = "bucket-untended", cause = %error, in_batch = errors.len());
    }
}

/// What the batch shows of each bucket's items.
fn observe(batch: &Batch) -> BTreeMap<BucketId, Vec<Observation>> {
    let written = batch
        .writes
        .iter()
        .map(|(id, writes)| (id, observe_writes(id, writes)));
    let expired = batch
        .removed
        .iter()
        .map(|removal| (&removal.id, observe_expiry(&removal.id, &removal.last)));
    let mut buckets = BTreeMap::<BucketId, Vec<Observation>>::new();
    for (id, observation) in written.chain(expired) {
        if let Some(observation) = observation {
            let observations = buckets.entry(id.bucket.clone()).or_default();
            observations.push(observation);
        }
    }
    buckets
}

/// Only an item that was charged is looked at. Otherwise a late stream would roll an idle bucket for ever, each
/// roll's record prompting the next.
fn observe_writes(id: &BucketItemId, writes: &[Write]) -> Option<Observation> {
    let last_image = &writes.last()?.new;
    let item = BucketItem::decode(last_image).ok()?;
    let after = Counters::decode(last_image).ok()?;
    let before = match &writes.first()?.old {
        Some(image) => Counters::decode(image).ok()?,
        None => Counters::default(),
    };
    // A charge that is split over shards adds to the usage counters of only one. But nothing other than a charge or a
    // refund leaves a shard open.
    let is_open_shard = id.shard.is_some() && item.closing.is_none();
    if after.counts == before.counts && !is_open_shard {
        return None;
    }
    Some(Observation {
        id: id.clone(),
        rate: writes_per_second(&item, writes)?,
        amounts: mean_amounts(&before, &after, writes.len() as u64),
        item,
    })
}

/// How fast the item was written, up to its `last` image. It is 0 if there are too few writes to tell.
fn writes_per_second(last: &BucketItem, writes: &[Write]) -> Option<u64> {
    // Earlier generations may have had fewer shards, and so a rate that says nothing of this one's.
    let generation = last.state.terms.generation;
    let earlier = writes.partition_point(|write| {
        BucketItem::decode(&write.new).is_ok_and(|item| item.state.terms.generation < generation)
    });
    let first = BucketItem::decode(&writes.get(earlier)?.new).ok()?;
    let count = last.writes.saturating_sub(first.writes);
    if count < MIN_WRITES {
        return Some(0);
    }
    let millis = last.state.updated_at - first.state.updated_at;
    Some(count.saturating_mul(1000) / millis.max(100) as u64)
}

/// What one write consumed of each unit on average, rounded up.
fn mean_amounts(before: &Counters, after: &Counters, writes: u64) -> Amounts {
    let consumed = |counters: &Counters, unit: &Name| {
        counters.counts.get(unit).map_or(0, |count| count.consumed)
    };
    let mean = |unit: &Name| {
        let total = consumed(after, unit).saturating_sub(consumed(before, unit));
        u64::try_from(total).map_or(0, |total| total.div_ceil(writes))
    };
    after
        .counts
        .keys()
        .map(|unit| (unit.clone(), mean(unit)))
        .collect()
}

/// A shard that expired in a bucket that had grown. With no request to shrink it, its root would stay for good.
fn observe_expiry(id: &BucketItemId, last_image: &Item) -> Option<Observation> {
    let item = BucketItem::decode(last_image).ok()?;
    let has_grown = item.state.terms.shards > item.state.terms.least;
    has_grown.then(|| Observation {
        id: id.clone(),
        item,
        rate: 0,
        amounts: Amounts::new(),
    })
}
