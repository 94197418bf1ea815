//! Settle, release and record: what each comes to on each bucket.

use futures_util::future::try_join_all;
use weir_rules::{
    Amounts, Count, Counts, Invalid, Name, Namespace, Quantities, Request, Settlement, Time,
};
use weir_store::Read;

use super::adjust::{self, Adjusted, Adjustment};
use super::charges::{self, BucketCharge};
use super::open_lease;
use super::transaction::{Settled, Transaction};
use crate::bucket::{Bucket, Env};
use crate::error::Error;
use crate::lease::{self, Lease, LeasedBucket};
use crate::pricing::Pricing;
use crate::resolve::{bucket_id, check_unit_count};

/// What a lease's requests are corrected to.
struct Totals {
    /// For each request, before prices.
    sent: Vec<Amounts>,
    pricing: Pricing,
    /// A unit that the policy does not name. It refuses the settlement, unless that is a repeat.
    unknown: Option<Name>,
}

/// Corrects a lease's requests, by position, to their true totals. A unit that is left out stays as acquired.
pub(crate) async fn settle(
    env: &Env,
    namespace: &Namespace,
    token: &str,
    consumed: &[Quantities],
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
    let mut totals = Totals {
        sent: lease.requests.clone(),
        pricing: lease.extras.pricing.clone(),
        unknown: None,
    };
    for (position, consumed) in consumed.iter().enumerate() {
        look_up_new_units(env, namespace, &lease, position, consumed, &mut totals).await?;
        let steps = totals.pricing.steps(position, "consumed", consumed);
        let steps = steps.map_err(|invalid| {
            totals
                .unknown
                .clone()
                .map_or(invalid.into(), Error::UnknownUnit)
        })?;
        totals.sent[position].extend(steps);
    }
    settle_to(env, namespace, lease, &totals).await
}

/// Settles everything at 0.
pub(crate) async fn release(
    env: &Env,
    namespace: &Namespace,
    token: &str,
) -> Result<Settled, Error> {
    let lease = lease::open(&env.cx, &env.catalog, namespace, token).await?;
    let nothing = vec![Amounts::new(); lease.requests.len()];
    settle_in_steps(env, namespace, lease, nothing).await
}

/// Corrects each of a lease's requests to what was `sent`. A unit that is left out goes to 0.
pub(super) async fn settle_in_steps(
    env: &Env,
    namespace: &Namespace,
    lease: Lease,
    sent: Vec<Amounts>,
) -> Result<Settled, Error> {
    let totals = Totals {
        sent,
        pricing: lease.extras.pricing.clone(),
        unknown: None,
    };
    settle_to(env, namespace, lease, &totals).await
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
    let mut transaction =
        Transaction::keyed(cx, namespace, "record", &first.entity, key, &requests);
    let resolution = match charges::resolve(env, namespace, requests).await {
        Err(error) if key.is_some() => {
            return transaction.repeats(&transaction.earlier_or(cx, error).await?);
        }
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
        .metered(charge.metered)
    });
    match adjust::apply(cx, &mut transaction, adjustments.collect()).await? {
        Adjusted::Applied => Ok(Settled { replayed: false }),
        Adjusted::Repeated(earlier) => transaction.repeats(&earlier),
    }
}

/// Finds the decimal places of the units that one request adds to those that it was admitted with or priced in.
async fn look_up_new_units(
    env: &Env,
    namespace: &Namespace,
    lease: &Lease,
    position: usize,
    consumed: &Quantities,
    totals: &mut Totals,
) -> Result<(), Error> {
    let priced = Vec::from_iter(
        lease
            .extras
            .pricing
            .prices_of(position)
            .into_iter()
            .flat_map(|prices| prices.units()),
    );
    let new =
        Vec::from_iter(consumed.keys().filter(|unit| {
            !lease.requests[position].contains_key(*unit) && !priced.contains(unit)
        }));
    let is_own = |leased: &&LeasedBucket| {
        leased
            .paths
            .iter()
            .any(|path| path.direct && usize::from(path.request) == position)
    };
    let Some(own) = lease
        .buckets
        .iter()
        .find(is_own)
        .filter(|_| !new.is_empty())
    else {
        return Ok(());
    };
    let id = bucket_id(namespace, &own.entity, &own.resource);
    let mut chain = env.chain(&id, Read::Eventual).await?;
    if !new.iter().all(|unit| chain.knows(unit)) {
        chain = env.chain(&id, Read::Consistent).await?;
    }
    totals.unknown = totals.unknown.take().or_else(|| {
        new.iter()
            .find(|unit| !chain.knows(unit))
            .map(|unit| (*unit).clone())
    });
    totals.pricing.learn(&chain, new.into_iter());
    Ok(())
}

async fn settle_to(
    env: &Env,
    namespace: &Namespace,
    mut lease: Lease,
    totals: &Totals,
) -> Result<Settled, Error> {
    let cx = &*env.cx;
    let spent = |total: &Amounts| {
        Amounts::from_iter(total.clone().into_iter().filter(|(_, amount)| *amount > 0))
    };
    let asked = Vec::from_iter(totals.sent.iter().map(spent));
    loop {
        let mut transaction = open_lease::transaction(cx, namespace, &lease, &asked);
        let earlier = match adjustments(env, namespace, &lease, totals).await {
            Ok(adjustments) => match adjust::apply(cx, &mut transaction, adjustments).await? {
                Adjusted::Applied => return Ok(Settled { replayed: false }),
                Adjusted::Repeated(earlier) => earlier,
            },
            Err(error) => transaction.earlier_or(cx, error).await?,
        };
        match open_lease::renewed(env, namespace, &earlier).await? {
            Some(renewed) => lease = renewed,
            None => return transaction.repeats(&earlier),
        }
    }
}

async fn adjustments(
    env: &Env,
    namespace: &Namespace,
    lease: &Lease,
    totals: &Totals,
) -> Result<Vec<Adjustment>, Error> {
    if env.cx.now.millis() > lease.expires_at {
        return Err(Error::LeaseExpired(Time::from_millis(lease.expires_at)));
    }
    if let Some(unit) = &totals.unknown {
        return Err(Error::UnknownUnit(unit.clone()));
    }
    let charged = |requests: &[Amounts]| -> Result<Vec<Amounts>, Invalid> {
        requests
            .iter()
            .enumerate()
            .map(|(position, sent)| totals.pricing.charged(position, sent))
            .collect()
    };
    let acquired = charged(&lease.requests)?;
    let settled = charged(&totals.sent)?;
    let mut changes = vec![];
    for (position, leased) in lease.buckets.iter().enumerate() {
        let (mut settlement, counts) = difference(leased, &acquired, &settled)?;
        settlement.receipts = lease
            .extras
            .receipts
            .get(&position)
            .cloned()
            .unwrap_or_default();
        let metered = !lease.extras.unmetered.contains(&position);
        if metered && !counts.is_empty() || !settlement.is_empty() {
            changes.push(async move {
                let bucket = Bucket::open(
                    env,
                    &bucket_id(namespace, &leased.entity, &leased.resource),
                    Read::Eventual,
                )
                .await?;
                Ok(Adjustment::settling(bucket, settlement, counts, leased.shard).metered(metered))
            });
        }
    }
    try_join_all(changes).await
}

/// What a settlement changes in one bucket's limits, and in its usage.
fn difference(
    leased: &LeasedBucket,
    acquired: &[Amounts],
    settled: &[Amounts],
) -> Result<(Settlement, Counts), Error> {
    let mut settlement = Settlement {
        charged_in: leased.charged_in.unwrap_or(0),
        ..Settlement::default()
    };
    let mut counts = Counts::new();
    for path in &leased.paths {
        let position = usize::from(path.request);
        let (acquired, total) = acquired
            .get(position)
            .zip(settled.get(position))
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
    }
    counts.retain(|_, count| {
        *count = count.netted();
        *count != Count::default()
    });
    check_unit_count(&counts)?;
    Ok((settlement, counts))
}
