//! Which buckets a call's requests reach, by `cascade` and `counts_toward`, and under which rules.

use std::sync::Arc;

use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use weir_rules::{
    Amounts, BucketId, Entity, Id, Invalid, MAX_CHAIN, MAX_REQUESTS, Mode, Name, Namespace, Request, Resolved, Time,
};
use weir_store::{EntityItem, Read};

use crate::catalog::{Cached, InForce};
use crate::{Error, bucket::Bucket, call::Call, claim::Claim};

const MAX_BUCKETS: usize = 64;

/// One way in which a request reaches a bucket.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Path {
    pub request: u8,
    /// The request names this bucket itself.
    pub direct: bool,
}

/// An entity and its ancestors, nearest first, with the policy over them.
pub(crate) struct Chain {
    pub in_force: Arc<InForce>,
    links: Vec<(Id, Cached<EntityItem>)>,
    /// When the oldest of these was read.
    pub read_at: Time,
}

impl Chain {
    fn records(&self) -> impl Iterator<Item = Option<&Entity>> {
        self.links.iter().map(|(_, item)| item.value.record.as_ref())
    }

    pub fn parent(&self) -> Option<&Id> {
        self.links.get(1).map(|(id, _)| id)
    }

    /// The rules for the bucket of the entity `depth` steps up.
    pub fn resolve(&self, depth: usize, resource: &Id) -> Resolved {
        let billing = self.records().skip(depth).find_map(|record| record?.billing.as_ref());
        let (id, item) = &self.links[depth];
        self.in_force.policy.resolve(id, item.value.record.as_ref(), resource, billing)
    }

    pub fn check_units(&self, amounts: &Amounts) -> Result<(), Error> {
        let named = |unit: &Name| self.records().flatten().any(|record| record.scope.units().any(|own| own == *unit));
        let unknown = amounts.keys().find(|unit| !self.in_force.units.contains(*unit) && !named(unit));
        unknown.map_or(Ok(()), |unit| Err(Error::UnknownUnit(unit.clone())))
    }

    /// The buckets that a request is charged to, its own first, and then any that can only forbid it.
    fn reach(&self, resource: &Id) -> Vec<Reached> {
        let (mut reached, mut charged) = (vec![], true);
        for depth in 0..self.links.len() {
            let rules = self.resolve(depth, resource);
            let (cascade, mut shared) = (rules.cascade, rules.counts_toward.clone());
            reached.push(Reached { depth, resource: resource.clone(), rules, charged });
            shared.sort();
            shared.dedup();
            for other in shared.into_iter().filter(|other| charged && other != resource) {
                let rules = self.resolve(depth, &other);
                if !rules.limits.is_empty() {
                    reached.push(Reached { depth, resource: other, rules, charged });
                }
            }
            charged &= cascade;
        }
        reached
    }
}

struct Reached {
    /// How many steps up its entity is.
    depth: usize,
    resource: Id,
    rules: Resolved,
    /// False above a `cascade: false`.
    charged: bool,
}

/// What a call's requests come to.
pub(crate) struct Reach<'a> {
    pub claims: Vec<Claim<'a>>,
    pub policy_revision: u64,
    /// Why an acquire is forbidden, if it is.
    pub forbidden: Option<Error>,
}

impl<'a> Call<'a> {
    pub async fn chain(&self, bucket: &BucketId, read: Read) -> Result<Chain, Error> {
        let policy = self.policy(&bucket.namespace, read).await?;
        let (mut links, mut next) = (vec![], Some(bucket.entity.clone()));
        // A cycle is refused when it is written, but two writes that raced can still make one.
        while let Some(entity) = next.filter(|next| links.len() < MAX_CHAIN && links.iter().all(|(id, _)| id != next)) {
            let item = if policy.value.has_entities {
                self.entity(&BucketId { entity: entity.clone(), ..bucket.clone() }, read).await?
            } else {
                Cached { value: Arc::default(), read_at: policy.read_at }
            };
            next = item.value.record.as_ref().and_then(|record| record.parent.clone());
            links.push((entity, item));
        }
        let read_at = links.iter().map(|(_, item)| item.read_at).fold(policy.read_at, Time::min);
        Ok(Chain { in_force: policy.value, links, read_at })
    }

    pub async fn reach(&'a self, namespace: &Namespace, requests: &[Request]) -> Result<Reach<'a>, Error> {
        if !(1..=MAX_REQUESTS).contains(&requests.len()) {
            return Err(Invalid(format!("a call takes 1 to {MAX_REQUESTS} requests, not {}", requests.len())).into());
        }
        let id = |entity: &Id, resource: &Id| BucketId {
            namespace: namespace.clone(),
            entity: entity.clone(),
            resource: resource.clone(),
        };
        let chain = |request: &Request| {
            let id = id(&request.entity, &request.resource);
            async move { self.chain(&id, Read::Eventual).await }
        };
        let chains = try_join_all(requests.iter().map(chain)).await?;
        let (mut claims, mut forbidden, mut mistake) = (Vec::<Claim>::new(), None, Ok(()));
        for (position, (request, chain)) in requests.iter().zip(&chains).enumerate() {
            let mut governed = false;
            for (step, Reached { depth, resource, rules, charged }) in
                chain.reach(&request.resource).into_iter().enumerate()
            {
                let (entity, item) = &chain.links[depth];
                let mut blocks = item.value.blocks.list.iter().chain(&chain.in_force.blocks);
                let cause = match blocks.find(|block| block.covers(&resource, self.now)) {
                    Some(block) => Some(block.to_string()),
                    None => (rules.mode == Mode::Disabled).then(|| format!("{entity:?} is disabled on {resource:?}")),
                };
                governed |= cause.is_some();
                forbidden = forbidden.or(cause.map(Error::Disabled));
                if !charged {
                    continue;
                }
                governed |= rules.mode == Mode::Bypass || !rules.limits.is_empty();
                let id = id(entity, &resource);
                let index = claims.iter().position(|claim| claim.bucket.id == id).unwrap_or(claims.len());
                if index == MAX_BUCKETS {
                    return Err(Invalid(format!("the request reaches more than {MAX_BUCKETS} buckets")).into());
                }
                if index == claims.len() {
                    claims.push(Claim::new(
                        Bucket::new(self, id, rules.limits, chain.read_at),
                        rules.mode == Mode::Bypass,
                    ));
                }
                claims[index].add(Path { request: position as u8, direct: step == 0 }, &request.consume);
            }
            if !governed && mistake.is_ok() {
                mistake = Err(Error::NoPolicy {
                    namespace: namespace.clone(),
                    entity: request.entity.clone(),
                    resource: request.resource.clone(),
                });
            }
            mistake = mistake.and_then(|()| chain.check_units(&request.consume));
        }
        // Offline, a mistake ends in a degraded admission, so it must not hide a block.
        mistake.or_else(|error| if self.offline && forbidden.is_some() { Ok(()) } else { Err(error) })?;
        Ok(Reach { claims, policy_revision: chains[0].in_force.revision, forbidden })
    }
}
