//! Follows a request through its buckets, by whatever means a front end has to call the API.

use std::collections::BTreeSet;

use weir_api::{BalancesReply, BucketReply, RefusalsPage};
use weir_rules::{Billing, Block, Entity, Id, MAX_CHAIN, Request};

use super::facts::{Explanation, ReachedBucket};
use crate::admission::Admission;

/// The reads that an explanation needs.
pub trait Lookup {
    type Error;

    fn bucket(
        &mut self,
        entity: &Id,
        resource: &Id,
    ) -> impl Future<Output = Result<BucketReply, Self::Error>>;

    /// `None` if the entity has no record.
    fn record(&mut self, entity: &Id) -> impl Future<Output = Result<Option<Entity>, Self::Error>>;

    /// `None` if the server does not give them: it may be older, or the caller's grant narrow.
    fn balances(
        &mut self,
        entity: &Id,
    ) -> impl Future<Output = Result<Option<BalancesReply>, Self::Error>>;

    /// The first page of the entity's recent refusals. `None` as for balances.
    fn refusals(
        &mut self,
        entity: &Id,
    ) -> impl Future<Output = Result<Option<RefusalsPage>, Self::Error>>;

    /// The blocks in force for which `wanted` holds.
    fn blocks(
        &mut self,
        wanted: impl Fn(&Block) -> bool,
    ) -> impl Future<Output = Result<Vec<Block>, Self::Error>>;
}

/// `admission` is the answer to a check of `requests`, of which there is at least one.
pub async fn explain<L: Lookup>(
    lookup: &mut L,
    requests: Vec<Request>,
    admission: Admission,
) -> Result<Explanation, L::Error> {
    let mut buckets = vec![];
    for request in &requests {
        for reached in reached_buckets(lookup, request).await? {
            add_once(&mut buckets, reached);
        }
    }
    let applies = |block: &Block| {
        buckets.iter().any(|ReachedBucket { bucket, .. }| {
            block
                .entity
                .as_ref()
                .is_none_or(|entity| *entity == bucket.entity)
                && block.covers(&bucket.resource, bucket.checked_at)
        })
    };
    let blocks = lookup.blocks(applies).await?;
    Ok(Explanation {
        requests,
        admission,
        buckets,
        blocks,
    })
}

/// Several requests may reach one bucket.
fn add_once(buckets: &mut Vec<ReachedBucket>, reached: ReachedBucket) {
    match buckets
        .iter_mut()
        .find(|other| other.is(&reached.bucket.entity, &reached.bucket.resource))
    {
        Some(earlier) => earlier.charged |= reached.charged,
        None => buckets.push(reached),
    }
}

/// The entity's bucket and shared budgets, then each ancestor's.
async fn reached_buckets<L: Lookup>(
    lookup: &mut L,
    request: &Request,
) -> Result<Vec<ReachedBucket>, L::Error> {
    let mut buckets = vec![];
    let mut entity = request.entity.clone();
    let mut role = None;
    let mut charged = true;
    // An entity without a billing day takes that of its nearest ancestor with one.
    let mut first_without_billing = 0;
    for _ in 0..MAX_CHAIN {
        let reached = |bucket, role| ReachedBucket {
            bucket,
            charged,
            role,
            billing: Billing::default(),
        };
        let own = lookup.bucket(&entity, &request.resource).await?;
        let parent = own.parent.clone();
        let cascade = own.rules.cascade;
        let budgets = BTreeSet::from_iter(own.rules.counts_toward.clone());
        buckets.push(reached(own, role));
        for resource in budgets {
            if charged && resource != request.resource {
                let budget = lookup.bucket(&entity, &resource).await?;
                if !budget.limits.is_empty() {
                    buckets.push(reached(budget, Some("shared budget".into())));
                }
            }
        }
        let record = lookup.record(&entity).await?;
        if let Some(billing) = record.and_then(|record| record.billing) {
            for reached in &mut buckets[first_without_billing..] {
                reached.billing = billing.clone();
            }
            first_without_billing = buckets.len();
        }
        let Some(parent) = parent else { break };
        role = Some(format!("parent of {entity:?}"));
        charged &= cascade;
        entity = parent;
    }
    Ok(buckets)
}
