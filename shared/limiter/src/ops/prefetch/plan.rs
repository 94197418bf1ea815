//! How much a batch takes, and for how long.

use tokio::sync::oneshot;
use weir_rules::{Amounts, Name, State, Time, Waived};
use weir_store::QUARTER;

use crate::bucket::batch::{Batch, TakenUnder, Tokens};
use crate::bucket::{Bucket, Needs};
use crate::error::Error;
use crate::lease::Lease;
use crate::resolve::Charge;

/// In milliseconds. It leaves time to return a batch within a second of taking it.
pub(super) const LIFE: i64 = 900;
const SHORTEST_LIFE: i64 = 100;

/// A batch is due back this long before its terms change or a quarter of an hour's usage closes.
const BEFORE_AN_EDGE: i64 = 250;

/// A batch takes at most one part in so many of what a limit has left.
const PARTS: u64 = 10;

pub(super) struct Plan {
    pub tokens: Tokens,
    pub ends: Time,
    /// The whole bucket, before the batch.
    before: State,
}

impl Plan {
    /// Reads the bucket. `None` if it can spare no batch that is worth taking.
    pub async fn make(like: &Charge, bucket: &Bucket) -> Result<Option<Self>, Error> {
        bucket.refresh().await?;
        // Rolling a bucket and opening its sessions are left to a real request.
        let needs = Needs {
            open_sessions: !like.bypassed,
            rolled: true,
        };
        if !bucket.is_ready(&bucket.view.lock(), needs) {
            return Ok(None);
        }
        let outlook = bucket.outlook();
        let before = outlook.unsharded();
        let now = bucket.cx().now;
        let next_quarter = now + (QUARTER - now.millis().rem_euclid(QUARTER));
        let ends = (now + LIFE).min(before.terms.until.min(next_quarter) - BEFORE_AN_EDGE);

        let view = bucket.view.lock();
        // One shard should be able to take all of it.
        let parts = PARTS.max(2 * u64::from(view.shard_count()));
        let tokens = view.demand.batch(|unit| {
            let left = outlook.least_left(unit).filter(|_| !like.bypassed)?;
            Some(left / parts)
        });
        // An alert fires once, so only a real request may cross its threshold.
        let can_be_taken = |tokens: &Tokens| {
            let amounts = in_all(tokens);
            like.bypassed || outlook.fits(&amounts) && !outlook.would_alert(&amounts)
        };
        let tokens = tokens.filter(|tokens| ends - now >= SHORTEST_LIFE && can_be_taken(tokens));
        Ok(tokens.map(|tokens| Self {
            tokens,
            ends,
            before,
        }))
    }

    /// `None` if the bucket had changed by the time that `lease` was charged, so that the plan's figures do not hold.
    pub fn into_batch(
        self,
        like: &Charge,
        lease: &Lease,
        ran_out: oneshot::Sender<()>,
    ) -> Option<Batch> {
        let Self {
            tokens,
            ends,
            before,
        } = self;
        let leased = lease.buckets.first()?;
        if leased
            .charged_in
            .is_some_and(|generation| generation != before.terms.generation)
        {
            return None;
        }
        let mut debits = before.debits(&in_all(&tokens), Waived::default(), before.updated_at);
        let receipts = lease.extras.receipts.get(&0);
        for (named, debit) in like.limits.iter().zip(&mut debits) {
            match receipts.and_then(|receipts| receipts.get(&named.name)) {
                Some(receipt) if receipt.waived => return None,
                Some(receipt) => debit.lapses_at = receipt.lapses_at.unwrap_or(debit.lapses_at),
                None => {}
            }
        }
        Some(Batch {
            taken_under: TakenUnder::of(like),
            taken: tokens,
            spent: Tokens::new(),
            ends,
            shard: leased.shard,
            state: before,
            debits,
            ran_out: Some(ran_out),
        })
    }
}

/// Both sides of each unit together.
pub(super) fn in_all(tokens: &Tokens) -> Amounts {
    let sum = |(unit, [direct, indirect]): (&Name, &[u64; 2])| (unit.clone(), direct + indirect);
    tokens.iter().map(sum).collect()
}
