//! Rotating the key that signs leases.

use serde_json::json;
use weir_limiter::rotated;
use weir_rules::Namespace;
use weir_store::retrying;

use crate::{Control, Error, MAX_RACES, contended};

impl Control {
    /// Signs with a new key from now on, and gives its number. Open leases stay valid unless `revoke` is set.
    pub async fn rotate_key(&self, namespace: &Namespace, revoke: bool) -> Result<u32, Error> {
        for _ in 0..MAX_RACES {
            let next = rotated(
                &retrying(|| self.store.signing_keys(namespace)).await?,
                self.limiter.now(),
                revoke,
            )?;
            let audit = self.audit(
                namespace,
                "rotate-key",
                None,
                json!({"key": next.newest(), "revoke": revoke}),
            );
            if self
                .store
                .rotate_signing_keys(namespace, &next, &audit)
                .await?
            {
                self.limiter.forget(namespace);
                return Ok(next.newest());
            }
        }
        Err(contended())
    }
}
