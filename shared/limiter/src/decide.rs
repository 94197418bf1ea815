//! Acquire and check.

use crate::claim::{Claim, Verdict};
use futures_util::future::try_join;
use weir_rules::{BucketId, Decision, Id, Invalid, Namespace, OnUnavailable, Request};
use weir_store::Read;

use crate::{Error, Limiter, bucket::Bucket, call::Call};

impl Limiter {
    /// Charges a request if it fits.
    pub async fn acquire(&self, namespace: &Namespace, requests: &[Request]) -> Result<Decision, Error> {
        let call = Call::new(self);
        call.run(call.decide(namespace, requests, true)).await.or_else(|error| call.degrade(namespace, error))
    }

    /// Charges one request for an end user, who may reach public resources only.
    pub async fn acquire_public(&self, namespace: &Namespace, entity: Id, resource: Id) -> Result<Decision, Error> {
        let call = Call::new(self);
        let decided = call.run(async {
            if !call.policy(namespace, Read::Eventual).await?.value.policy.is_public(&resource) {
                return Err(Error::NotPublic(resource));
            }
            call.decide(namespace, &[Request::new(entity, resource, Default::default())], true).await
        });
        decided.await.or_else(|error| call.degrade(namespace, error))
    }

    /// What `acquire` would answer now. It writes nothing.
    pub async fn check(&self, namespace: &Namespace, requests: &[Request]) -> Result<Decision, Error> {
        let call = Call::new(self);
        call.run(call.decide(namespace, requests, false)).await
    }
}

impl Call<'_> {
    async fn decide(&self, namespace: &Namespace, requests: &[Request], charge: bool) -> Result<Decision, Error> {
        let [Request { entity, resource, consume }] = requests else {
            return Err(Invalid("a call takes exactly one request".into()).into());
        };
        let id = BucketId { namespace: namespace.clone(), entity: entity.clone(), resource: resource.clone() };
        let (in_force, record) =
            try_join(self.policy(namespace, Read::Eventual), self.entity(&id, Read::Eventual)).await?;
        let read_at = in_force.read_at.min(record.read_at);
        let (in_force, record) = (in_force.value, record.value.record.as_ref());
        let limits = in_force.policy.limits(record, resource);
        if limits.is_empty() {
            return Err(Error::NoPolicy { namespace: id.namespace, entity: id.entity, resource: id.resource });
        }
        let own = |unit: &weir_rules::Name| record.is_some_and(|record| record.scope.units().any(|own| own == *unit));
        if let Some(unit) = consume.keys().find(|unit| !in_force.units.contains(*unit) && !own(unit)) {
            return Err(Error::UnknownUnit(unit.clone()));
        }
        let claims = &mut [Claim { bucket: Bucket::new(self, id, limits, read_at), amounts: consume.clone() }];
        let Verdict { wait_ms: retry_after_ms, limits } =
            if charge { self.charge(claims).await?.0 } else { self.check(claims).await? };
        let allowed = retry_after_ms == 0;
        Ok(Decision {
            allowed,
            degraded: false,
            retry_after_ms,
            checked_at: self.now,
            policy_revision: in_force.revision,
            limits,
        })
    }

    /// Admits without a charge if the table is down and the last policy seen allows that.
    fn degrade(&self, namespace: &Namespace, error: Error) -> Result<Decision, Error> {
        let last = self.limiter.catalog.last_policy(namespace);
        let said = last.as_ref().and_then(|last| last.policy.on_unavailable);
        match (&error, said.unwrap_or(self.limiter.settings().on_unavailable)) {
            (Error::Unavailable(_), OnUnavailable::Allow) => Ok(Decision {
                allowed: true,
                degraded: true,
                retry_after_ms: 0,
                checked_at: self.now,
                policy_revision: last.map_or(0, |last| last.revision),
                limits: vec![],
            }),
            _ => Err(error),
        }
    }
}
