//! Resets and top-ups.

use weir_api::{Action, AuditDetails, Expires};
use weir_limiter::{Expiry, TopUp, ToppedUp};
use weir_rules::{BucketId, Name, Quantity};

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
    Ok(context.limiter.reset(bucket, limits, audit).await?)
}

pub(crate) async fn top_up(
    context: &Context,
    bucket: &BucketId,
    limit: Name,
    amount: Quantity,
    expires: Expires,
    idempotency_key: Option<&[u8]>,
) -> Result<ToppedUp, Error> {
    let details = AuditDetails {
        resource: Some(bucket.resource.clone()),
        limit: Some(limit.clone()),
        // An entry holds it as a float, which keeps the 15 digits that an amount can have.
        amount: Some(amount.into()),
        expires: Some(expires).filter(|expires| *expires != Expires::Reset),
        ..AuditDetails::default()
    };
    let audit = audit_entry(
        context,
        &bucket.namespace,
        Action::TopUp,
        Some(&bucket.entity),
        details,
    );
    let expires = match expires {
        Expires::Reset => Expiry::Reset,
        Expires::Never => Expiry::Never,
        Expires::At(time) => Expiry::At(time),
    };
    let top_up = TopUp {
        limit,
        amount,
        expires,
    };
    Ok(context
        .limiter
        .top_up(bucket, top_up, idempotency_key, audit)
        .await?)
}
