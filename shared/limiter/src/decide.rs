//! Acquire and check.

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, future::try_join3};
use weir_rules::{
    BucketId, Decision, Id, Invalid, LimitStatus, Namespace, OnUnavailable, Policy, Request, Time,
};
use weir_store::Read;

use crate::claim::{Claim, Verdict};
use crate::commit::Once;
use crate::lease::{DEFAULT_LEASE_TTL, Lease, Leased, MAX_LEASE_TTL};
use crate::replay::{Admission, Keyed};
use crate::{Error, Limiter, call::Call, reach::Reach, take::Part};

#[derive(Clone, Copy, Debug, Default)]
pub struct AcquireOptions<'a> {
    /// How long the lease can be settled for: an hour unless given, and 7 days at most.
    pub lease_ttl_s: Option<u64>,
    /// A repeat with the same key gets the first answer again, and is not charged.
    pub idempotency_key: Option<&'a [u8]>,
}

impl Limiter {
    /// Charges all the requests if they fit, or none.
    pub async fn acquire(
        &self,
        namespace: &Namespace,
        requests: &[Request],
    ) -> Result<Decision, Error> {
        self.acquire_with(namespace, requests, AcquireOptions::default())
            .await
    }

    pub fn acquire_with<'a>(
        &'a self,
        namespace: &'a Namespace,
        requests: &'a [Request],
        options: AcquireOptions<'a>,
    ) -> BoxFuture<'a, Result<Decision, Error>> {
        Box::pin(async move {
            let call = Call::new(self);
            call.run(call.acquire(namespace, requests, options))
                .await
                .or_else(|error| {
                    match self.degrade(namespace, requests, error.clone()) {
                        // It may be the repeat of a request that was admitted.
                        Ok(Decision { allowed: false, .. })
                            if options.idempotency_key.is_some() =>
                        {
                            Err(error)
                        }
                        degraded => degraded,
                    }
                })
        })
    }

    /// Charges one request for an end user, who may reach public resources only and gets no lease.
    pub fn acquire_public<'a>(
        &'a self,
        namespace: &'a Namespace,
        entity: Id,
        resource: Id,
    ) -> BoxFuture<'a, Result<Decision, Error>> {
        Box::pin(async move {
            let call = Call::new(self);
            let requests = [Request::new(entity, resource.clone(), Default::default())];
            let public = |policy: &Policy| {
                if policy.is_public(&resource) {
                    Ok(())
                } else {
                    Err(Error::NotPublic(resource.clone()))
                }
            };
            let decided = call.run(async {
                public(&call.policy(namespace, Read::Eventual).await?.value.policy)?;
                let mut reach = call.reach(namespace, &requests).await?.permitted()?;
                let revision = reach.policy_revision;
                let admit = |_: &[Claim], limits, _| Admission {
                    decision: call.decision(revision, Verdict { wait_ms: 0, limits }),
                    lease_id: [0; 16],
                };
                call.decide(namespace, revision, &mut reach.claims, None, admit)
                    .await
            });
            decided.await.or_else(|error| {
                self.catalog
                    .last_policy(namespace)
                    .map_or(Ok(()), |last| public(&last.policy))?;
                self.degrade(namespace, &requests, error)
            })
        })
    }

    /// Admits without a charge if the table is down and the last policy seen allows that.
    /// An entity that was last known to be blocked or disabled is still refused, and so is a bucket that was last seen
    /// to be spent.
    fn degrade(
        &self,
        namespace: &Namespace,
        requests: &[Request],
        error: Error,
    ) -> Result<Decision, Error> {
        let last = self.catalog.last_policy(namespace);
        let said = last.as_ref().and_then(|last| last.policy.on_unavailable);
        if !matches!(error, Error::Unavailable(_))
            || said.unwrap_or(self.settings().on_unavailable) == OnUnavailable::Block
        {
            return Err(error);
        }
        let mut call = Call::new(self);
        call.offline = true;
        if last.is_some()
            && let Some(Ok(reach)) = call.reach(namespace, requests).now_or_never()
        {
            let Reach {
                mut claims,
                policy_revision,
                ..
            } = reach.permitted()?;
            claims.retain(|claim| claim.bucket.view.lock().root.is_some());
            let verdict = call.verdict(&claims)?;
            if verdict.wait_ms > 0 {
                return Ok(call.decision(policy_revision, verdict));
            }
        }
        let admitted = call.decision(
            last.map_or(0, |last| last.revision),
            Verdict {
                wait_ms: 0,
                limits: vec![],
            },
        );
        Ok(Decision {
            degraded: true,
            ..admitted
        })
    }

    /// What `acquire` would answer now. It writes nothing.
    pub fn check<'a>(
        &'a self,
        namespace: &'a Namespace,
        requests: &'a [Request],
    ) -> BoxFuture<'a, Result<Decision, Error>> {
        Box::pin(async move {
            let call = Call::new(self);
            call.run(async {
                let mut reach = call.reach(namespace, requests).await?.permitted()?;
                Ok(call.decision(reach.policy_revision, call.check(&mut reach.claims).await?))
            })
            .await
        })
    }
}

impl AcquireOptions<'_> {
    /// In milliseconds.
    pub fn lease_ttl(&self) -> Result<i64, Invalid> {
        let most = (MAX_LEASE_TTL / Time::SECOND) as u64;
        match self.lease_ttl_s {
            None => Ok(DEFAULT_LEASE_TTL),
            Some(seconds) if (1..=most).contains(&seconds) => Ok(seconds as i64 * Time::SECOND),
            Some(seconds) => Err(Invalid(format!(
                "lease_ttl_s: must be from 1 to {most} (7 days), not {seconds}"
            ))),
        }
    }
}

impl Reach<'_> {
    fn permitted(mut self) -> Result<Self, Error> {
        self.forbidden.take().map_or(Ok(self), Err)
    }
}

impl Call<'_> {
    async fn acquire(
        &self,
        namespace: &Namespace,
        requests: &[Request],
        options: AcquireOptions<'_>,
    ) -> Result<Decision, Error> {
        let ttl = options.lease_ttl()?;
        self.warm_up(namespace, requests).await?;
        let keyed = options.idempotency_key.zip(requests.first());
        let once = keyed.map(|(key, first)| {
            self.keyed(
                namespace,
                "acquire",
                &first.entity,
                Some(key),
                &(requests, ttl),
            )
        });
        // A repeat is answered as the first was, whatever has become of the policy since.
        if let Some(once) = &once
            && let Some(marker) = self.marker(&once.id).await?
        {
            return self.replay(namespace, once, marker).await;
        }
        let Reach {
            mut claims,
            policy_revision,
            ..
        } = self.reach(namespace, requests).await?.permitted()?;
        // A flood of refusals has no need to keep the signing key fresh.
        if once.is_none()
            && let Some(refusal) = self.refusal(&mut claims).await?
        {
            return Ok(self.decision(policy_revision, refusal));
        }
        let keys = self.signing_keys(namespace, Read::Eventual).await?;
        let (keys, lease_id) = (
            self.or_first_key(namespace, keys).await?,
            self.limiter.random_id(),
        );
        let admit = |claims: &[Claim], limits: Vec<LimitStatus>, counted: Vec<Part>| {
            let (expires_at, requests) = (
                self.now + ttl,
                requests
                    .iter()
                    .map(|request| request.consume.clone())
                    .collect(),
            );
            let buckets = claims.iter().zip(counted).map(leased).collect();
            let lease = Lease {
                id: lease_id,
                expires_at: expires_at.millis(),
                requests,
                buckets,
            }
            .seal(namespace, &keys);
            let decision = self.decision(policy_revision, Verdict { wait_ms: 0, limits });
            Admission {
                decision: Decision {
                    lease,
                    lease_expires_at: Some(expires_at),
                    ..decision
                },
                lease_id,
            }
        };
        self.decide(namespace, policy_revision, &mut claims, once, admit)
            .await
    }

    /// Charges the claims: in a transaction if they are to apply `once`, and else directly where that is safe.
    async fn decide(
        &self,
        namespace: &Namespace,
        policy_revision: u64,
        claims: &mut [Claim<'_>],
        once: Option<Once>,
        admit: impl Fn(&[Claim], Vec<LimitStatus>, Vec<Part>) -> Admission,
    ) -> Result<Decision, Error> {
        let mut once = match once {
            Some(once) => once,
            // Under throttling a return can fail as easily as a charge, and a transaction needs none.
            None if claims.len() > 1 && claims.iter().any(Claim::is_throttled) => {
                if let Some(refusal) = self.refusal(claims).await? {
                    return Ok(self.decision(policy_revision, refusal));
                }
                self.keyed(namespace, "acquire", &claims[0].bucket.id.entity, None, &())
            }
            None => {
                return Ok(match self.charge(claims).await? {
                    (verdict, Some(counted)) => admit(claims, verdict.limits, counted).decision,
                    (verdict, None) => self.decision(policy_revision, verdict),
                });
            }
        };
        match Box::pin(self.charge_once(claims, &mut once, admit)).await? {
            Keyed::Admitted(decision) => Ok(decision),
            Keyed::Refused(verdict) => Ok(self.decision(policy_revision, verdict)),
            Keyed::Repeated(marker) => self.replay(namespace, &once, marker).await,
        }
    }

    /// An instance's first acquire in a namespace needs three reads, which can share one round trip.
    async fn warm_up(&self, namespace: &Namespace, requests: &[Request]) -> Result<(), Error> {
        if let [
            Request {
                entity, resource, ..
            },
            ..,
        ] = requests
            && self.limiter.catalog.last_policy(namespace).is_none()
        {
            let (id, read) = (
                BucketId {
                    namespace: namespace.clone(),
                    entity: entity.clone(),
                    resource: resource.clone(),
                },
                Read::Eventual,
            );
            Box::pin(try_join3(
                self.policy(namespace, read),
                self.signing_keys(namespace, read),
                self.entity(&id, None, read),
            ))
            .await?;
        }
        Ok(())
    }

    fn decision(&self, policy_revision: u64, Verdict { wait_ms, limits }: Verdict) -> Decision {
        Decision {
            allowed: wait_ms == 0,
            retry_after_ms: wait_ms,
            checked_at: self.now,
            policy_revision,
            limits,
            ..Decision::default()
        }
    }
}

fn leased((claim, counted): (&Claim, Part)) -> Leased {
    Leased {
        entity: claim.bucket.id.entity.clone(),
        resource: claim.bucket.id.resource.clone(),
        paths: claim.paths.clone(),
        charged_in: (!claim.bypassed).then_some(counted.state.terms.generation),
        shard: counted.shard,
    }
}
