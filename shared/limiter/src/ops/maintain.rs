//! The aggregator's maintenance of buckets. It makes limiting cheaper and smoother; no bound depends on it.

use weir_rules::{Amounts, Closing, Counts, Time, is_uneven};
use weir_store::{BucketItem, BucketItemId, Read};

use crate::bucket::scaling::{self, HOT};
use crate::bucket::{Bucket, Env, Needs, debit, regroup};
use crate::error::Error;

/// What a batch of stream records showed of one bucket item.
#[derive(Clone, Debug)]
pub struct Observation {
    pub id: BucketItemId,
    /// The item as the batch left it, or as it was when it expired.
    pub item: BucketItem,
    /// Writes a second, or 0 if the batch held too few to tell.
    pub rate: u64,
    /// What the average write consumed.
    pub amounts: Amounts,
}

/// Rolls, grows, shrinks or levels one bucket, as the observations of it call for. They only prompt a look: what is
/// done goes by the table, so old or repeated records change nothing.
pub(crate) async fn maintain(env: &Env, observations: &[Observation]) -> Result<(), Error> {
    let now = env.cx.now;
    let is_hot = |seen: &&Observation| {
        seen.rate > HOT && now - seen.item.state.updated_at < 30 * Time::SECOND
    };
    let hot = observations
        .iter()
        .filter(is_hot)
        .max_by_key(|seen| seen.rate);
    let is_due = |Observation { item, .. }: &&Observation| {
        item.state.terms.until <= now || item.closing.is_some() || item.state.is_drained(now)
    };
    let Some(prompt) = hot.or(observations.iter().find(is_due)) else {
        return Ok(());
    };

    let mut bucket = Bucket::open(env, &prompt.id.bucket, Read::Eventual).await?;
    let Some(root) = bucket.read_root().await? else {
        return Ok(());
    };
    let terms = &root.state.terms;
    if root.closing.is_some() || terms.until <= now {
        return regroup::prepare(&mut bucket, Needs::ROLLED).await;
    }
    if let Some(hot) = hot.filter(|hot| hot.item.state.terms.generation == terms.generation)
        && scaling::grow(&mut bucket, hot.rate, 1, Some(&hot.amounts)).await?
    {
        // Opens a shard: should no request follow, its expiry is what brings the bucket back here to shrink.
        return debit::apply(&mut bucket, None, &Counts::new(), &[])
            .await
            .map(drop);
    }
    if terms.shards > 1 && has_uneven_shards(&bucket).await? {
        regroup::run(&mut bucket, &root.state, Closing::default()).await?;
    }
    Ok(())
}

async fn has_uneven_shards(bucket: &Bucket) -> Result<bool, Error> {
    bucket.read_whole(Read::Eventual).await?;
    let view = bucket.view.lock();
    Ok(is_uneven(&view.states(), bucket.now(&view)))
}
