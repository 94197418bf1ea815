//! Reads the limits that a run will meet, and charges nothing.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt, TryStreamExt, stream};
use weir_api::{AcquireBody, ApiRequest, BucketReply, DecisionReply, ErrorCode, Route};

use super::ideal::{Cost, IdealLimiter};
use super::ideal_limit::IdealLimit;
use crate::client::{Client, Reply};
use crate::exit::Failure;

const AT_ONCE: usize = 8;

/// Fails if a request cannot be checked. The inner error only says why the ideal is unknown.
pub async fn read(
    client: &Client,
    bodies: &[AcquireBody],
) -> Result<Result<IdealLimiter, String>, Failure> {
    let checks: Vec<_> = stream::iter(bodies)
        .map(|body| async move {
            let reply = client
                .send(ApiRequest::new(Route::Check).json(body)?)
                .await?;
            // One key's empty wallet is a balance like any other.
            if reply.has_code(ErrorCode::UsedUp) {
                Ok(reply)
            } else {
                reply.success()
            }
        })
        .buffered(AT_ONCE)
        .try_collect()
        .await?;
    let ideal = ideal_limiter(client, &checks).await;
    Ok(ideal.map_err(|why| format!("the limits could not be read: {why}")))
}

/// `checks` has one reply for each key.
async fn ideal_limiter(client: &Client, checks: &[Reply]) -> Result<IdealLimiter, Failure> {
    let mut decisions: Vec<DecisionReply> =
        checks.iter().map(Reply::parse).collect::<Result<_, _>>()?;
    for decision in &mut decisions {
        decision
            .limits
            .retain(|status| !status.soft && !status.bypassed);
    }
    let bucket_ids: BTreeSet<_> = decisions
        .iter()
        .flat_map(|decision| &decision.limits)
        .map(|status| (&status.entity, &status.resource))
        .collect();
    let buckets: BTreeMap<_, BucketReply> = stream::iter(bucket_ids)
        .map(|(entity, resource)| async move {
            let bucket: BucketReply = client.bucket(entity, resource).await?.parse()?;
            Ok::<_, Failure>(((entity, resource), bucket))
        })
        .buffered(AT_ONCE)
        .try_collect()
        .await?;

    let mut ideal = IdealLimiter::default();
    let mut indexes = BTreeMap::new();
    for decision in &decisions {
        let mut costs = vec![];
        for status in &decision.limits {
            let bucket_id = (&status.entity, &status.resource);
            let index = *indexes
                .entry((bucket_id, &status.name))
                .or_insert(ideal.limits.len());
            if index == ideal.limits.len() {
                let limit = IdealLimit::new(&buckets[&bucket_id], &status.name);
                ideal
                    .limits
                    .push(limit.ok_or("the rules have just changed")?);
            }
            costs.push(Cost {
                limit: index,
                amount: status.requested,
            });
        }
        ideal.costs.push(costs);
    }
    Ok(ideal)
}
