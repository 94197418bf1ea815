//! Which buckets a call's requests reach, by `cascade` and `counts_toward`, and under which rules.

use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use weir_rules::{BucketId, Id, Invalid, MAX_REQUESTS, Mode, Namespace, Request, Resolved};
use weir_store::Read;

use crate::chain::{Chain, Link};
use crate::{Error, bucket::Bucket, call::Call, claim::Claim};

const MAX_BUCKETS: usize = 64;

/// One way in which a request reaches a bucket.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Path {
    pub request: u8,
    /// The request names this bucket itself.
    pub direct: bool,
}

struct Reached {
    /// How many steps up its entity is.
    depth: usize,
    id: BucketId,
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
    pub async fn reach(
        &'a self,
        namespace: &Namespace,
        requests: &[Request],
    ) -> Result<Reach<'a>, Error> {
        if !(1..=MAX_REQUESTS).contains(&requests.len()) {
            return Err(Invalid(format!(
                "a call takes 1 to {MAX_REQUESTS} requests, not {}",
                requests.len()
            ))
            .into());
        }
        let mut read = Read::Eventual;
        loop {
            let chain = |request: &Request| {
                let id = bucket_id(namespace, &request.entity, &request.resource);
                async move { self.chain(&id, read).await }
            };
            let chains = try_join_all(requests.iter().map(chain)).await?;
            let unverified =
                read == Read::Eventual && chains.iter().any(|chain| chain.verified_at.is_none());
            match self.reach_by(namespace, requests, &chains).await {
                // The limit or the unit may have moved between the policy and a record.
                Err(Error::NoPolicy { .. } | Error::UnknownUnit(_)) if unverified => {
                    read = Read::Consistent
                }
                reach => return reach,
            }
        }
    }

    async fn reach_by(
        &'a self,
        namespace: &Namespace,
        requests: &[Request],
        chains: &[Chain],
    ) -> Result<Reach<'a>, Error> {
        let mut claims = Vec::<Claim>::new();
        let mut forbidden = None;
        let mut mistake = Ok(());
        for (position, (request, chain)) in requests.iter().zip(chains).enumerate() {
            let mut governed = false;
            for (
                step,
                Reached {
                    depth,
                    id,
                    rules,
                    charged,
                },
            ) in self
                .buckets(namespace, chain, &request.resource)
                .await?
                .into_iter()
                .enumerate()
            {
                let BucketId {
                    entity, resource, ..
                } = &id;
                let mut blocks = chain.links[depth]
                    .item
                    .blocks
                    .list
                    .iter()
                    .chain(&chain.in_force.blocks);
                let cause = match blocks.find(|block| block.covers(resource, self.now)) {
                    Some(block) => Some(block.to_string()),
                    None => (rules.mode == Mode::Disabled)
                        .then(|| format!("{entity:?} is disabled on {resource:?}")),
                };
                governed |= cause.is_some();
                forbidden = forbidden.or(cause.map(Error::Disabled));
                if !charged {
                    continue;
                }
                governed |= rules.mode == Mode::Bypass || !rules.limits.is_empty();
                let index = claims
                    .iter()
                    .position(|claim| claim.bucket.id == id)
                    .unwrap_or(claims.len());
                if index == MAX_BUCKETS {
                    return Err(Invalid(format!(
                        "the request reaches more than {MAX_BUCKETS} buckets"
                    ))
                    .into());
                }
                if index == claims.len() {
                    let verified_at = chain.verified_at.filter(|_| !chain.is_in_doubt(depth));
                    claims.push(Claim::new(
                        Bucket::new(self, id, rules.limits, verified_at),
                        rules.mode == Mode::Bypass,
                    ));
                }
                claims[index].add(
                    Path {
                        request: position as u8,
                        direct: step == 0,
                    },
                    &request.consume,
                );
            }
            if !governed && mistake.is_ok() {
                mistake = Err(ungoverned(namespace, request, chain));
            }
            mistake = mistake.and_then(|()| chain.check_units(&request.consume));
        }
        // Offline, a mistake would end in a degraded admission, so it must not hide a block or a spent bucket.
        if !self.offline {
            mistake?;
        }
        Ok(Reach {
            claims,
            policy_revision: chains[0].in_force.revision,
            forbidden,
        })
    }

    /// The buckets that a request is charged to, its own first, and then any that can only forbid it.
    async fn buckets(
        &'a self,
        namespace: &Namespace,
        chain: &Chain,
        resource: &Id,
    ) -> Result<Vec<Reached>, Error> {
        let mut reached = vec![];
        let mut charged = true;
        for (depth, Link { id: entity, .. }) in chain.links.iter().enumerate() {
            let id = bucket_id(namespace, entity, resource);
            let rules = if charged {
                self.rules(chain, depth, &id).await?
            } else {
                chain.resolve(depth, resource)
            };
            let cascade = rules.cascade;
            let mut shared = rules.counts_toward.clone();
            reached.push(Reached {
                depth,
                id,
                rules,
                charged,
            });
            shared.sort();
            shared.dedup();
            for other in shared.iter().filter(|other| charged && *other != resource) {
                let id = bucket_id(namespace, entity, other);
                let rules = self.rules(chain, depth, &id).await?;
                if !rules.limits.is_empty() {
                    reached.push(Reached {
                        depth,
                        id,
                        rules,
                        charged,
                    });
                }
            }
            charged &= cascade;
        }
        Ok(reached)
    }
}

fn bucket_id(namespace: &Namespace, entity: &Id, resource: &Id) -> BucketId {
    BucketId {
        namespace: namespace.clone(),
        entity: entity.clone(),
        resource: resource.clone(),
    }
}

fn ungoverned(namespace: &Namespace, request: &Request, chain: &Chain) -> Error {
    let BucketId {
        namespace,
        entity,
        resource,
    } = bucket_id(namespace, &request.entity, &request.resource);
    if chain.in_force.applying && (0..chain.links.len()).any(|depth| chain.is_in_doubt(depth)) {
        return Error::Overloaded(format!(
            "no limit applies to {entity:?} on {resource:?} yet: a policy is partly applied"
        ));
    }
    Error::NoPolicy {
        namespace,
        entity,
        resource,
    }
}
