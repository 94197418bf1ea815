//! The aggregator's care of buckets. It makes limiting cheaper and smoother; no bound depends on it.

use futures_util::future::BoxFuture;
use weir_rules::{Amounts, Closing, Counts, Time, is_uneven};
use weir_store::{BucketItem, BucketItemId, Read};

use crate::{Error, Limiter, bucket::Bucket, call::Call, pressure::HOT, regroup::Needs};

/// What a batch of stream records showed of one bucket item.
#[derive(Clone, Debug)]
pub struct Observation {
    pub place: BucketItemId,
    /// The item as the batch left it, or as it was when it expired.
    pub item: BucketItem,
    /// Writes a second, or 0 if the batch held too few to tell.
    pub rate: u64,
    /// What the average write consumed.
    pub amounts: Amounts,
}

impl Limiter {
    /// Rolls, grows, shrinks or levels one bucket, as its sightings call for. They only prompt a look: what is done
    /// goes by the table, so old or repeated records change nothing.
    pub fn maintain<'a>(
        &'a self,
        sightings: &'a [Observation],
    ) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            let call = Call::new(self);
            let recent =
                |seen: &&Observation| call.now - seen.item.state.updated_at < 30 * Time::SECOND;
            let hot = sightings
                .iter()
                .filter(recent)
                .filter(|seen| seen.rate > HOT)
                .max_by_key(|seen| seen.rate);
            let due = |seen: &&Observation| {
                seen.item.state.terms.until <= call.now
                    || seen.item.closing.is_some()
                    || seen.item.state.is_drained(call.now)
            };
            let Some(prompt) = hot.or(sightings.iter().find(due)) else {
                return Ok(());
            };
            call.run(async {
                let mut bucket = Bucket::open(&call, &prompt.place.bucket, Read::Eventual).await?;
                let Some(root) = bucket.read(&[None], Read::Consistent).await? else {
                    return Ok(());
                };
                let terms = &root.state.terms;
                if root.closing.is_some() || terms.until <= call.now {
                    return bucket
                        .prepare(Needs {
                            rolled: true,
                            ..Needs::default()
                        })
                        .await;
                }
                if let Some(hot) =
                    hot.filter(|hot| hot.item.state.terms.generation == terms.generation)
                    && bucket.grow(hot.rate, 1, Some(&hot.amounts)).await?
                {
                    // Opens a shard: should no request follow, its expiry is what brings the bucket back here to shrink.
                    return bucket.take(None, &Counts::new()).await.map(drop);
                }
                if terms.shards > 1 {
                    bucket.survey(Read::Eventual).await?;
                    let (states, now) = {
                        let view = bucket.view.lock();
                        (view.states(), bucket.now(&view))
                    };
                    if is_uneven(&states, now) {
                        bucket.regroup(&root.state, Closing::default()).await?;
                    }
                }
                Ok(())
            })
            .await
        })
    }
}
