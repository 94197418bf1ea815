//! Rotating the key that signs leases.

use weir_limiter::rotated;
use weir_rules::Namespace;
use weir_store::retrying;

use crate::{Control, Error};

impl Control {
    /// Signs with a new key from now on, and gives its number. Open leases stay valid unless `revoke` is set.
    pub async fn rotate_key(&self, namespace: &Namespace, revoke: bool) -> Result<u32, Error> {
        let mut stored = retrying(|| self.store.signing_keys(namespace)).await?;
        loop {
            let next = rotated(&stored, self.limiter.now(), revoke)?;
            stored = retrying(|| self.store.add_signing_key(namespace, &next)).await?;
            if stored == next {
                self.limiter.forget(namespace);
                return Ok(stored.newest());
            }
        }
    }
}
