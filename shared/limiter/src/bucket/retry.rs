//! What a call does between a write that did not apply and its next try.

use weir_rules::{Amounts, MAX_SHARDS};
use weir_store::{Action, Read, StoreError};

use super::handle::{Bucket, Needs};
use super::scaling;
use super::write::{PlannedWrite, Sent};
use crate::error::Error;

/// Keys share partitions. An item that is throttled below this many writes a second is suffering for a neighbour, and
/// more shards would not help it.
const THROTTLED_BUSY: u64 = 10;

/// A bucket whose writes are blocked gets at least so many times its shards.
const GROWTH: u8 = 4;

/// After so many failed conditions, a call pauses before each further try.
const REFUSALS: u32 = 4;

/// So many transaction conflicts in one call make a bucket grow.
const CONFLICTS: u32 = 5;

/// What has gone wrong so far in one call's tries on one bucket.
#[derive(Default)]
pub(crate) struct Retries {
    refusals: u32,
    lost_rolls: u32,
    conflicts: u32,
    /// Others took what the view promised.
    pub outrun: bool,
    /// The shard that the last write was refused by.
    pub just_seen: Option<u8>,
}

impl Retries {
    pub fn needs(&self, open_sessions: bool) -> Needs {
        Needs {
            open_sessions,
            rolled: self.lost_rolls >= 2,
        }
    }

    /// [`Retries::recover`] for a charge, which may have failed because its shard is short.
    pub async fn recover_charge(
        &mut self,
        bucket: &mut Bucket,
        sent: Sent,
        planned: &PlannedWrite,
        amounts: Option<&Amounts>,
    ) -> Result<(), Error> {
        let shard = planned.shard();
        let refused = matches!(sent, Sent::Refused);
        self.just_seen = shard.filter(|_| refused);
        if let Some(amounts) = amounts.filter(|amounts| refused && is_short(bucket, shard, amounts))
        {
            if shard.is_some() && scaling::back_off_briefly(bucket, amounts, shard) {
                return Ok(());
            }
            self.outrun = true;
            if shard.is_some() {
                bucket.refresh().await?;
            }
        }
        self.recover(bucket, sent, planned, amounts).await
    }

    /// Gets ready to try again, or gives up if time is short. The bucket grows no further than `amounts` can use.
    pub async fn recover(
        &mut self,
        bucket: &mut Bucket,
        sent: Sent,
        planned: &PlannedWrite,
        amounts: Option<&Amounts>,
    ) -> Result<(), Error> {
        let Sent::Blocked(error) = sent else {
            let was_a_roll =
                planned.shard().is_none() && matches!(planned.write.action, Action::Replace { .. });
            self.lost_rolls += u32::from(was_a_roll);
            if self.refusals < REFUSALS {
                return self.count_refusal(bucket).await;
            }
            // By the view, every other shard will have refilled during the pause, though others have spent that.
            return self.look_closer(bucket).await;
        };
        if error == StoreError::Conflict {
            self.conflicts += 1;
        } else {
            bucket
                .view
                .lock()
                .traffic
                .throttled(bucket.cx().instance.now());
        }
        let may_be_hot = self.conflicts >= CONFLICTS
            || matches!(
                error,
                StoreError::Throttled { hot_key: true } | StoreError::ThrottledInTransaction
            );
        // Meanwhile another call may have grown the bucket already.
        let generation = bucket.view.lock().generation();
        if may_be_hot
            && generation.is_none_or(|generation| generation == planned.state.terms.generation)
        {
            self.conflicts = 0;
            if relieve(bucket, &error, planned.shard(), amounts).await? {
                return Ok(());
            }
        }
        bucket.cx().pause(error).await
    }

    /// Reads the whole bucket, when the view shows no way to make a charge that should fit.
    pub async fn look_closer(&mut self, bucket: &Bucket) -> Result<(), Error> {
        self.count_refusal(bucket).await?;
        bucket.read_whole(Read::Consistent).await
    }

    async fn count_refusal(&mut self, bucket: &Bucket) -> Result<(), Error> {
        self.refusals += 1;
        // One refusal may only be a stale view.
        if self.refusals > 1 {
            bucket.cx().contention.meet();
        }
        if self.refusals > REFUSALS {
            bucket
                .cx()
                .pause(Error::Overloaded(
                    "other writers kept changing the bucket".into(),
                ))
                .await?;
        }
        Ok(())
    }
}

/// Grows a bucket whose item may be hot, if that would help. Says whether it has changed, by this call or another.
async fn relieve(
    bucket: &mut Bucket,
    error: &StoreError,
    shard: Option<u8>,
    amounts: Option<&Amounts>,
) -> Result<bool, Error> {
    let generation = bucket.view.lock().generation();
    // A read is not throttled with the writes, and often shows that others have seen to it.
    let items = Vec::from_iter([None].into_iter().chain(shard.map(Some)));
    let root = bucket.read(&items, Read::Consistent).await?;
    if !root.is_some_and(|root| {
        root.closing.is_none() && Some(root.state.terms.generation) == generation
    }) {
        return Ok(generation.is_some());
    }
    let own_rate = own_rate(bucket, shard);
    let factor = match error {
        // Throttling hides how much is being asked, and callers pile up during each step that proves too small.
        StoreError::Throttled { hot_key: true } if own_rate > scaling::HOT => MAX_SHARDS,
        // The first shards take it off a hot partition, whoever heats that.
        StoreError::Throttled { hot_key: true } if shard.is_none() => GROWTH,
        // Conflicts come only from the bucket's own writers.
        StoreError::Conflict => GROWTH,
        _ if own_rate >= THROTTLED_BUSY => GROWTH,
        _ => return Ok(false),
    };
    let rate = bucket.view.lock().traffic.rate(bucket.cx().now);
    scaling::grow(bucket, rate, factor.into(), amounts).await
}

/// Writes a second on an item that was just read.
fn own_rate(bucket: &Bucket, shard: Option<u8>) -> u64 {
    let view = bucket.view.lock();
    let now = bucket.cx().instance.now();
    view.item(shard)
        .map_or(0, |item| view.traffic.highest_rate(item, now))
}

fn is_short(bucket: &Bucket, shard: Option<u8>, amounts: &Amounts) -> bool {
    let view = bucket.view.lock();
    let now = bucket.now(&view);
    view.item(shard)
        .is_some_and(|item| item.closing.is_none() && item.state.short_of(amounts, now).is_some())
}
