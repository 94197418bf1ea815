//! Which of a bucket's shadow limits a request is not charged to, because it does not fit them.

use weir_rules::{Amounts, Outlook, Waived};
use weir_store::Read;

use super::handle::Bucket;
use super::{lockout, scaling};
use crate::error::Error;

/// By the view. On a crowded bucket one shard stands for all, since reading them all for each request would stall it.
pub(crate) fn waived(bucket: &Bucket, amounts: &Amounts, shard: Option<u8>) -> Waived {
    if !bucket.limits.has_shadow() {
        return Waived::default();
    }
    if !goes_by_one_shard(bucket) {
        return bucket.outlook().waived(amounts);
    }
    let state = bucket.view.lock().state(shard).cloned();
    Outlook::new(&bucket.limits, Vec::from_iter(state), None, bucket.cx().now).waived(amounts)
}

pub(crate) fn goes_by_one_shard(bucket: &Bucket) -> bool {
    let is_sharded = bucket.view.lock().shard_count() > 1;
    is_sharded && scaling::is_crowded(bucket)
}

/// The shadow limits that `amounts` does not fit, by a view of the whole bucket that a refusal could rest on.
pub(crate) async fn look(bucket: &mut Bucket, amounts: &Amounts) -> Result<Waived, Error> {
    if !bucket.limits.has_shadow() || bucket.outlook().waived(amounts) == Waived::default() {
        return Ok(Waived::default());
    }
    Box::pin(as_if_refused(bucket, amounts)).await?;
    Ok(bucket.outlook().waived(amounts))
}

/// Does for the shadow limits what a refusal would: makes sure of the view, and starts any lockout.
async fn as_if_refused(bucket: &mut Bucket, amounts: &Amounts) -> Result<(), Error> {
    let cx = bucket.cx();
    let is_known = {
        let mut view = bucket.view.lock();
        view.traffic.refused(cx.now);
        let flooded = view.traffic.is_flooded(cx.now);
        view.whole_seen
            .is_some_and(|seen| seen.is_fresh(cx) || flooded && seen.is_recent(cx))
    };
    if !is_known {
        bucket.read_whole(Read::Consistent).await?;
    }
    lockout::start(bucket, amounts, true).await
}
