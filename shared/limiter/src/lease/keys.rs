//! The keys that sign leases. A namespace's first acquire makes one; every instance reads it from the table.

use std::sync::Arc;

use weir_rules::{Namespace, Time};
use weir_store::{Read, SigningKey, SigningKeys};

use super::token::{Lease, MAX_LEASE_TTL, Unverified};
use crate::catalog::Catalog;
use crate::context::Context;
use crate::error::Error;

/// The namespace's keys, with a first one made if it has none.
pub(crate) async fn keys_to_sign(
    cx: &Context,
    catalog: &Catalog,
    namespace: &Namespace,
) -> Result<Arc<SigningKeys>, Error> {
    let keys = catalog.signing_keys(cx, namespace, Read::Eventual).await?;
    if keys.newest() > 0 {
        return Ok(keys);
    }
    catalog
        .add_first_key(cx, namespace, &rotated(&keys, cx.now, false)?)
        .await
}

/// The lease in a token, if one of the namespace's keys signed it.
pub(crate) async fn open(
    cx: &Context,
    catalog: &Catalog,
    namespace: &Namespace,
    token: &str,
) -> Result<Lease, Error> {
    let token = Unverified::read(token).ok_or(Error::InvalidLease)?;
    let mut keys = catalog.signing_keys(cx, namespace, Read::Eventual).await?;
    if token.key > keys.newest() {
        keys = catalog
            .signing_keys(cx, namespace, Read::Consistent)
            .await?;
    }
    token.open(namespace, &keys).ok_or(Error::InvalidLease)
}

/// `keys` behind a new one. An old key stays while a lease that it signed can be open, unless it is revoked.
pub fn rotated(keys: &SigningKeys, now: Time, revoke: bool) -> Result<SigningKeys, Error> {
    let mut secret = [0; 32];
    getrandom::fill(&mut secret).map_err(|cause| {
        Error::Internal(format!("no randomness for a signing key: {cause}").into())
    })?;
    let mut next = vec![SigningKey {
        number: keys.newest() + 1,
        secret,
        created_at: now,
    }];
    for key in keys.0.iter().filter(|_| !revoke) {
        if next
            .last()
            .is_some_and(|successor| now - successor.created_at < MAX_LEASE_TTL + Time::HOUR)
        {
            next.push(key.clone());
        }
    }
    Ok(SigningKeys(next))
}
