//! A bucket laid open, for whoever operates the limiter.

use std::collections::BTreeMap;

use serde::Serialize;
use weir_rules::{Amounts, BucketId, Decimals, Id, LimitStatus, Name, Quantity, Resolved, Time};
use weir_store::Read;

use crate::bucket::{Bucket, Env};
use crate::error::Error;

#[derive(Clone, Debug)]
pub struct Inspection {
    pub checked_at: Time,
    /// How many shards it has, or will have once it is first charged.
    pub shards: u8,
    pub rules: Resolved,
    pub decimals: Decimals,
    pub parent: Option<Id>,
    /// The parent's plan, if the entity is on its `child_plan`.
    pub child_plan_of: Option<Name>,
    pub regrouping: bool,
    /// Where each limit stands, over all shards.
    pub limits: Vec<LimitStatus>,
    /// For each limit, what is left of its credit, by expiry.
    pub credits: BTreeMap<Name, BTreeMap<Time, Quantity>>,
    /// For each limit, what is held or was lately spent, by when it comes back.
    pub returns: BTreeMap<Name, BTreeMap<Time, Quantity>>,
    /// The items that are stored and take charges.
    pub states: Vec<ShardState>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ShardState {
    pub shard: u8,
    /// 0 for a shard that no request has opened in this generation.
    pub version: u64,
    pub updated_at: Time,
    /// This shard's part of each balance, by the stored terms.
    pub remaining: BTreeMap<Name, f64>,
}

/// Reads the rules and every shard afresh, and writes nothing.
pub(crate) async fn inspect(env: &Env, id: &BucketId) -> Result<Inspection, Error> {
    let now = env.cx.now;
    let chain = env.chain(id, Read::Consistent).await?;
    let rules = chain.resolve(0, &id.resource);
    let mut bucket = Bucket::new(env, id.clone(), rules.limits.clone(), None);
    bucket.read_whole(Read::Consistent).await?;
    // With a missing plan and no stored terms, what the rest of the policy says is all there is to show.
    if let Ok(in_force) = env
        .limits_in_force(&chain, 0, id, rules.limits.clone())
        .await
    {
        bucket.limits = in_force;
    }
    let outlook = bucket.outlook();
    let limits = outlook.statuses(id, &Amounts::new(), None, now);
    let mut credits = BTreeMap::new();
    let mut returns = BTreeMap::new();
    for (index, limit) in limits.iter().enumerate() {
        credits.insert(limit.name.clone(), outlook.credits(index));
        returns.insert(limit.name.clone(), outlook.returns(index));
    }
    let view = bucket.view.lock();
    let state = |shard: Option<u8>| {
        let state = view.state(shard)?;
        Some(ShardState {
            shard: shard.unwrap_or(0),
            version: view.item(shard).map_or(0, |item| item.version),
            updated_at: state.updated_at,
            remaining: state.shares(now, chain.decimals()),
        })
    };
    Ok(Inspection {
        checked_at: now,
        shards: if view.root.is_some() {
            view.shard_count()
        } else {
            bucket.limits.shards()
        },
        regrouping: view
            .root
            .as_ref()
            .is_some_and(|root| root.closing.is_some()),
        rules,
        decimals: chain.decimals().clone(),
        parent: chain.parent().cloned(),
        child_plan_of: chain.child_plan_of().cloned(),
        limits,
        credits,
        returns,
        states: view.items().filter_map(state).collect(),
    })
}
