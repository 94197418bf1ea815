//! The keys that sign leases. A namespace's first acquire makes one; every instance reads it from the table.

use std::sync::Arc;

use weir_rules::{Namespace, Time};
use weir_store::{Read, SigningKey, SigningKeys};

use crate::{Error, cache::Cached, call::Call, lease::MAX_LEASE_TTL};

impl Call<'_> {
    /// Empty until a key is made.
    pub async fn signing_keys(
        &self,
        namespace: &Namespace,
        read: Read,
    ) -> Result<Arc<SigningKeys>, Error> {
        let fetch = self.retry(|| self.limiter.store().signing_keys(namespace));
        Ok(self
            .limiter
            .catalog
            .keys
            .get(self, namespace, read, |_| true, fetch)
            .await?
            .value)
    }

    /// `keys`, or the namespace's first if there are none.
    pub async fn or_first_key(
        &self,
        namespace: &Namespace,
        keys: Arc<SigningKeys>,
    ) -> Result<Arc<SigningKeys>, Error> {
        if keys.newest() > 0 {
            return Ok(keys);
        }
        let first = rotated(&keys, self.now, false)?;
        let add = self.retry(|| self.limiter.store().add_signing_key(namespace, &first));
        let any = |cached: &Cached<SigningKeys>| cached.value.newest() > 0;
        Ok(self
            .limiter
            .catalog
            .keys
            .get(self, namespace, Read::Eventual, any, add)
            .await?
            .value)
    }
}

/// `keys` behind a new one. An old key stays while a lease that it signed can be open, unless it is revoked.
pub fn rotated(keys: &SigningKeys, now: Time, revoke: bool) -> Result<SigningKeys, Error> {
    let mut secret = [0; 32];
    getrandom::fill(&mut secret)
        .map_err(|cause| Error::Internal(format!("no randomness for a signing key: {cause}")))?;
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
