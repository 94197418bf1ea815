//! What a call does when a bucket pushes back: try again, back off, or grow it.

use weir_rules::{Amounts, BackOff, Closing, shards_for};
use weir_store::{Action, Read, StoreError};

use crate::bucket::{Bucket, Plan, Sent};
use crate::{Error, regroup::Needs, traffic::BUSY};

/// A shard above this many writes a second makes its bucket grow, until each shard takes at most `COMFORTABLE`.
pub(crate) const HOT: u64 = 400;
const COMFORTABLE: u64 = 250;

/// Keys share partitions. An item that is throttled below this many writes a second is suffering for a neighbour, and
/// more shards would not help it.
const THROTTLED_BUSY: u64 = 10;

/// So many transaction conflicts in one call make a bucket grow.
const CONFLICTS: u32 = 5;

/// What has gone wrong so far in one call's attempts on one bucket.
#[derive(Default)]
pub(crate) struct Setbacks {
    refusals: u32,
    lost_rolls: u32,
    conflicts: u32,
    /// Others took what the view promised.
    pub outrun: bool,
    /// The shard that the last write was refused by.
    pub just_seen: Option<u8>,
}

impl Setbacks {
    pub fn needs(&self, opening: bool) -> Needs {
        Needs {
            opening,
            rolled: self.lost_rolls >= 2,
        }
    }
}

impl Bucket<'_> {
    /// [`Bucket::prepare`], growing the bucket first if it is hot.
    pub async fn prepare_to_write(
        &mut self,
        needs: Needs,
        amounts: Option<&Amounts>,
    ) -> Result<(), Error> {
        self.prepare(needs).await?;
        let rate = self.view.lock().traffic.rate(self.call.now);
        if rate > HOT && self.grow(rate, 1, amounts).await? {
            self.prepare(needs).await?;
        }
        Ok(())
    }

    /// [`Bucket::recover`] for a charge, which may have failed because its shard is short.
    pub async fn retreat(
        &mut self,
        sent: Sent,
        plan: &Plan,
        setbacks: &mut Setbacks,
        amounts: Option<&Amounts>,
    ) -> Result<(), Error> {
        let shard = plan.write.place.shard;
        setbacks.just_seen = shard.filter(|_| matches!(sent, Sent::Refused));
        if let Some(amounts) =
            amounts.filter(|amounts| matches!(sent, Sent::Refused) && self.is_short(shard, amounts))
        {
            if shard.is_some() && self.back_off(amounts, Some(shard)) {
                return Ok(());
            }
            setbacks.outrun = true;
            if shard.is_some() && !self.call.saw(self.view.lock().surveyed) {
                self.survey(Read::Consistent).await?;
            }
        }
        self.recover(sent, plan, setbacks, amounts).await
    }

    /// Gets ready to try again after a write that did not apply, or gives up if time is short.
    pub async fn recover(
        &mut self,
        sent: Sent,
        plan: &Plan,
        setbacks: &mut Setbacks,
        amounts: Option<&Amounts>,
    ) -> Result<(), Error> {
        let Sent::Blocked(error) = sent else {
            setbacks.lost_rolls += u32::from(
                plan.write.place.shard.is_none()
                    && matches!(plan.write.action, Action::Replace { .. }),
            );
            return self.count_refusal(setbacks).await;
        };
        let conflict = error == StoreError::Conflict;
        setbacks.conflicts += u32::from(conflict);
        let hot_partition = error == StoreError::Throttled { hot_key: true };
        let may_be_hot = hot_partition
            || error == StoreError::ThrottledInTransaction
            || setbacks.conflicts >= CONFLICTS;
        let generation = {
            let mut view = self.view.lock();
            if !conflict {
                view.traffic.throttled(self.call.limiter.now());
            }
            view.generation()
        };
        // Meanwhile another call may have grown the bucket already.
        if may_be_hot
            && generation.is_none_or(|generation| generation == plan.state.terms.generation)
        {
            setbacks.conflicts = 0;
            // A read is not throttled with the writes, and often shows that others have seen to it.
            let shard = plan.write.place.shard;
            let items = Vec::from_iter([None].into_iter().chain(shard.map(Some)));
            let root = self.read(&items, Read::Consistent).await?;
            let unchanged = root.is_some_and(|root| {
                root.closing.is_none() && Some(root.state.terms.generation) == generation
            });
            if !unchanged && generation.is_some() {
                return Ok(());
            }
            // Conflicts come only from the bucket's own writers. And the first shards take it off a hot partition,
            // whoever heats that.
            let helps = conflict || hot_partition && shard.is_none() || self.is_busy(shard);
            let rate = self.view.lock().traffic.rate(self.call.now);
            if unchanged && helps && self.grow(rate, 4, amounts).await? {
                return Ok(());
            }
        }
        self.call.pause(error).await
    }

    /// Whether an item that was just read takes enough writes to have a part in its own throttling.
    fn is_busy(&self, shard: Option<u8>) -> bool {
        let view = self.view.lock();
        view.item(shard).is_some_and(|item| {
            view.traffic.highest_rate(item, self.call.limiter.now()) >= THROTTLED_BUSY
        })
    }

    pub async fn look_closer(&self, setbacks: &mut Setbacks) -> Result<(), Error> {
        self.count_refusal(setbacks).await?;
        self.survey(Read::Consistent).await
    }

    async fn count_refusal(&self, setbacks: &mut Setbacks) -> Result<(), Error> {
        setbacks.refusals += 1;
        // One refusal may only be a stale view.
        if setbacks.refusals > 1 {
            self.call.contention.meet();
        }
        if setbacks.refusals > 4 {
            self.call
                .pause(Error::Overloaded(
                    "other writers kept changing the bucket".into(),
                ))
                .await?;
        }
        Ok(())
    }

    fn is_short(&self, shard: Option<u8>, amounts: &Amounts) -> bool {
        let view = self.view.lock();
        view.item(shard).is_some_and(|item| {
            item.closing.is_none() && item.state.short_of(amounts, self.now(&view)).is_some()
        })
    }

    /// On a crowded bucket, refuses requests like this one for a while. Given a `short` shard, it does so only if
    /// the limit refills the request in a moment: at its limit every shard is short, and gathering would never end.
    pub fn back_off(&self, amounts: &Amounts, short: Option<Option<u8>>) -> bool {
        let (limiter, mut view) = (self.call.limiter, self.view.lock());
        if !limiter.settings().tuning || !view.traffic.is_crowded(self.call.now) {
            return false;
        }
        let now = self.now(&view);
        let shortfall = match short {
            Some(shard) => view
                .state(shard)
                .and_then(|state| state.short_of(amounts, now))
                .filter(|short| short.is_brief),
            None => view
                .states()
                .iter()
                .find_map(|state| state.short_of(amounts, now)),
        };
        let Some(short) = shortfall else { return false };
        let hold = BackOff {
            limit: short.limit,
            at_least: short.tokens,
            until: limiter.now(),
        };
        view.traffic
            .back_off(hold, short.fill_time, limiter.random(1000) as f64 / 1000.0);
        true
    }

    /// Regroups into enough shards for `rate` writes a second on each of today's, and `factor` times as many at least.
    /// It stops at what requests of `amounts` could use, so refused traffic alone never grows a bucket.
    pub async fn grow(
        &mut self,
        rate: u64,
        factor: u64,
        amounts: Option<&Amounts>,
    ) -> Result<bool, Error> {
        let Some(state) = self.view.lock().state(None).cloned() else {
            return Ok(false);
        };
        let count = u64::from(state.terms.shards);
        let wanted =
            shards_for(rate.saturating_mul(count), COMFORTABLE).max(shards_for(count * factor, 1));
        let grow_to = amounts.map_or(wanted, |amounts| {
            wanted.min(self.outlook().useful_shards(amounts))
        });
        let grows = self.call.limiter.settings().tuning && grow_to > state.terms.shards;
        if grows {
            self.regroup(
                &state,
                Closing {
                    grow_to,
                    ..Closing::default()
                },
            )
            .await?;
        }
        Ok(grows)
    }

    /// Whether the bucket has so little traffic that exact answers are worth any number of calls.
    pub fn is_quiet(&self) -> bool {
        let view = self.view.lock();
        let grown = view
            .state(None)
            .is_some_and(|state| state.terms.shards > state.terms.least);
        let writes = view
            .traffic
            .rate(self.call.now)
            .saturating_mul(view.shard_count().into());
        !self.call.limiter.settings().tuning || !grown && writes <= BUSY
    }
}
