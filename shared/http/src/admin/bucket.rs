//! `GET /bucket`, `/reset` and `/top-up`.

use std::collections::BTreeMap;

use weir_api::{
    Amount, BucketQuery, BucketReply, BucketRules, DatedAmount, NoQuery, ResetBody, ResetReply,
    ShardState, Standing, TopUpBody, TopUpReply,
};
use weir_control::Control;
use weir_limiter::Limiter;
use weir_reply::{Outcome, json};
use weir_rules::{BucketId, Decimals, Id, Invalid, Name, Quantity, Resolved, Time};

use super::error::failure;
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
        child_plan_of: bucket.child_plan_of,
        rules: bucket_rules(bucket.rules, bucket.decimals),
        limits: bucket.limits.iter().map(Standing::from).collect(),
        credits: dated_amounts(bucket.credits),
        returns: dated_amounts(bucket.returns),
        shard_states: shard_states.collect(),
    };
    json(200, &body)
}

pub(super) async fn reset(control: &Control, request: &RoutedRequest) -> Outcome {
    request.query::<NoQuery>()?;
    let body: ResetBody = request.body()?;
    let limits = body.checked_limits()?;
    let id = bucket_id(request, body.entity, body.resource)?;
    control.reset(&id, limits).await.map_err(failure)?;
    let body = ResetReply {
        entity: id.entity,
        resource: id.resource,
    };
    json(200, &body)
}

pub(super) async fn top_up(control: &Control, request: &RoutedRequest) -> Outcome {
    request.query::<NoQuery>()?;
    let body: TopUpBody = request.body()?;
    let amount = body.checked_amount()?;
    let id = bucket_id(request, body.entity, body.resource)?;
    let key = request.idempotency_key()?;
    let expires = body.expires.unwrap_or_default();
    let topped_up = control
        .top_up(&id, body.limit, amount, expires, key)
        .await
        .map_err(failure)?;
    let body = TopUpReply {
        entity: id.entity,
        resource: id.resource,
        replayed: topped_up.replayed,
        added: Some(topped_up.added.into()),
        remaining: topped_up.remaining.map(Amount::from),
    };
    json(200, &body)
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

fn dated_amounts(
    by_limit: BTreeMap<Name, BTreeMap<Time, Quantity>>,
) -> BTreeMap<Name, Vec<DatedAmount>> {
    let dated = |(at, quantity): (Time, Quantity)| DatedAmount {
        amount: quantity.into(),
        until: (at < Time::END).then_some(at),
    };
    by_limit
        .into_iter()
        .filter(|(_, amounts)| !amounts.is_empty())
        .map(|(name, amounts)| (name, amounts.into_iter().map(dated).collect()))
        .collect()
}

fn bucket_rules(rules: Resolved, decimals: Decimals) -> BucketRules {
    let limits = rules
        .limits
        .iter()
        .map(|named| (named.name.clone(), named.limit.clone()));
    BucketRules {
        limits: limits.collect(),
        mode: rules.mode,
        cascade: rules.cascade,
        metered: (!rules.metered).then_some(false),
        prefetch: rules.prefetch,
        counts_toward: rules.counts_toward,
        prices: rules.prices.0,
        decimals,
        shards: rules.limits.shards(),
    }
}
