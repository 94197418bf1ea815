//! Resets and top-ups.

use weir_api::{Action, AuditDetails};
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
    let details = AuditDetails {
        resource: Some(bucket.resource.clone()),
        limits: limits.clone(),
        ..AuditDetails::default()
    };
    let audit = audit_entry(
        context,
        &bucket.namespace,
        Action::Reset,
        Some(&bucket.entity),
        details,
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
    let details = AuditDetails {
        resource: Some(bucket.resource.clone()),
        limit: Some(limit.clone()),
        amount: Some(amount.into()),
        ..AuditDetails::default()
    };
    let audit = audit_entry(
        context,
        &bucket.namespace,
        Action::TopUp,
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
