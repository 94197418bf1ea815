//! Taking tokens from one bucket.

use futures_util::future::join_all;
use weir_rules::{Amounts, Closing, Counts, Draws, Hold, State, gather, shards_for};
use weir_store::{Action, Read, StoreError};

use crate::bucket::{Bucket, Plan, Sent};
use crate::{Error, regroup::Needs, traffic::BUSY};

/// A shard above this many writes a second makes its bucket grow, until each shard takes at most `COMFORTABLE`.
pub(crate) const HOT: u64 = 400;
const COMFORTABLE: u64 = 250;

/// So many transaction conflicts in one call make a bucket grow.
const CONFLICTS: u32 = 5;

/// What one write took.
#[derive(Clone)]
pub(crate) struct Part {
    pub shard: Option<u8>,
    pub state: State,
    pub draws: Draws,
}

impl From<&Plan> for Part {
    fn from(plan: &Plan) -> Self {
        Self { shard: plan.write.place.shard, state: plan.state.clone(), draws: plan.draws }
    }
}

pub(crate) struct Taken {
    /// The last is the one that counted usage.
    pub parts: Vec<Part>,
    /// That item's state just after this charge.
    pub after: State,
}

/// A charge with one write to go. Usage rides on that one, so a gather that fails halfway counts nothing.
pub(crate) struct Staged {
    /// What a gather has taken from other shards.
    pub parts: Vec<Part>,
    /// What it is still to take from them, in one transaction with the last write.
    pub unsent: Vec<Plan>,
    pub last: Plan,
}

impl Staged {
    pub fn plans(&self) -> impl Iterator<Item = &Plan> {
        self.unsent.iter().chain([&self.last])
    }
}

/// What has gone wrong so far in one call's attempts on one bucket.
#[derive(Default)]
pub(crate) struct Setbacks {
    refusals: u32,
    lost_rolls: u32,
    conflicts: u32,
    /// Others took what the view promised.
    outrun: bool,
    /// The shard that the last write was refused by.
    just_seen: Option<u8>,
}

impl Setbacks {
    pub fn needs(&self, opening: bool) -> Needs {
        Needs { opening, rolled: self.lost_rolls >= 2 }
    }
}

impl Bucket<'_> {
    /// Charges `amounts` to every limit, or to none if one is short. Without `amounts`, it only counts usage.
    pub async fn take(&mut self, amounts: Option<&Amounts>, counts: &Counts) -> Result<Option<Taken>, Error> {
        let mut setbacks = Setbacks::default();
        while let Some(Staged { mut parts, last, .. }) = self.stage(amounts, counts, &mut setbacks, 0).await? {
            let sent = self.send(&last).await;
            if let Ok(Sent::Applied(after)) = sent {
                self.view.lock().traffic.admitted();
                parts.push((&last).into());
                return Ok(Some(Taken { parts, after: *after }));
            }
            self.give_back(&parts, None).await;
            self.retreat(sent?, &last, &mut setbacks, amounts).await?;
        }
        Ok(None)
    }

    /// Does all of a charge but its last write. `None` if the bucket is short.
    /// Up to `room` further writes are left for the caller too.
    pub async fn stage(
        &mut self,
        amounts: Option<&Amounts>,
        counts: &Counts,
        setbacks: &mut Setbacks,
        room: usize,
    ) -> Result<Option<Staged>, Error> {
        let Some(amounts) = amounts else {
            loop {
                self.prepare_to_write(setbacks.needs(false), None).await?;
                let shard = self.shard_or_any(None);
                if let Some(last) = self.plan(&self.view.lock(), shard, false, counts, |_| Draws::default()) {
                    return Ok(Some(Staged { parts: vec![], unsent: vec![], last }));
                }
            }
        };
        loop {
            self.prepare_to_write(setbacks.needs(true), Some(amounts)).await?;
            if !self.outlook().fits(amounts) {
                if std::mem::take(&mut setbacks.outrun) {
                    self.back_off(amounts, None);
                }
                return Ok(None);
            }
            let mut plans = self.plan_take(amounts, counts, setbacks.just_seen).unwrap_or_default();
            let Some(last) = plans.pop() else {
                if self.back_off(amounts, Some(self.shard_or_any(None))) {
                    return Ok(None);
                }
                self.look_closer(setbacks).await?;
                continue;
            };
            let unsent = plans.split_off(plans.len().saturating_sub(room));
            let (mut parts, mut failures) = (vec![], vec![]);
            for (sent, plan) in join_all(plans.iter().map(|plan| self.send(plan))).await.into_iter().zip(&plans) {
                match sent {
                    Ok(Sent::Applied(_)) => parts.push(plan.into()),
                    failure => failures.push((failure, plan)),
                }
            }
            let Some((worst, plan)) = failures.into_iter().max_by_key(|(sent, _)| sent.is_err()) else {
                return Ok(Some(Staged { parts, unsent, last }));
            };
            self.give_back(&parts, None).await;
            self.retreat(worst?, plan, setbacks, Some(amounts)).await?;
        }
    }

    /// [`Bucket::prepare`], growing the bucket first if it is hot.
    pub async fn prepare_to_write(&mut self, needs: Needs, amounts: Option<&Amounts>) -> Result<(), Error> {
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
        if let Some(amounts) = amounts.filter(|amounts| matches!(sent, Sent::Refused) && self.is_short(shard, amounts))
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

    /// One write to a random shard that seems to hold the request, or else parts of a survey made in this call.
    /// A shard that was `just_seen` comes first: on any other, whether a limit is full would be a guess again.
    fn plan_take(&self, amounts: &Amounts, counts: &Counts, just_seen: Option<u8>) -> Option<Vec<Plan>> {
        let view = self.view.lock();
        let (now, count) = (self.now(&view), usize::from(view.shard_count()));
        let first = just_seen.map_or_else(|| self.call.limiter.random(count as u64) as usize, usize::from);
        let mut shards = view.places().skip(first).chain(view.places().take(first));
        let holds = |shard: &Option<u8>| {
            count == 1 || view.state(*shard).is_some_and(|state| state.short_of(amounts, now).is_none())
        };
        if let Some(shard) = shards.find(holds) {
            return Some(vec![self.plan(&view, shard, true, counts, |state| state.draws(amounts))?]);
        }
        let parts = self.call.saw(view.surveyed).then(|| gather(&view.states(), amounts, now))??;
        let (last, uncounted) = (parts.len() - 1, Counts::new());
        let plan = |(position, (shard, draws)): (usize, (usize, Draws))| {
            self.plan(&view, Some(shard as u8), true, if position == last { counts } else { &uncounted }, |_| draws)
        };
        parts.into_iter().enumerate().map(plan).collect()
    }

    async fn look_closer(&self, setbacks: &mut Setbacks) -> Result<(), Error> {
        self.count_refusal(setbacks).await?;
        self.survey(Read::Consistent).await
    }

    /// `preferred` if the bucket still has that shard, or else any item that takes charges.
    pub fn shard_or_any(&self, preferred: Option<u8>) -> Option<u8> {
        let count = self.view.lock().shard_count();
        let any = || self.call.limiter.random(count.into()) as u8;
        (count > 1).then(|| preferred.filter(|shard| *shard < count).unwrap_or_else(any))
    }

    /// Whether the bucket has so little traffic that exact answers are worth any number of calls.
    pub fn is_quiet(&self) -> bool {
        let view = self.view.lock();
        let grown = view.state(None).is_some_and(|state| state.terms.shards > state.terms.least);
        let writes = view.traffic.rate(self.call.now).saturating_mul(view.shard_count().into());
        !self.call.limiter.settings().tuning || !grown && writes <= BUSY
    }

    fn is_short(&self, shard: Option<u8>, amounts: &Amounts) -> bool {
        let view = self.view.lock();
        view.item(shard)
            .is_some_and(|item| item.closing.is_none() && item.state.short_of(amounts, self.now(&view)).is_some())
    }

    /// On a crowded bucket, refuses requests like this one for a while. Given a `short` shard, it does so only if
    /// the limit refills the request in a moment: at its limit every shard is short, and gathering would never end.
    fn back_off(&self, amounts: &Amounts, short: Option<Option<u8>>) -> bool {
        let (limiter, mut view) = (self.call.limiter, self.view.lock());
        if !limiter.settings().tuning || !view.traffic.is_crowded(self.call.now) {
            return false;
        }
        let now = self.now(&view);
        let shortfall = match short {
            Some(shard) => {
                view.state(shard).and_then(|state| state.short_of(amounts, now)).filter(|short| short.is_brief)
            }
            None => view.states().iter().find_map(|state| state.short_of(amounts, now)),
        };
        let Some(short) = shortfall else { return false };
        let hold = Hold { limit: short.limit, at_least: short.tokens, until: limiter.now() };
        view.traffic.back_off(hold, short.fill_time, limiter.random(1000) as f64 / 1000.0);
        true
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
            setbacks.lost_rolls +=
                u32::from(plan.write.place.shard.is_none() && matches!(plan.write.action, Action::Replace { .. }));
            return self.count_refusal(setbacks).await;
        };
        setbacks.conflicts += u32::from(error == StoreError::Conflict);
        let too_hot = error == StoreError::Throttled { hot_key: true } || setbacks.conflicts >= CONFLICTS;
        let (rate, generation) = {
            let view = self.view.lock();
            (view.traffic.rate(self.call.now), view.state(None).map(|state| state.terms.generation))
        };
        // Meanwhile another call may have grown the bucket already.
        if too_hot && generation.is_none_or(|generation| generation == plan.state.terms.generation) {
            setbacks.conflicts = 0;
            // A read is not throttled with the writes, and often shows that others have seen to it.
            let root = self.read(&[None], Read::Consistent).await?;
            let unchanged =
                root.is_some_and(|root| root.closing.is_none() && Some(root.state.terms.generation) == generation);
            if !unchanged && generation.is_some() || unchanged && self.grow(rate, 4, amounts).await? {
                return Ok(());
            }
        }
        self.call.pause(error).await
    }

    async fn count_refusal(&self, setbacks: &mut Setbacks) -> Result<(), Error> {
        setbacks.refusals += 1;
        // One refusal may only be a stale view.
        self.call.contended.fetch_or(setbacks.refusals > 1, std::sync::atomic::Ordering::Relaxed);
        if setbacks.refusals > 4 {
            self.call.pause(Error::Overloaded("other writers kept changing the bucket".into())).await?;
        }
        Ok(())
    }

    /// Regroups into enough shards for `rate` writes a second on each of today's, and `factor` times as many at least.
    /// It stops at what requests of `amounts` could use, so refused traffic alone never grows a bucket.
    pub async fn grow(&mut self, rate: u64, factor: u64, amounts: Option<&Amounts>) -> Result<bool, Error> {
        let Some(state) = self.view.lock().state(None).cloned() else { return Ok(false) };
        let count = u64::from(state.terms.shards);
        let wanted = shards_for(rate.saturating_mul(count), COMFORTABLE).max(shards_for(count * factor, 1));
        let grow_to = amounts.map_or(wanted, |amounts| wanted.min(self.outlook().useful_shards(amounts)));
        let grows = self.call.limiter.settings().tuning && grow_to > state.terms.shards;
        if grows {
            self.regroup(&state, Closing { grow_to, ..Closing::default() }).await?;
        }
        Ok(grows)
    }
}
