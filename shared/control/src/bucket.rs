//! Resets and top-ups.

use serde_json::json;
use weir_limiter::Settled;
use weir_rules::{BucketId, Edit, Name};

use crate::{Control, Error};

impl Control {
    /// Fills the named limits, or all, and forgives their debt. Usage, shards and the parent are untouched.
    pub async fn reset(&self, bucket: &BucketId, limits: Option<Vec<Name>>) -> Result<(), Error> {
        let audit = self.audit(
            &bucket.namespace,
            "reset",
            Some(&bucket.entity),
            json!({"resource": bucket.resource, "limits": limits}),
        );
        self.limiter
            .edit(bucket, Edit::Reset { limits }, None, audit)
            .await?;
        Ok(())
    }

    /// A quota gains `amount` until its next reset, and a rate limit gains it up to its capacity.
    pub async fn top_up(
        &self,
        bucket: &BucketId,
        limit: Name,
        amount: u64,
        idempotency_key: Option<&[u8]>,
    ) -> Result<Settled, Error> {
        let details = json!({"resource": bucket.resource, "limit": limit, "amount": amount});
        let audit = self.audit(&bucket.namespace, "top-up", Some(&bucket.entity), details);
        Ok(self
            .limiter
            .edit(
                bucket,
                Edit::TopUp { limit, amount },
                idempotency_key,
                audit,
            )
            .await?)
    }
}
