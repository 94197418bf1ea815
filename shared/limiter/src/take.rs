//! Taking tokens from one bucket, and giving them back.

use futures_util::future::join_all;
use weir_rules::{Amounts, Closing, Counts, Draws, Hold, State, gather, shards_for};
use weir_store::{Action, Read, StoreError};

use crate::bucket::{Bucket, Plan, Sent};
use crate::{Error, regroup::Needs};

/// A shard above this many writes a second makes its bucket grow, until each shard takes at most `COMFORTABLE`.
pub(crate) const HOT: u64 = 400;
const COMFORTABLE: u64 = 250;

/// So many transaction conflicts in one call make a bucket grow.
const CONFLICTS: u32 = 5;

/// What one write took.
pub(crate) struct Part {
    pub shard: Option<u8>,
    pub state: State,
    draws: Draws,
}

impl From<Plan> for Part {
    fn from(plan: Plan) -> Self {
        Self { shard: plan.write.place.shard, state: plan.state, draws: plan.draws }
    }
}

/// What has gone wrong so far in one call's attempts on one bucket.
#[derive(Default)]
pub(crate) struct Setbacks {
    refusals: u32,
    lost_rolls: u32,
    conflicts: u32,
}

impl Setbacks {
    pub fn needs(&self, opening: bool) -> Needs {
        Needs { opening, rolled: self.lost_rolls >= 2 }
    }
}

impl Bucket<'_> {
    /// Charges `amounts` to every limit, or to none if one is short.
    pub async fn take(&mut self, amounts: &Amounts, counts: &Counts) -> Result<Option<Vec<Part>>, Error> {
        let (mut setbacks, mut outrun, mut just_seen) = (Setbacks::default(), false, None);
        loop {
            self.prepare(setbacks.needs(true)).await?;
            let rate = self.view.lock().traffic.rate(self.call.now);
            if rate > HOT && self.grow(rate, 1, Some(amounts)).await? {
                continue;
            }
            if !self.outlook().fits(amounts) {
                if outrun {
                    self.back_off(amounts, None);
                }
                return Ok(None);
            }
            let Some(mut plans) = self.plan_take(amounts, counts, just_seen) else {
                if self.back_off(amounts, Some(self.any_shard())) {
                    return Ok(None);
                }
                self.look_closer(&mut setbacks).await?;
                continue;
            };
            let Some(last) = plans.pop() else { return Ok(None) };
            let (mut parts, mut failure) = (vec![], None);
            for (sent, plan) in join_all(plans.iter().map(|plan| self.send(plan))).await.into_iter().zip(plans) {
                match sent {
                    Ok(Sent::Applied) => parts.push(plan.into()),
                    other if failure.as_ref().is_none_or(|(first, _): &(Result<_, _>, _)| first.is_ok()) => {
                        failure = Some((other, plan))
                    }
                    _ => {}
                }
            }
            // Usage rides on the last part, so a gather that fails halfway counts nothing.
            let (sent, plan) = match failure {
                Some(failure) => failure,
                None => (self.send(&last).await, last),
            };
            if let Ok(Sent::Applied) = sent {
                self.view.lock().traffic.admitted();
                parts.push(plan.into());
                return Ok(Some(parts));
            }
            self.give_back(&parts, &Counts::new()).await;
            let (sent, shard) = (sent?, plan.write.place.shard);
            just_seen = shard.filter(|_| matches!(sent, Sent::Refused));
            if matches!(sent, Sent::Refused) && self.is_short(shard, amounts) {
                outrun = true;
                if shard.is_some() && self.back_off(amounts, Some(shard)) {
                    return Ok(None);
                }
                if shard.is_some() && !self.call.saw(self.view.lock().surveyed) {
                    self.survey(Read::Consistent).await?;
                }
            }
            self.recover(sent, &plan, &mut setbacks, Some(amounts)).await?;
        }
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
            return Some(vec![self.plan(&view, shard, true, counts, |state| state.draws(amounts))]);
        }
        let parts = self.call.saw(view.surveyed).then(|| gather(&view.states(), amounts, now))??;
        let (last, uncounted) = (parts.len() - 1, Counts::new());
        let plan = |(position, (shard, draws)): (usize, (usize, Draws))| {
            self.plan(&view, Some(shard as u8), true, if position == last { counts } else { &uncounted }, |_| draws)
        };
        Some(parts.into_iter().enumerate().map(plan).collect())
    }

    async fn look_closer(&self, setbacks: &mut Setbacks) -> Result<(), Error> {
        self.count_refusal(setbacks).await?;
        self.survey(Read::Consistent).await
    }

    pub fn any_shard(&self) -> Option<u8> {
        let count = self.view.lock().shard_count();
        (count > 1).then(|| self.call.limiter.random(count.into()) as u8)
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

    /// Returns what `take` took, with `counts` on the last part. A fault here costs only these tokens.
    pub async fn give_back(&self, parts: &[Part], counts: &Counts) {
        let uncounted = &Counts::new();
        let give = |(position, part): (usize, &Part)| {
            let counts = if position + 1 == parts.len() { counts } else { uncounted };
            let (mut bucket, shard, terms, draws) = (self.clone(), part.shard, part.state.terms.clone(), part.draws);
            async move { bucket.adjust(shard, counts, |state| state.refund(&terms, &draws)).await }
        };
        join_all(parts.iter().enumerate().map(give)).await;
    }

    /// Makes draws that cannot be refused, on `preferred` if the bucket still has that shard.
    pub async fn adjust(
        &mut self,
        preferred: Option<u8>,
        counts: &Counts,
        draws: impl Fn(&State) -> Draws,
    ) -> Result<Part, Error> {
        let mut setbacks = Setbacks::default();
        loop {
            self.prepare(setbacks.needs(false)).await?;
            let other = self.any_shard();
            let plan = {
                let view = self.view.lock();
                let shard = view.places().find(|shard| *shard == preferred).unwrap_or(other);
                self.plan(&view, shard, false, counts, &draws)
            };
            match self.send(&plan).await? {
                Sent::Applied => return Ok(plan.into()),
                sent => self.recover(sent, &plan, &mut setbacks, None).await?,
            }
        }
    }
}
