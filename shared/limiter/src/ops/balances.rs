//! Balances: where each of an entity's limits stands. Nothing is asked of them, so nothing can refuse.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use weir_rules::{Amounts, Id, LimitStatus, Mode, Namespace, Request, Time};
use weir_store::Read;

use crate::bucket::{Bucket, Env};
use crate::catalog::Chain;
use crate::context::Context;
use crate::error::Error;
use crate::resolve::{self, Reached};

/// The most buckets in an answer, and how many of them are read at once.
const MAX_BUCKETS: usize = 256;
const CONCURRENCY: usize = 32;

/// How far back usage is searched for resources, and through how many snapshots.
const LATELY: i64 = 31 * Time::DAY;
const MAX_SNAPSHOTS: u16 = 1000;

#[derive(Clone, Debug)]
pub struct Balances {
    pub checked_at: Time,
    /// The entity's own and then each ancestor's, by resource.
    pub limits: Vec<LimitStatus>,
    /// Some resources were left out.
    pub truncated: bool,
}

pub(crate) async fn balances(
    env: &Env,
    namespace: &Namespace,
    entity: &Id,
) -> Result<Balances, Error> {
    let cx = &env.cx;
    let any_bucket = resolve::bucket_id(namespace, entity, &Id::default_resource());
    let chain = env.chain(&any_bucket, Read::Consistent).await?;
    let days = cx.now - LATELY..=cx.now + Time::DAY;
    let store = &cx.instance.store;
    let used = cx
        .retry(|| store.latest_usage(namespace, entity, days.clone(), MAX_SNAPSHOTS))
        .await?;
    let used = Vec::from_iter(used.iter().map(|snapshot| &snapshot.series.resource));

    let mut buckets = BTreeMap::new();
    let mut truncated = false;
    for resource in used.into_iter().chain(chain.named_resources()) {
        let mut added = limited_buckets(namespace, entity, resource, &chain);
        added.retain(|place, _| !buckets.contains_key(place));
        truncated = buckets.len() + added.len() > MAX_BUCKETS;
        if truncated {
            break;
        }
        buckets.extend(added);
    }

    let reads = Vec::from_iter(buckets.into_values().map(|bucket| statuses(env, bucket)));
    Ok(Balances {
        checked_at: cx.now,
        limits: stream::iter(reads)
            .buffered(CONCURRENCY)
            .try_concat()
            .await?,
        truncated,
    })
}

/// The buckets with limits that a request would charge, by their depth and resource.
fn limited_buckets<'a>(
    namespace: &Namespace,
    entity: &Id,
    resource: &Id,
    chain: &'a Chain,
) -> BTreeMap<(usize, Id), Reached<'a>> {
    let request = Request::new(entity.clone(), resource.clone(), Default::default());
    resolve::reach(namespace, &[request], std::slice::from_ref(chain))
        .into_iter()
        .filter(|bucket| bucket.charged && !bucket.rules.limits.is_empty())
        .map(|bucket| ((bucket.depth, bucket.id.resource.clone()), bucket))
        .collect()
}

async fn statuses(env: &Env, reached: Reached<'_>) -> Result<Vec<LimitStatus>, Error> {
    // The deadline is sized for one decision, so each bucket has it afresh.
    let env = &Env {
        cx: Arc::new(Context::new(env.cx.instance.clone())),
        ..env.clone()
    };
    let Reached {
        id,
        rules,
        chain,
        depth,
        ..
    } = reached;
    let mut bucket = Bucket::new(env, id.clone(), rules.limits.clone(), None);
    bucket.read_whole(Read::Consistent).await?;
    // With a missing plan and no stored terms, what the rest of the policy says is all there is to show.
    if let Ok(in_force) = env.limits_in_force(chain, depth, &id, rules.limits).await {
        bucket.limits = in_force;
    }
    let mut limits = bucket
        .outlook()
        .statuses(&id, &Amounts::new(), None, env.cx.now);
    for limit in limits.iter_mut().filter(|_| rules.mode == Mode::Bypass) {
        limit.bypassed = true;
        limit.exceeded = false;
        limit.retry_after_ms = 0;
    }
    Ok(limits)
}
