//! The buckets and blocks that a request meets, and the server's own decision on it.

use std::collections::BTreeSet;

use serde::Serialize;
use weir_api::{
    AcquireBody, Amount, BalancesQuery, BalancesReply, BucketReply, EntityQuery, ErrorCode, Route,
    Standing,
};
use weir_rules::{Billing, Block, Entity, Id, MAX_CHAIN, Mode, Name, Request};

use crate::client::{Admission, ApiRequest, Client, Pages};
use crate::exit::Failure;
use crate::json::Json;
use crate::operate::block;

pub struct Explanation {
    /// The outer request, then those of `--also`.
    pub requests: Vec<Request>,
    pub admission: Admission,
    /// The reply to the check, as it came.
    check_json: Json,
    pub buckets: Vec<ReachedBucket>,
    pub blocks: Vec<Block>,
    /// If no resource was named, the entity's limits that the request does not reach.
    pub other_limits: Vec<Standing>,
}

/// A bucket on the request's way. Its JSON is the server's reply, with `charged`.
#[derive(Serialize)]
pub struct ReachedBucket {
    #[serde(flatten)]
    json: Json,
    pub charged: bool,
    #[serde(skip)]
    pub bucket: BucketReply,
    /// How the request comes to it, unless it names it.
    #[serde(skip)]
    pub role: Option<String>,
    #[serde(skip)]
    pub billing: Billing,
}

#[derive(Serialize)]
struct ExplanationJson<'a> {
    allowed: bool,
    request: &'a Request,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    also: &'a [Request],
    check: &'a Json,
    buckets: &'a [ReachedBucket],
    blocks: &'a [Block],
    change_pending: bool,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    other_limits: &'a [Standing],
}

impl Explanation {
    pub async fn fetch(client: &Client, body: &AcquireBody) -> Result<Self, Failure> {
        let check = client
            .send(ApiRequest::new(Route::Check).json(body)?)
            .await?;
        let admission = if check.has_code(ErrorCode::NoPolicy) {
            Admission::Never(check.parse()?)
        } else {
            check.admission()?
        };
        let requests = body.requests()?;
        let mut buckets = vec![];
        for request in &requests {
            for reached in reached_buckets(client, request).await? {
                reached.add_to(&mut buckets);
            }
        }
        Ok(Self {
            requests,
            admission,
            check_json: check.json()?,
            blocks: blocks_on(client, &buckets).await?,
            other_limits: other_limits(client, body, &buckets).await?,
            buckets,
        })
    }

    pub fn json(&self) -> impl Serialize {
        ExplanationJson {
            allowed: self.admission.is_allowed(),
            request: &self.requests[0],
            also: &self.requests[1..],
            check: &self.check_json,
            buckets: &self.buckets,
            blocks: &self.blocks,
            change_pending: self.is_change_pending(),
            other_limits: &self.other_limits,
        }
    }

    /// Buckets and blocks are read afresh, but the decision comes from an instance's cached rules.
    pub fn is_change_pending(&self) -> bool {
        let disabled = self
            .buckets
            .iter()
            .any(|reached| reached.bucket.rules.mode == Mode::Disabled);
        let forbidden = disabled || !self.blocks.is_empty();
        match &self.admission {
            Admission::Never(problem) => {
                forbidden != (problem.error_code() == Some(ErrorCode::Disabled))
            }
            Admission::Decided(decision) | Admission::UsedUp(decision) => {
                let fresh = self
                    .buckets
                    .iter()
                    .filter(|reached| reached.charged)
                    .flat_map(|reached| &reached.bucket.limits);
                forbidden || capacities(fresh) != capacities(&decision.limits)
            }
        }
    }
}

impl ReachedBucket {
    pub fn is(&self, entity: &Id, resource: &Id) -> bool {
        self.bucket.entity == *entity && self.bucket.resource == *resource
    }

    /// A bucket that several requests reach is listed once.
    fn add_to(self, buckets: &mut Vec<Self>) {
        match buckets
            .iter_mut()
            .find(|other| other.is(&self.bucket.entity, &self.bucket.resource))
        {
            Some(earlier) => earlier.charged |= self.charged,
            None => buckets.push(self),
        }
    }

    async fn fetch(
        client: &Client,
        entity: &Id,
        resource: &Id,
        role: Option<String>,
        charged: bool,
    ) -> Result<Self, Failure> {
        let reply = client.bucket(entity, resource).await?;
        Ok(Self {
            json: reply.json()?,
            charged,
            bucket: reply.parse()?,
            role,
            billing: Billing::default(),
        })
    }
}

fn capacities<'a>(
    limits: impl IntoIterator<Item = &'a Standing>,
) -> BTreeSet<(&'a Id, &'a Id, &'a Name, Amount)> {
    limits
        .into_iter()
        .map(|limit| (&limit.entity, &limit.resource, &limit.name, limit.capacity))
        .collect()
}

/// The entity's bucket and shared budgets, then each ancestor's.
async fn reached_buckets(
    client: &Client,
    request: &Request,
) -> Result<Vec<ReachedBucket>, Failure> {
    let mut buckets = vec![];
    let mut entity = request.entity.clone();
    let mut role = None;
    let mut charged = true;
    // An entity without a billing day takes that of its nearest ancestor with one.
    let mut first_without_billing = 0;
    for _ in 0..MAX_CHAIN {
        let own = ReachedBucket::fetch(client, &entity, &request.resource, role, charged).await?;
        let parent = own.bucket.parent.clone();
        let cascade = own.bucket.rules.cascade;
        let budgets = BTreeSet::from_iter(own.bucket.rules.counts_toward.clone());
        buckets.push(own);
        for resource in budgets {
            if charged && resource != request.resource {
                let role = Some("shared budget".into());
                let budget = ReachedBucket::fetch(client, &entity, &resource, role, true).await?;
                if !budget.bucket.limits.is_empty() {
                    buckets.push(budget);
                }
            }
        }
        if let Some(billing) = billing_of(client, &entity).await? {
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

async fn other_limits(
    client: &Client,
    body: &AcquireBody,
    buckets: &[ReachedBucket],
) -> Result<Vec<Standing>, Failure> {
    if body.resource.is_some() {
        return Ok(vec![]);
    }
    let query = BalancesQuery {
        entity: body.entity.clone(),
    };
    let reply = client
        .send(ApiRequest::new(Route::Balances).query(&query)?)
        .await?;
    // An older stack has no such route, and a narrow grant may not reach it. The rest stands without it.
    let Ok(reply) = reply.success() else {
        return Ok(vec![]);
    };
    let mut limits = reply.parse::<BalancesReply>()?.limits;
    limits.retain(|limit| {
        !buckets
            .iter()
            .any(|reached| reached.is(&limit.entity, &limit.resource))
    });
    Ok(limits)
}

async fn blocks_on(client: &Client, buckets: &[ReachedBucket]) -> Result<Vec<Block>, Failure> {
    let applies = |block: &Block| {
        buckets.iter().any(|ReachedBucket { bucket, .. }| {
            block
                .entity
                .as_ref()
                .is_none_or(|entity| *entity == bucket.entity)
                && block.covers(&bucket.resource, bucket.checked_at)
        })
    };
    let mut pages = Pages::new(client, block::list_request()?);
    let mut found = vec![];
    while let Some(blocks) = pages.next::<Block>().await? {
        found.extend(blocks.into_iter().filter(applies));
    }
    Ok(found)
}

async fn billing_of(client: &Client, entity: &Id) -> Result<Option<Billing>, Failure> {
    let query = EntityQuery { id: entity.clone() };
    let reply = client
        .send(ApiRequest::new(Route::GetEntity).query(&query)?)
        .await?;
    if reply.has_code(ErrorCode::NotFound) {
        return Ok(None);
    }
    Ok(reply.success()?.parse::<Entity>()?.billing)
}
