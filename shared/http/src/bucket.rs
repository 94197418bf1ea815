//! `GET /bucket`.

use serde_json::{Map, json};
use weir_limiter::Limiter;
use weir_rules::{BucketId, Id};

use crate::reply::{self, Outcome, Problem};
use crate::{Call, answer::Row, query::Query};

pub(crate) async fn get(limiter: &Limiter, call: &Call) -> Outcome {
    let query = Query::read(&call.query, &["entity", "resource"])?;
    let id = BucketId {
        namespace: call.namespace()?,
        entity: query.get("entity")?.ok_or_else(|| Problem::invalid("entity is missing"))?,
        resource: query.get("resource")?.unwrap_or_else(Id::default_resource),
    };
    let bucket = limiter.inspect(&id).await?;
    let terms: Map<_, _> =
        bucket.limits.iter().map(|(limit, standing)| (standing.name.to_string(), json!(limit))).collect();
    reply::json(
        200,
        &json!({
            "entity": id.entity,
            "resource": id.resource,
            "checked_at": bucket.checked_at,
            "shards": bucket.shards,
            "regrouping": bucket.regrouping,
            "rules": {"limits": terms, "shards": bucket.least_shards},
            "limits": bucket.limits.iter().map(|(_, standing)| Row::from(standing)).collect::<Vec<_>>(),
            "shard_states": bucket.states,
        }),
    )
}
