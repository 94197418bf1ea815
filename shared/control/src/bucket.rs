//! Resets and top-ups.

use serde_json::json;
use weir_limiter::Settled;
use weir_rules::{BucketId, Edit, Name};

use crate::audit::audit_entry;
use crate::context::Context;
use crate::error::Error;

pub(crate) async fn reset(
    context: &Context,
    bucket: &BucketId,
    limits: Option<Vec<Name>>,
) -> Result<(), Error> {
    let audit = audit_entry(
        context,
        &bucket.namespace,
        "reset",
        Some(&bucket.entity),
        json!({"resource": bucket.resource, "limits": limits}),
    );
    context
        .limiter
        .edit(bucket, Edit::Reset { limits }, None, audit)
        .await?;
    Ok(())
}

pub(crate) async fn top_up(
    context: &Context,
    bucket: &BucketId,
    limit: Name,
    amount: u64,
    idempotency_key: Option<&[u8]>,
) -> Result<Settled, Error> {
    let details = json!({"resource": bucket.resource, "limit": limit, "amount": amount});
    let audit = audit_entry(
        context,
        &bucket.namespace,
        "top-up",
        Some(&bucket.entity),
        details,
    );
    Ok(context
        .limiter
        .edit(
            bucket,
            Edit::TopUp { limit, amount },
            idempotency_key,
            audit,
        )
        .await?)
}
