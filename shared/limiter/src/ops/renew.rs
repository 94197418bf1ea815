//! Renew: starts a lease's holds and its own time afresh.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;
use weir_rules::{Counts, Kind, Name, Namespace, Receipt, Settlement, Time};
use weir_store::{Marker, Read};

use super::adjust::{self, Adjusted, Adjustment};
use super::open_lease::{self, RENEWAL};
use super::transaction::{KEY_LIFETIME, read_marker};
use crate::bucket::{Bucket, Env};
use crate::error::Error;
use crate::lease::{self, DEFAULT_LEASE_TTL, Lease, LeasedBucket};
use crate::resolve::bucket_id;

#[derive(Clone, Debug, PartialEq)]
pub struct Renewed {
    pub lease: String,
    pub lease_expires_at: Time,
    /// When the first of its holds ends, unless it is renewed again.
    pub holds_end_at: Option<Time>,
}

pub(crate) async fn renew(env: &Env, namespace: &Namespace, token: &str) -> Result<Renewed, Error> {
    let cx = &*env.cx;
    let mut lease = lease::open(cx, &env.catalog, namespace, token).await?;
    let marker_id = Lease::marker(&lease.id, namespace);
    loop {
        let outcome = try_renew(env, namespace, &lease).await;
        let marker = match outcome {
            Ok(Ok(renewed)) => return Ok(renewed),
            Ok(Err(marker)) => marker,
            // Another token of the lease may have renewed it, or settled it.
            Err(error @ (Error::LeaseExpired(_) | Error::HoldEnded(_))) => {
                let marker = read_marker(cx, &marker_id).await?;
                marker
                    .filter(|marker| Some(marker.writer) != lease.extras.renewal)
                    .ok_or(error)?
            }
            Err(error) => return Err(error),
        };
        lease = open_lease::renewed(env, namespace, &marker)
            .await?
            .ok_or(Error::AlreadySettled)?;
    }
}

/// The inner error is the marker of whatever has happened to the lease since this token of it.
async fn try_renew(
    env: &Env,
    namespace: &Namespace,
    lease: &Lease,
) -> Result<Result<Renewed, Marker>, Error> {
    let cx = &*env.cx;
    if cx.now.millis() > lease.expires_at {
        return Err(Error::LeaseExpired(Time::from_millis(lease.expires_at)));
    }
    let mut transaction = open_lease::transaction(cx, namespace, lease, &RENEWAL);
    let mut renewed = lease.clone();
    let holds = renewed
        .extras
        .receipts
        .iter_mut()
        .filter_map(|(position, receipts)| {
            Some(move_holds(
                env,
                namespace,
                lease.buckets.get(*position)?,
                receipts,
            ))
        });
    let adjustments = try_join_all(holds).await?.into_iter().flatten().collect();

    let lease_expires_at = cx.now + lease.extras.ttl.unwrap_or(DEFAULT_LEASE_TTL);
    renewed.expires_at = lease_expires_at.millis().max(lease.expires_at);
    renewed.extras.renewal = Some(transaction.marker.writer);
    let keys = lease::keys_to_sign(cx, &env.catalog, namespace).await?;
    let token = renewed.sign(namespace, &keys).ok_or(Error::InvalidLease)?;
    transaction.marker.reply = token.clone();
    transaction.marker.expires_at = Time::from_millis(renewed.expires_at) + KEY_LIFETIME;
    transaction.marker.is_new = true;
    Ok(
        match adjust::apply(cx, &mut transaction, adjustments).await? {
            Adjusted::Applied => Ok(Renewed {
                lease: token,
                lease_expires_at,
                holds_end_at: renewed.holds_end_at(),
            }),
            Adjusted::Repeated(marker) => Err(marker),
        },
    )
}

/// The adjustment that renews one bucket's holds, if it has any. It gives the `receipts` their new times.
async fn move_holds(
    env: &Env,
    namespace: &Namespace,
    leased: &LeasedBucket,
    receipts: &mut BTreeMap<Name, Receipt>,
) -> Result<Option<Adjustment>, Error> {
    let Some(charged_in) = leased
        .charged_in
        .filter(|_| receipts.values().any(|receipt| receipt.held > 0))
    else {
        return Ok(None);
    };
    let bucket = Bucket::open(
        env,
        &bucket_id(namespace, &leased.entity, &leased.resource),
        Read::Eventual,
    )
    .await?;
    bucket.read_whole(Read::Consistent).await?;
    let before = receipts.clone();
    let renewal = |renewed| Settlement {
        charged_in,
        receipts: before.clone(),
        renewed: Some(renewed),
        ..Settlement::default()
    };
    let mut renewed = BTreeMap::new();
    for (name, receipt) in receipts.iter_mut().filter(|(_, receipt)| receipt.held > 0) {
        let limit = bucket
            .limits
            .iter()
            .find(|named| named.name == *name)
            .map(|named| &named.limit);
        let Some((limit, Kind::Concurrent(concurrent))) = limit.map(|limit| (limit, limit.kind()))
        else {
            // The policy has lost the limit, so there is nothing to hold.
            receipt.held = 0;
            continue;
        };
        let ends = concurrent.hold_ends(bucket.charge_time(&bucket.view.lock()));
        if bucket
            .outlook()
            .has_holds_of(&renewal([(name.clone(), ends)].into()))
        {
            receipt.lapses_at = Some(ends);
            renewed.insert(name.clone(), ends);
        } else if limit.shadow {
            receipt.held = 0;
        } else {
            return Err(Error::HoldEnded(name.clone()));
        }
    }
    let moves = renewed.iter().any(|(name, ends)| {
        before
            .get(name)
            .is_some_and(|receipt| receipt.lapses_at != Some(*ends))
    });
    Ok(moves.then(|| Adjustment::settling(bucket, renewal(renewed), Counts::new(), leased.shard)))
}
