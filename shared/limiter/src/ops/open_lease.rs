//! A lease as it now stands.
//!
//! A renewal moves a lease's holds and its expiry, but every earlier token stays good. So the renewal leaves its new
//! token in the lease's marker. Whoever comes with an older token meets that marker, and goes on with the new one.

use serde::Serialize;
use weir_rules::{Namespace, Time};
use weir_store::{Marker, digest};

use super::transaction::{KEY_LIFETIME, Transaction};
use crate::bucket::Env;
use crate::context::Context;
use crate::error::Error;
use crate::lease::{self, Lease};

/// What a renewal's marker is the digest of.
pub(crate) const RENEWAL: &str = "renewal";

pub(crate) fn is_renewal(marker: &Marker) -> bool {
    marker.digest == digest(&RENEWAL)
}

/// The lease that a marker leads on to, if it is a renewal's.
pub(crate) async fn renewed(
    env: &Env,
    namespace: &Namespace,
    marker: &Marker,
) -> Result<Option<Lease>, Error> {
    if !is_renewal(marker) {
        return Ok(None);
    }
    lease::open(&env.cx, &env.catalog, namespace, &marker.reply)
        .await
        .map(Some)
}

/// A change to a lease, which applies only if nothing has happened to the lease since this token of it.
pub(crate) fn transaction(
    cx: &Context,
    namespace: &Namespace,
    lease: &Lease,
    change: &impl Serialize,
) -> Transaction {
    // The marker outlasts the lease, and any Idempotency-Key that could hand the lease out again.
    let kept_until = Time::from_millis(lease.expires_at) + KEY_LIFETIME;
    let mut transaction = Transaction::new(
        cx,
        Lease::marker(&lease.id, namespace),
        change,
        kept_until,
        Error::AlreadySettled,
    );
    transaction.marker.replaces = lease.extras.renewal;
    transaction
}
