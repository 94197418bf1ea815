//! Reads the limits that a run will meet, and charges nothing.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::Value;
use weir_rules::{Limit, Time};

use super::ideal::{Meter, Reading, Start};
use crate::{Failure, client::Client};

const AT_ONCE: usize = 8;

#[derive(Deserialize)]
struct Check {
    checked_at: Time,
    limits: Vec<Standing>,
}

#[derive(Deserialize)]
struct Standing {
    entity: String,
    resource: String,
    name: String,
    capacity: i64,
    requested: i64,
    remaining: i64,
    resets_at: Option<Time>,
    #[serde(default)]
    soft: bool,
    #[serde(default)]
    bypassed: bool,
}

/// Fails if a request cannot be checked. The inner error only says why the ideal is unknown.
pub async fn read(client: &Client, bodies: &[Value]) -> Result<Result<Start, String>, Failure> {
    let checks = stream::iter(bodies)
        .map(|body| client.post("check", body))
        .buffered(AT_ONCE)
        .try_collect()
        .await?;
    Ok(start(client, checks)
        .await
        .map_err(|why| format!("the limits could not be read: {why}")))
}

async fn start(client: &Client, checks: Vec<Value>) -> Result<Start, Failure> {
    let mut checks: Vec<Check> = serde_json::from_value(checks.into())?;
    for check in &mut checks {
        check.limits.retain(|limit| !limit.soft && !limit.bypassed);
    }
    let limits = checks.iter().flat_map(|check| &check.limits);
    let ids: BTreeSet<_> = limits
        .map(|limit| (&limit.entity, &limit.resource))
        .collect();
    let reads = stream::iter(ids).map(|id| async move {
        let bucket = client
            .get(
                "bucket",
                &[("entity", id.0.clone()), ("resource", id.1.clone())],
            )
            .await?;
        Ok::<_, Failure>((id, bucket))
    });
    let buckets: BTreeMap<_, Value> = reads.buffered(AT_ONCE).try_collect().await?;

    let (mut start, mut places) = (Start::default(), BTreeMap::new());
    for check in &checks {
        let mut draws = vec![];
        for &Standing {
            ref entity,
            ref resource,
            ref name,
            capacity,
            requested,
            remaining,
            resets_at,
            ..
        } in &check.limits
        {
            let place = *places
                .entry((entity, resource, name))
                .or_insert(start.meters.len());
            if place == start.meters.len() {
                let limit =
                    Limit::deserialize(&buckets[&(entity, resource)]["rules"]["limits"][name])?;
                let reading = Reading {
                    at: check.checked_at,
                    capacity,
                    remaining,
                    resets_at,
                };
                start.meters.push(Meter::new(
                    format!("{name} of {entity} on {resource}"),
                    &limit,
                    reading,
                ));
            }
            draws.push((place, requested));
        }
        start.draws.push(draws);
    }
    Ok(start)
}
