//! Hands the buckets that a batch charged to the limiter, which rolls, resizes and levels them.

use std::collections::BTreeMap;

use futures_util::{StreamExt, stream};
use tokio::time::Instant;
use weir_limiter::{Error, Limiter, Observation};
use weir_rules::{Amounts, BucketId, Name};
use weir_store::{BucketItem, BucketItemId, Counters, Item};

use crate::aggregator::before;
use crate::batch::Write;

/// How many buckets are tended at once.
const CONCURRENCY: usize = 8;

/// The fewest writes that a rate is measured over.
const SAMPLE: u64 = 50;

/// Gives what failed. That never fails the batch, since the next request does the same work.
pub(crate) async fn tend(
    limiter: &Limiter,
    places: &BTreeMap<BucketItemId, Vec<Write>>,
    expired: &[(BucketItemId, Item)],
    deadline: Instant,
) -> Vec<Error> {
    let mut buckets = BTreeMap::<BucketId, Vec<Observation>>::new();
    for sighting in places
        .iter()
        .filter_map(|(place, writes)| sighting(place, writes))
        .chain(expired.iter().filter_map(abandoned))
    {
        buckets
            .entry(sighting.place.bucket.clone())
            .or_default()
            .push(sighting);
    }
    let tend_one = |sightings: Vec<Observation>| async move {
        before(deadline, limiter.maintain(&sightings)).await?.err()
    };
    let outcomes: Vec<_> = stream::iter(buckets.into_values())
        .map(tend_one)
        .buffer_unordered(CONCURRENCY)
        .collect()
        .await;
    outcomes.into_iter().flatten().collect()
}

/// Only an item that was charged is looked at. Otherwise a late stream would roll an idle bucket for ever, each
/// roll's record prompting the next.
fn sighting(place: &BucketItemId, writes: &[Write]) -> Option<Observation> {
    let last = &writes.last()?.new;
    let (item, after) = (BucketItem::decode(last).ok()?, Counters::decode(last).ok()?);
    let before = writes
        .first()?
        .old
        .as_ref()
        .map(Counters::decode)
        .transpose()
        .ok()?
        .unwrap_or_default();
    // A gather counts usage on one of its shards only, but nothing other than a charge or a refund leaves a shard open.
    if after.counts == before.counts && (place.shard.is_none() || item.closing.is_some()) {
        return None;
    }
    // Earlier generations may have had fewer shards, and so a rate that says nothing of this one's.
    let generation = item.state.terms.generation;
    let earlier = writes.partition_point(|write| {
        BucketItem::decode(&write.new).is_ok_and(|seen| seen.state.terms.generation < generation)
    });
    let first = BucketItem::decode(&writes.get(earlier)?.new).ok()?;
    let (count, millis) = (
        item.writes.saturating_sub(first.writes),
        item.state.updated_at - first.state.updated_at,
    );
    let rate = if count >= SAMPLE {
        count.saturating_mul(1000) / millis.max(100) as u64
    } else {
        0
    };
    let consumed =
        |meter: &Counters, unit: &Name| meter.counts.get(unit).map_or(0, |count| count.consumed);
    let each = |unit: &Name| {
        u64::try_from(consumed(&after, unit).saturating_sub(consumed(&before, unit)))
            .map_or(0, |all| all.div_ceil(writes.len() as u64))
    };
    let amounts = after
        .counts
        .keys()
        .map(|unit| (unit.clone(), each(unit)))
        .collect();
    Some(Observation {
        place: place.clone(),
        item,
        rate,
        amounts,
    })
}

/// A shard that expired in a bucket that had grown. With no request to shrink it, its root would stay for good.
fn abandoned((place, item): &(BucketItemId, Item)) -> Option<Observation> {
    let item = BucketItem::decode(item)
        .ok()
        .filter(|item| item.state.terms.shards > item.state.terms.least)?;
    Some(Observation {
        place: place.clone(),
        item,
        rate: 0,
        amounts: Amounts::new(),
    })
}
