//! Finds the thresholds that a batch's charges crossed.

use std::collections::BTreeMap;

use weir_rules::{BucketId, Crossing, State, crossed_by, crossed_in};
use weir_store::{BucketItem, BucketItemId, Read, Store, StoreError, retrying};

use crate::stream::{Batch, Origin, Write};

/// What the records themselves show.
#[derive(Default)]
pub(super) struct Seen<'a> {
    /// From the records of roots, each of which is a whole bucket.
    pub crossings: Vec<(&'a BucketId, &'a Origin, Crossing)>,
    /// For each sharded bucket with thresholds, a shard of the latest generation that the batch has, and its record.
    pub sharded: BTreeMap<&'a BucketId, (&'a Origin, State)>,
}

pub(super) fn in_records(batch: &Batch) -> Seen<'_> {
    let mut seen = Seen::default();
    for (id, writes) in &batch.writes {
        for write in writes {
            let Some(new) = watched_state(write) else {
                continue;
            };
            if id.shard.is_some() {
                let known = seen.sharded.get(&id.bucket);
                if known.is_none_or(|(_, known)| known.terms.generation < new.terms.generation) {
                    seen.sharded.insert(&id.bucket, (&write.origin, new));
                }
                continue;
            }
            let old = write
                .old
                .as_ref()
                .and_then(|old| BucketItem::decode(old).ok());
            for crossing in crossed_by(old.as_ref().map(|old| &old.state), &new) {
                seen.crossings.push((&id.bucket, &write.origin, crossing));
            }
        }
    }
    seen
}

/// The state that a write left, if it has thresholds and can be read.
fn watched_state(write: &Write) -> Option<State> {
    if !BucketItem::may_alert(&write.new) {
        return None;
    }
    Some(BucketItem::decode(&write.new).ok()?.state)
}

/// What the whole bucket has crossed in the generation of `shard`. If that is over, the regroup that ended it has left
/// the answer in the root's next record.
pub(super) async fn in_table(
    store: &Store,
    bucket: &BucketId,
    shard: &State,
) -> Result<Vec<Crossing>, StoreError> {
    let generation = shard.terms.generation;
    let places = [None].into_iter().chain((0..shard.terms.shards).map(Some));
    let ids = Vec::from_iter(places.map(|shard| BucketItemId {
        bucket: bucket.clone(),
        shard,
    }));
    let mut items = retrying(|| store.buckets(&ids, Read::Consistent)).await?;
    let generation_of = |item: &BucketItem| item.state.terms.generation;
    let is_over = items
        .iter()
        .flatten()
        .any(|item| generation_of(item) > generation);
    let root = items.remove(0);
    let Some(root) = root.filter(|root| !is_over && generation_of(root) == generation) else {
        return Ok(vec![]);
    };
    // A shard that nobody has opened is as the root describes it.
    let states = items.into_iter().map(|item| {
        item.filter(|item| generation_of(item) == generation)
            .map_or_else(|| root.state.clone(), |item| item.state)
    });
    Ok(crossed_in(&Vec::from_iter(states)))
}
