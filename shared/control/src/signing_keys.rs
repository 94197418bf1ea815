//! Rotating the key that signs leases.

use weir_api::{Action, AuditDetails};
use weir_limiter::rotated;
use weir_rules::Namespace;
use weir_store::retrying;

use crate::audit::audit_entry;
use crate::context::Context;
use crate::error::Error;
use crate::retry::{MAX_ATTEMPTS, contended};

pub(crate) async fn rotate(
    context: &Context,
    namespace: &Namespace,
    revoke: bool,
) -> Result<u32, Error> {
    for _ in 0..MAX_ATTEMPTS {
        let next = rotated(
            &retrying(|| context.store.signing_keys(namespace)).await?,
            context.limiter.now(),
            revoke,
        )?;
        let details = AuditDetails {
            key: Some(next.newest()),
            revoke: Some(revoke),
            ..AuditDetails::default()
        };
        let audit = audit_entry(context, namespace, Action::RotateKey, None, details);
        if context
            .store
            .rotate_signing_keys(namespace, &next, &audit)
            .await?
        {
            context.limiter.forget(namespace);
            return Ok(next.newest());
        }
    }
    Err(contended())
}
