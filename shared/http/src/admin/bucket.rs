//! `GET /bucket`, `/reset` and `/top-up`.

use weir_api::{
    BucketQuery, BucketReply, BucketRules, NoQuery, ResetBody, ResetReply, ShardState, Standing,
    TopUpBody, TopUpReply,
};
use weir_control::Control;
use weir_limiter::Limiter;
use weir_rules::{BucketId, Id, Invalid, Resolved};

use crate::reply::{self, Outcome};
use crate::request::RoutedRequest;

pub(super) async fn get(limiter: &Limiter, request: &RoutedRequest) -> Outcome {
    let query: BucketQuery = request.query()?;
    let id = bucket_id(request, query.entity, query.resource)?;
    let bucket = limiter.inspect(&id).await?;
    let shard_states = bucket.states.into_iter().map(|state| ShardState {
        shard: state.shard,
        version: state.version,
        updated_at: state.updated_at,
        remaining: state.remaining,
    });
    let body = BucketReply {
        entity: id.entity,
        resource: id.resource,
        checked_at: bucket.checked_at,
        shards: bucket.shards,
        regrouping: bucket.regrouping,
        plan: bucket.rules.plan.clone(),
        parent: bucket.parent,
        rules: bucket_rules(bucket.rules),
        limits: bucket.limits.iter().map(Standing::from).collect(),
        shard_states: shard_states.collect(),
    };
    reply::json(200, &body)
}

pub(super) async fn reset(control: &Control, request: &RoutedRequest) -> Outcome {
    request.query::<NoQuery>()?;
    let body: ResetBody = request.body()?;
    let limits = body.checked_limits()?;
    let id = bucket_id(request, body.entity, body.resource)?;
    control.reset(&id, limits).await?;
    let body = ResetReply {
        entity: id.entity,
        resource: id.resource,
    };
    reply::json(200, &body)
}

pub(super) async fn top_up(control: &Control, request: &RoutedRequest) -> Outcome {
    request.query::<NoQuery>()?;
    let body: TopUpBody = request.body()?;
    let amount = body.checked_amount()?;
    let id = bucket_id(request, body.entity, body.resource)?;
    let key = request.idempotency_key()?;
    let settled = control.top_up(&id, body.limit, amount, key).await?;
    let body = TopUpReply {
        entity: id.entity,
        resource: id.resource,
        replayed: settled.replayed,
    };
    reply::json(200, &body)
}

fn bucket_id(
    request: &RoutedRequest,
    entity: Id,
    resource: Option<Id>,
) -> Result<BucketId, Invalid> {
    Ok(BucketId {
        namespace: request.namespace()?,
        entity,
        resource: resource.unwrap_or_else(Id::default_resource),
    })
}

fn bucket_rules(rules: Resolved) -> BucketRules {
    let limits = rules
        .limits
        .iter()
        .map(|named| (named.name.clone(), named.limit.clone()));
    BucketRules {
        limits: limits.collect(),
        mode: rules.mode,
        cascade: rules.cascade,
        counts_toward: rules.counts_toward,
        shards: rules.limits.shards(),
    }
}
