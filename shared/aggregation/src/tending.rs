//! Hands the buckets that a batch charged to the limiter, which rolls and levels them.

use std::collections::BTreeMap;

use futures_util::{StreamExt, stream};
use tokio::time::Instant;
use weir_limiter::{Error, Limiter, Sighting};
use weir_rules::BucketId;
use weir_store::{Meter, Place, Stored};

use crate::aggregator::before;
use crate::batch::Write;

/// How many buckets are tended at once.
const CONCURRENCY: usize = 8;

/// Gives what failed. That never fails the batch, since the next request does the same work.
pub(crate) async fn tend(limiter: &Limiter, places: &BTreeMap<Place, Vec<Write>>, deadline: Instant) -> Vec<Error> {
    let mut buckets = BTreeMap::<BucketId, Vec<Sighting>>::new();
    for sighting in places.iter().filter_map(|(place, writes)| sighting(place, writes)) {
        buckets.entry(sighting.place.bucket.clone()).or_default().push(sighting);
    }
    let tend_one = |sightings: Vec<Sighting>| async move { before(deadline, limiter.tend(&sightings)).await?.err() };
    let outcomes: Vec<_> =
        stream::iter(buckets.into_values()).map(tend_one).buffer_unordered(CONCURRENCY).collect().await;
    outcomes.into_iter().flatten().collect()
}

/// Only an item that was charged is looked at. Otherwise a late stream would roll an idle bucket for ever, each
/// roll's record prompting the next.
fn sighting(place: &Place, writes: &[Write]) -> Option<Sighting> {
    let (first, last) = (writes.first()?, writes.last()?);
    let before = first.old.as_ref().map(Meter::decode).transpose().ok()?.unwrap_or_default();
    let charged = Meter::decode(&last.new).ok()?.counts != before.counts;
    charged.then_some(Sighting { place: place.clone(), item: Stored::decode(&last.new).ok()? })
}
