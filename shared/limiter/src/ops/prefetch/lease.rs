//! A batch's lease: taking it, and settling it whatever goes wrong.
//!
//! It has two requests, one for each side of the batch.

use std::time::Duration;

use tokio::time::Instant;
use weir_rules::{Amounts, Count, Decision, Name};

use super::plan::in_all;
use crate::bucket::Bucket;
use crate::bucket::batch::Tokens;
use crate::error::Error;
use crate::lease::{self, DEFAULT_LEASE_TTL, Extras, Lease};
use crate::ops::charge_loop::ChargeLoop;
use crate::ops::charges::{BucketCharge, Charges};
use crate::ops::replay::Admission;
use crate::ops::settle::settle_in_steps;
use crate::ops::transaction::Transaction;
use crate::pricing::Pricing;
use crate::resolve::{Charge, Path};

/// A return is tried so often, a second apart. A process that is finishing stops after the second try.
const TRIES: u32 = 300;

/// What came of asking for a batch.
pub(super) enum Taken {
    No,
    Yes(Decision),
    /// The table never said, so it may yet be charged.
    Perhaps(Box<Transaction>),
}

/// It is a transaction, since only then can a lost reply be told from a lost write, which keeps usage exact.
pub(super) async fn take(like: &Charge, bucket: &Bucket, tokens: &Tokens) -> Taken {
    let (cx, namespace) = (bucket.cx(), &bucket.id.namespace);
    let Ok(keys) = lease::keys_to_sign(cx, &bucket.env.catalog, namespace).await else {
        return Taken::No;
    };
    let lease = Lease {
        id: cx.instance.random_id(),
        expires_at: (cx.now + DEFAULT_LEASE_TTL).millis(),
        requests: requests(tokens),
        buckets: vec![],
        extras: Extras::default(),
    };
    let mut charging = ChargeLoop {
        cx,
        namespace,
        charges: Charges {
            list: vec![BucketCharge::new(&bucket.env, charge_for(like, tokens))],
            sent: vec![],
            pricing: Pricing::default(),
            policy_revision: 0,
        },
        transaction: Some(Transaction::unkeyed(cx, namespace)),
        lease: Some((lease, keys)),
    };
    match (charging.run().await, charging.transaction) {
        (Ok(decision), _) if decision.allowed => Taken::Yes(decision),
        (_, Some(transaction)) if transaction.uncertain => Taken::Perhaps(transaction.into()),
        _ => Taken::No,
    }
}

fn charge_for(like: &Charge, tokens: &Tokens) -> Charge {
    let count = |(unit, [direct, indirect]): (&Name, &[u64; 2])| {
        let mut count = Count::default();
        count.add((*direct).into(), true);
        count.add((*indirect).into(), false);
        (unit.clone(), count)
    };
    let path = |request| Path {
        request,
        direct: request == 0,
    };
    Charge {
        paths: vec![path(0), path(1)],
        amounts: in_all(tokens),
        counts: tokens.iter().map(count).collect(),
        ..like.clone()
    }
}

fn requests(tokens: &Tokens) -> Vec<Amounts> {
    let request = |side: usize| {
        let amounts = tokens
            .iter()
            .map(|(unit, sides)| (unit.clone(), sides[side]));
        amounts.filter(|(_, amount)| *amount > 0).collect()
    };
    vec![request(0), request(1)]
}

impl Taken {
    /// The lease, once it is certain that there is one.
    pub async fn lease(&self, bucket: &Bucket) -> Option<Lease> {
        insist(
            bucket,
            |bucket| async move { self.find_lease(&bucket).await },
        )
        .await?
    }

    async fn find_lease(&self, bucket: &Bucket) -> Result<Option<Lease>, Error> {
        let cx = bucket.cx();
        let token = match self {
            Self::No => None,
            Self::Yes(decision) => decision.lease.clone(),
            Self::Perhaps(transaction) => {
                let marker = transaction.call_off(cx).await?;
                marker.and_then(|marker| Admission::from_stored(&marker.reply).ok()?.decision.lease)
            }
        };
        let Some(token) = token else {
            return Ok(None);
        };
        lease::open(cx, &bucket.env.catalog, &bucket.id.namespace, &token)
            .await
            .map(Some)
    }
}

/// Returns what was not `spent`, if anything.
pub(super) async fn settle(bucket: &Bucket, lease: Lease, spent: &Tokens) -> Result<(), Error> {
    let spent = requests(spent);
    if spent != lease.requests {
        settle_in_steps(&bucket.env, &bucket.id.namespace, lease, spent).await?;
    }
    Ok(())
}

/// Repeats a step of a return through an outage, each time as a new call. If it gives up, the batch stays charged.
pub(super) async fn insist<T, F: Future<Output = Result<T, Error>>>(
    bucket: &Bucket,
    step: impl Fn(Bucket) -> F,
) -> Option<T> {
    let instance = &bucket.cx().instance;
    let mut tries = 0;
    loop {
        let mut again = bucket.clone();
        again.env = bucket.env.for_another_call();
        let error = match step(again).await {
            Ok(done) => return Some(done),
            Err(error) => error,
        };
        tries += 1;
        let may_pass = matches!(
            error,
            Error::Overloaded(_) | Error::Unavailable(_) | Error::InProgress
        );
        if !may_pass || tries >= if instance.is_finishing() { 2 } else { TRIES } {
            let (entity, resource) = (&*bucket.id.entity, &*bucket.id.resource);
            tracing::warn!(event = "batch-unreturned", entity, resource, cause = %error);
            return None;
        }
        instance
            .rest_until(Instant::now() + Duration::from_secs(1))
            .await;
    }
}
