//! Where a bucket stands now, and when a request will fit it if nobody else draws.

use crate::charge::time_to_refill;
use crate::{Amounts, BucketId, Limits, Standing, State, Time, roll};

pub struct Outlook<'a> {
    limits: &'a Limits,
    state: State,
    /// The caller's time, or the bucket's if that is later.
    now: Time,
    /// Whether `state` is the stored one, and not a roll that nobody has written.
    written: bool,
}

/// The position of a limit that will never hold its part of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Never(pub usize);

impl<'a> Outlook<'a> {
    pub fn new(limits: &'a Limits, stored: Option<&State>, now: Time) -> Self {
        let now = stored.map_or(now, |state| now.max(state.updated_at));
        let state = stored.filter(|state| state.is_current(limits, now)).cloned();
        Self { limits, written: state.is_some(), state: state.unwrap_or_else(|| roll(stored, limits, now)), now }
    }

    /// A limit's balance at a time before the next edge.
    fn balance(&self, index: usize, at: Time) -> i128 {
        self.state.balance(index, at)
    }

    /// The position of each limit that can refuse, and the ticks that it must hold.
    fn needs(&self, amounts: &Amounts) -> impl Iterator<Item = (usize, i128)> {
        let draws = self.state.draws(amounts).into_iter().take(self.limits.len()).enumerate();
        draws.filter(|(_, draw)| draw.enforced).map(|(index, draw)| (index, draw.ticks))
    }

    pub fn fits(&self, amounts: &Amounts) -> bool {
        self.needs(amounts).all(|(index, need)| self.balance(index, self.now) >= need)
    }

    /// The latest of the times, from `from` on, at which each limit first holds its part, and the limit that is last.
    /// A window can close one limit while another fills, so ask again from the answer until it stands.
    pub fn ready_from(&self, amounts: &Amounts, from: Time) -> Result<Option<(Time, usize)>, Never> {
        let (from, mut latest) = (from.max(self.now), None);
        for (index, need) in self.needs(amounts) {
            let at = self.holds_at(index, need, from).ok_or(Never(index))?;
            latest = latest.max(Some((at, index)).filter(|_| at > from));
        }
        Ok(latest)
    }

    fn holds_at(&self, index: usize, need: i128, from: Time) -> Option<Time> {
        let (terms, levels) = (&self.state.terms, &self.limits[index].limit.levels);
        let last = terms.until - 1;
        if from <= last && self.balance(index, last) >= need {
            // Until the next edge, a balance only rises.
            let (mut early, mut late) = (from, if self.balance(index, from) >= need { from } else { last });
            while early < late {
                let middle = early + (late - early) / 2;
                if self.balance(index, middle) >= need { late = middle } else { early = middle + 1 }
            }
            return Some(late);
        }
        let (from, balance, slot) = (from.max(terms.until), self.balance(index, last), &terms.slots[index]);
        let Some(quota) = slot.quota else {
            if !self.written && slot.epoch == terms.generation {
                // A limit that was never written starts full, in whichever window that comes to be.
                return levels.find(from..Time::END, |level| level.full >= need).map(|(at, _)| at);
            }
            return levels.refilled_at(levels.refill(balance, last..from), from, need);
        };
        let (ends, used) = (quota.ends.unwrap_or(Time::END), slot.ticks(slot.capacity) - balance);
        let this_period = levels.find(from..ends, |level| level.full - used >= need);
        this_period.or_else(|| levels.find(from.max(ends)..Time::END, |level| level.full >= need)).map(|(at, _)| at)
    }

    /// Each limit's figures, with times by the caller's `clock`. `charged` says that `amounts` are already taken.
    pub fn standings(&self, bucket: &BucketId, amounts: &Amounts, charged: bool, clock: Time) -> Vec<Standing> {
        let (terms, draws) = (&self.state.terms, self.state.draws(amounts));
        let standing = |index: usize| {
            let (slot, balance, draw) = (&terms.slots[index], self.balance(index, self.now), draws[index]);
            let exceeded = if charged { slot.soft && balance < 0 } else { balance < draw.ticks };
            let ready_at = (exceeded && draw.enforced).then(|| self.holds_at(index, draw.ticks, self.now)).flatten();
            let base = self.limits[index].limit.levels.base;
            let (full_in, window) = match slot.quota {
                Some(quota) => (quota.ends.map_or(0, |ends| ends - clock), quota.length),
                None if slot.per_ms == 0 => (terms.until - clock, time_to_refill(base.full, base.per_ms)),
                None => (time_to_refill(slot.full() - balance, slot.per_ms), time_to_refill(slot.full(), slot.per_ms)),
            };
            Standing {
                entity: bucket.entity.clone(),
                resource: bucket.resource.clone(),
                name: slot.name.clone(),
                source: self.limits[index].source,
                unit: slot.unit.clone(),
                capacity: slot.capacity,
                requested: amounts.get(&slot.unit).copied().unwrap_or(0),
                remaining: balance.div_euclid(slot.token).clamp(i64::MIN.into(), i64::MAX.into()) as i64,
                exceeded,
                soft: slot.soft,
                retry_after_ms: ready_at.map_or(0, |at| (at - clock) as u64),
                resets_at: slot.quota.and_then(|quota| quota.ends),
                full_in_ms: full_in as u64,
                window_ms: window as u64,
            }
        };
        (0..self.limits.len()).map(standing).collect()
    }
}
