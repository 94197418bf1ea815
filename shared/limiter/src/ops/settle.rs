//! Settle, release and record: what each comes to on each bucket.

use futures_util::future::try_join_all;
use weir_rules::{Amounts, Count, Counts, Invalid, Namespace, Request, Settlement, Time};
use weir_store::Read;

use super::adjust::{self, Adjustment};
use super::charges::{self, BucketCharge};
use super::transaction::{KEY_LIFETIME, Settled, Transaction};
use crate::bucket::{Bucket, Env};
use crate::error::Error;
use crate::lease::{self, Lease, LeasedBucket};
use crate::resolve::bucket_id;

/// Corrects a lease's requests, by position, to their true totals. A unit that is left out stays as acquired.
pub(crate) async fn settle(
    env: &Env,
    namespace: &Namespace,
    token: &str,
    consumed: Vec<Amounts>,
) -> Result<Settled, Error> {
    let lease = lease::open(&env.cx, &env.catalog, namespace, token).await?;
    if consumed.len() > lease.requests.len() {
        let problem = format!(
            "also: the lease has {} further requests, not {}",
            lease.requests.len() - 1,
            consumed.len() - 1
        );
        return Err(Invalid(problem).into());
    }
    let mut totals = lease.requests.clone();
    for (total, consumed) in totals.iter_mut().zip(consumed) {
        total.extend(consumed);
    }
    settle_to(env, namespace, &lease, &totals).await
}

/// Settles everything at 0.
pub(crate) async fn release(
    env: &Env,
    namespace: &Namespace,
    token: &str,
) -> Result<Settled, Error> {
    let lease = lease::open(&env.cx, &env.catalog, namespace, token).await?;
    settle_to(
        env,
        namespace,
        &lease,
        &vec![Amounts::new(); lease.requests.len()],
    )
    .await
}

/// Charges for work that is already done, whatever the balance, and though the entity is disabled.
pub(crate) async fn record(
    env: &Env,
    namespace: &Namespace,
    requests: &[Request],
    key: Option<&[u8]>,
) -> Result<Settled, Error> {
    let cx = &*env.cx;
    let first = requests
        .first()
        .ok_or_else(|| Invalid("there is no request to record".into()))?;
    let transaction = Transaction::keyed(cx, namespace, "record", &first.entity, key, &requests);
    let resolution = match charges::resolve(env, namespace, requests).await {
        Err(error) if key.is_some() => return transaction.repeated_or(cx, error).await,
        resolution => resolution?,
    };
    let adjustments = resolution.charges.into_iter().map(|charge| {
        let BucketCharge { charge, bucket, .. } = BucketCharge::new(env, charge);
        let extra = charge.amounts_to_debit().cloned().unwrap_or_default();
        Adjustment::settling(
            bucket,
            Settlement {
                extra,
                ..Settlement::default()
            },
            charge.counts,
            None,
        )
    });
    adjust::apply(cx, transaction, adjustments.collect()).await
}

async fn settle_to(
    env: &Env,
    namespace: &Namespace,
    lease: &Lease,
    totals: &[Amounts],
) -> Result<Settled, Error> {
    let cx = &*env.cx;
    let spent = |total: &Amounts| {
        Amounts::from_iter(total.clone().into_iter().filter(|(_, amount)| *amount > 0))
    };
    let asked = Vec::from_iter(totals.iter().map(spent));
    let expires_at = Time::from_millis(lease.expires_at);
    // The marker outlasts the lease, and any Idempotency-Key that could hand the lease out again.
    let marker = Lease::marker(&lease.id, namespace);
    let transaction = Transaction::new(
        cx,
        marker,
        &asked,
        expires_at + KEY_LIFETIME,
        Error::AlreadySettled,
    );
    if cx.now > expires_at {
        return transaction
            .repeated_or(cx, Error::LeaseExpired(expires_at))
            .await;
    }
    let adjustment = |leased| adjustment(env, namespace, leased, &lease.requests, totals);
    match try_join_all(lease.buckets.iter().map(adjustment)).await {
        Ok(adjustments) => {
            adjust::apply(cx, transaction, adjustments.into_iter().flatten().collect()).await
        }
        Err(error) => transaction.repeated_or(cx, error).await,
    }
}

/// What a settlement changes in one bucket, if anything.
async fn adjustment(
    env: &Env,
    namespace: &Namespace,
    leased: &LeasedBucket,
    acquired: &[Amounts],
    totals: &[Amounts],
) -> Result<Option<Adjustment>, Error> {
    let id = bucket_id(namespace, &leased.entity, &leased.resource);
    let mut settlement = Settlement {
        charged_in: leased.charged_in.unwrap_or(0),
        ..Settlement::default()
    };
    let mut counts = Counts::new();
    let mut new_units = Amounts::new();
    for path in &leased.paths {
        let position = usize::from(path.request);
        let (acquired, total) = acquired
            .get(position)
            .zip(totals.get(position))
            .ok_or(Error::InvalidLease)?;
        let amount = |amounts: &Amounts, unit| amounts.get(unit).map_or(0, |amount| *amount as i64);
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
        new_units.extend(
            total
                .clone()
                .into_iter()
                .filter(|(unit, _)| path.direct && !acquired.contains_key(unit)),
        );
    }
    if !new_units.is_empty() {
        env.chain(&id, Read::Eventual)
            .await?
            .check_units(&new_units)?;
    }
    counts.retain(|_, count| {
        *count = count.netted();
        *count != Count::default()
    });
    if counts.is_empty() && settlement.is_empty() {
        return Ok(None);
    }
    let bucket = Bucket::open(env, &id, Read::Eventual).await?;
    Ok(Some(Adjustment::settling(
        bucket,
        settlement,
        counts,
        leased.shard,
    )))
}
