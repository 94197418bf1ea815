//! `GET /bucket`.

use serde_json::{Map, json};
use weir_limiter::Limiter;
use weir_rules::{BucketId, Id};

use crate::reply::{self, Outcome};
use crate::{Call, answer::Row, query::Query};

pub(crate) async fn get(limiter: &Limiter, call: &Call) -> Outcome {
    let query = Query::read(&call.query, &["entity", "resource"])?;
    let id = BucketId {
        namespace: call.namespace()?,
        entity: query.required("entity")?,
        resource: query.get("resource")?.unwrap_or_else(Id::default_resource),
    };
    let bucket = limiter.inspect(&id).await?;
    let rules = &bucket.rules;
    let terms: Map<_, _> = rules
        .limits
        .iter()
        .map(|named| (named.name.to_string(), json!(named.limit)))
        .collect();
    reply::json(
        200,
        &json!({
            "entity": id.entity,
            "resource": id.resource,
            "checked_at": bucket.checked_at,
            "shards": bucket.shards,
            "regrouping": bucket.regrouping,
            "plan": rules.plan,
            "parent": bucket.parent,
            "rules": {
                "limits": terms,
                "mode": rules.mode,
                "cascade": rules.cascade,
                "counts_toward": rules.counts_toward,
                "shards": rules.limits.shards(),
            },
            "limits": bucket.limits.iter().map(Row::from).collect::<Vec<_>>(),
            "shard_states": bucket.states,
        }),
    )
}
