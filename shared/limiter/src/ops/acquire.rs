//! Acquire: from a call's requests to its charges and its lease.

use weir_rules::{Decision, Id, Invalid, Kind, Namespace, Policy, Request, Time};
use weir_store::Read;

use super::charge_loop::ChargeLoop;
use super::charges::{self, Charges};
use super::replay::replay;
use super::transaction::Transaction;
use super::{prefetch, refusal};
use crate::bucket::Env;
use crate::error::Error;
use crate::lease::{self, DEFAULT_LEASE_TTL, Extras, Lease, MAX_LEASE_TTL};
use crate::resolve::bucket_id;

#[derive(Clone, Copy, Debug, Default)]
pub struct AcquireOptions<'a> {
    /// How long the lease can be settled for: 7 days at most. Unless given, an hour or any longer `timeout` of its holds.
    pub lease_ttl_s: Option<u64>,
    /// A repeat with the same key gets the first answer again, and is not charged.
    pub idempotency_key: Option<&'a [u8]>,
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

pub(crate) async fn acquire(
    env: &Env,
    namespace: &Namespace,
    requests: &[Request],
    options: AcquireOptions<'_>,
) -> Result<Decision, Error> {
    let cx = &*env.cx;
    let ttl = options.lease_ttl()?;
    let mut transaction = None;
    if let Some(first) = requests.first() {
        env.warm_up(&bucket_id(namespace, &first.entity, &first.resource))
            .await?;
        let keyed = |key| {
            Transaction::keyed(
                cx,
                namespace,
                "acquire",
                &first.entity,
                Some(key),
                &(requests, ttl),
            )
        };
        transaction = options.idempotency_key.map(keyed);
    }
    // A repeat is answered as the first was, whatever has become of the policy since.
    if let Some(transaction) = &transaction
        && let Some(earlier) = transaction.earlier(cx).await?
    {
        return Box::pin(replay(cx, namespace, transaction, &earlier)).await;
    }
    let mut charges = Charges::open(env, charges::resolve(env, namespace, requests).await?)?;
    // A flood of refusals has no need to keep the signing key fresh.
    if transaction.is_none()
        && let Some(refusal) = refusal::find(cx, &mut charges).await?
    {
        return Ok(refusal);
    }
    let keys = lease::keys_to_sign(cx, &env.catalog, namespace).await?;
    // A lease that expired before its holds could not free them.
    let ttl = match options.lease_ttl_s {
        Some(_) => ttl,
        None => longest_timeout(&charges).clamp(ttl, MAX_LEASE_TTL),
    };
    let lease = Lease {
        id: cx.instance.random_id(),
        expires_at: (cx.now + ttl).millis(),
        requests: std::mem::take(&mut charges.sent),
        buckets: vec![],
        extras: Extras {
            ttl: Some(ttl).filter(|ttl| *ttl != DEFAULT_LEASE_TTL),
            pricing: std::mem::take(&mut charges.pricing),
            ..Extras::default()
        },
    };
    decide(ChargeLoop {
        cx,
        namespace,
        charges,
        transaction,
        lease: Some((lease, keys)),
    })
    .await
}

async fn decide(mut charging: ChargeLoop<'_>) -> Result<Decision, Error> {
    let decision = Box::pin(charging.run()).await?;
    if decision.allowed {
        charging.charges.list.iter().for_each(prefetch::admitted);
    }
    // A decision from memory waits for nothing, so a caller in a loop could keep its thread from returning the batch.
    tokio::task::coop::consume_budget().await;
    Ok(decision)
}

/// Of the concurrency limits that a call reaches, in milliseconds.
fn longest_timeout(charges: &Charges) -> i64 {
    let limits = charges
        .list
        .iter()
        .flat_map(|charge| charge.bucket.limits.iter());
    let timeouts = limits.filter_map(|named| match named.limit.kind() {
        Kind::Concurrent(concurrent) => Some(concurrent.timeout.millis()),
        _ => None,
    });
    timeouts.max().unwrap_or(0)
}

/// Charges one request for an end user, who may reach public resources only.
pub(crate) async fn acquire_public(
    env: &Env,
    namespace: &Namespace,
    request: &Request,
) -> Result<Decision, Error> {
    let cx = &*env.cx;
    require_public(
        &env.catalog
            .policy(cx, namespace, Read::Eventual)
            .await?
            .value
            .policy,
        &request.resource,
    )?;
    let mut charges = Charges::open(
        env,
        charges::resolve(env, namespace, std::slice::from_ref(request)).await?,
    )?;
    if let Some(refusal) = refusal::find(cx, &mut charges).await? {
        return Ok(refusal);
    }
    decide(ChargeLoop {
        cx,
        namespace,
        charges,
        transaction: None,
        lease: None,
    })
    .await
}

pub(crate) fn require_public(policy: &Policy, resource: &Id) -> Result<(), Error> {
    if policy.is_public(resource) {
        Ok(())
    } else {
        Err(Error::NotPublic(resource.clone()))
    }
}
