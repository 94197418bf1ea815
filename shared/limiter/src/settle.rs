//! Settle, release and record: charges that cannot be refused, each applied exactly once.

use futures_util::future::BoxFuture;
use futures_util::future::try_join_all;
use weir_rules::{Amounts, BucketId, Count, Counts, Invalid, Namespace, Request, Settlement, Time};
use weir_store::{Read, digest};

use crate::amend::Amendment;
use crate::commit::KEY_LIFETIME;
use crate::lease::{Lease, Leased, Sealed};
use crate::{Error, Limiter, bucket::Bucket, call::Call};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settled {
    /// The same had been applied before, so nothing changed.
    pub replayed: bool,
}

impl Limiter {
    /// Corrects a lease's requests, by position, to their true totals. A unit that is left out stays as acquired.
    pub fn settle<'a>(
        &'a self,
        namespace: &'a Namespace,
        lease: &'a str,
        consumed: &'a [Amounts],
    ) -> BoxFuture<'a, Result<Settled, Error>> {
        Box::pin(async move {
            let call = Call::new(self);
            call.run(async {
                let lease = call.open_lease(namespace, lease).await?;
                if consumed.len() > lease.requests.len() {
                    let problem = format!(
                        "also: the lease has {} further requests, not {}",
                        lease.requests.len() - 1,
                        consumed.len() - 1
                    );
                    return Err(Invalid(problem).into());
                }
                let mut totals = lease.requests.clone();
                totals
                    .iter_mut()
                    .zip(consumed)
                    .for_each(|(total, consumed)| total.extend(consumed.clone()));
                call.settle(namespace, &lease, totals).await
            })
            .await
        })
    }

    /// Settles everything at 0.
    pub fn release<'a>(
        &'a self,
        namespace: &'a Namespace,
        lease: &'a str,
    ) -> BoxFuture<'a, Result<Settled, Error>> {
        Box::pin(async move {
            let call = Call::new(self);
            call.run(async {
                let lease = call.open_lease(namespace, lease).await?;
                call.settle(
                    namespace,
                    &lease,
                    vec![Amounts::new(); lease.requests.len()],
                )
                .await
            })
            .await
        })
    }

    /// Charges for work that is already done, whatever the balance, and though the entity is disabled.
    pub fn record<'a>(
        &'a self,
        namespace: &'a Namespace,
        requests: &'a [Request],
        idempotency_key: Option<&'a [u8]>,
    ) -> BoxFuture<'a, Result<Settled, Error>> {
        Box::pin(async move {
            let call = Call::new(self);
            call.run(async {
                let first = requests
                    .first()
                    .ok_or_else(|| Invalid("there is no request to record".into()))?;
                let once = call.keyed(
                    namespace,
                    "record",
                    &first.entity,
                    idempotency_key,
                    &requests,
                );
                let claims = match call.reach(namespace, requests).await {
                    Err(error) if idempotency_key.is_some() => {
                        return call.repeated_or(error, &once, Error::KeyReused).await;
                    }
                    reach => reach?.claims,
                };
                let amendments = claims.into_iter().map(|claim| {
                    let extra = if claim.bypassed {
                        Amounts::new()
                    } else {
                        claim.amounts
                    };
                    Amendment::settling(
                        claim.bucket,
                        Settlement {
                            extra,
                            ..Settlement::default()
                        },
                        claim.counts,
                        None,
                    )
                });
                call.amend(once, amendments.collect(), Error::KeyReused)
                    .await
            })
            .await
        })
    }
}

impl<'a> Call<'a> {
    async fn open_lease(&self, namespace: &Namespace, token: &str) -> Result<Lease, Error> {
        let sealed = Sealed::read(token).ok_or(Error::InvalidLease)?;
        let mut keys = self.signing_keys(namespace, Read::Eventual).await?;
        if sealed.key > keys.newest() {
            keys = self.signing_keys(namespace, Read::Consistent).await?;
        }
        sealed.open(namespace, &keys).ok_or(Error::InvalidLease)
    }

    async fn settle(
        &'a self,
        namespace: &Namespace,
        lease: &Lease,
        totals: Vec<Amounts>,
    ) -> Result<Settled, Error> {
        let spent = |total: &Amounts| {
            total
                .clone()
                .into_iter()
                .filter(|(_, amount)| *amount > 0)
                .collect::<Amounts>()
        };
        let asked = digest(&totals.iter().map(spent).collect::<Vec<_>>());
        let expires_at = Time::from_millis(lease.expires_at);
        // The marker outlasts the lease, and any Idempotency-Key that could hand the lease out again.
        let once = self.once(
            Lease::marker(&lease.id, namespace),
            asked,
            expires_at + KEY_LIFETIME,
        );
        if self.now > expires_at {
            // Whoever repeats a settlement that came in time must not be told that the estimate stands.
            return self
                .repeated_or(
                    Error::LeaseExpired(expires_at),
                    &once,
                    Error::AlreadySettled,
                )
                .await;
        }
        let amendment = |leased| self.amendment(namespace, leased, &lease.requests, &totals);
        match try_join_all(lease.buckets.iter().map(amendment)).await {
            Ok(amendments) => {
                self.amend(
                    once,
                    amendments.into_iter().flatten().collect(),
                    Error::AlreadySettled,
                )
                .await
            }
            Err(error) => self.repeated_or(error, &once, Error::AlreadySettled).await,
        }
    }

    /// What a settlement changes in one bucket, if anything.
    async fn amendment(
        &'a self,
        namespace: &Namespace,
        leased: &Leased,
        acquired: &[Amounts],
        totals: &[Amounts],
    ) -> Result<Option<Amendment<'a>>, Error> {
        let id = BucketId {
            namespace: namespace.clone(),
            entity: leased.entity.clone(),
            resource: leased.resource.clone(),
        };
        let (mut counts, mut added) = (Counts::new(), Amounts::new());
        let mut settlement = Settlement {
            charged_in: leased.charged_in.unwrap_or(0),
            ..Settlement::default()
        };
        for path in &leased.paths {
            let (acquired, total) = acquired
                .get(usize::from(path.request))
                .zip(totals.get(usize::from(path.request)))
                .ok_or(Error::InvalidLease)?;
            let amount =
                |amounts: &Amounts, unit| amounts.get(unit).map_or(0, |amount| *amount as i64);
            for unit in total
                .keys()
                .chain(acquired.keys().filter(|unit| !total.contains_key(*unit)))
            {
                let change = amount(total, unit) - amount(acquired, unit);
                counts
                    .entry(unit.clone())
                    .or_default()
                    .add(change.into(), path.direct);
                if leased.charged_in.is_some() {
                    settlement.add(unit, change);
                }
            }
            added.extend(
                total
                    .clone()
                    .into_iter()
                    .filter(|(unit, _)| path.direct && !acquired.contains_key(unit)),
            );
        }
        if !added.is_empty() {
            self.chain(&id, Read::Eventual).await?.check_units(&added)?;
        }
        counts
            .values_mut()
            .for_each(|count| *count = count.netted());
        counts.retain(|_, count| *count != Count::default());
        if counts.is_empty() && settlement.is_empty() {
            return Ok(None);
        }
        let bucket = Bucket::open(self, &id, Read::Eventual).await?;
        Ok(Some(Amendment::settling(
            bucket,
            settlement,
            counts,
            leased.shard,
        )))
    }
}
