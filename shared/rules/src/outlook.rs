//! Where a bucket stands now, and when a request will fit it if nobody else draws.

use std::sync::Arc;

use crate::charge::time_to_refill;
use crate::shards::{mean, regroup};
use crate::{Amounts, BucketId, Closing, LimitStatus, Limits, MAX_SHARDS, State, Terms, Time};

/// A shard is worth having only if the limit can admit this many requests a second on it.
const LEAST_SHARD_RATE: i128 = 25;

pub struct Outlook<'a> {
    limits: &'a Limits,
    terms: Arc<Terms>,
    shards: Vec<State>,
    /// The caller's time, or the bucket's if that is later.
    now: Time,
    hold: Option<Hold>,
    /// The terms are stored, and not just what a write would store.
    written: bool,
}

/// The position of a limit that will never hold its part of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Never(pub usize);

/// One instance's back-off: for a while it refuses requests for so many of a limit's tokens, whatever the balance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hold {
    pub limit: usize,
    pub at_least: u64,
    pub until: Time,
}

impl<'a> Outlook<'a> {
    /// `shards` are one generation's, or none for a new bucket. A roll or an edit that is due counts as done.
    pub fn new(
        limits: &'a Limits,
        mut shards: Vec<State>,
        closing: Option<&Closing>,
        now: Time,
    ) -> Self {
        let now = shards
            .iter()
            .map(|shard| shard.updated_at)
            .fold(now, Time::max);
        let edited = closing.filter(|closing| !closing.edits.is_empty());
        let written = edited.is_none()
            && shards
                .first()
                .is_some_and(|first| first.is_current(limits, now));
        if let Some(closing) = edited {
            shards = vec![regroup(&shards, 0, closing, limits, now)];
        }
        if !shards
            .first()
            .is_some_and(|first| first.is_current(limits, now))
        {
            shards = vec![regroup(&shards, 0, &Closing::default(), limits, now)];
        }
        // Whoever made the edit may have had a faster clock.
        let now = now.max(shards[0].updated_at);
        Self {
            limits,
            terms: shards[0].terms.clone(),
            shards,
            now,
            hold: None,
            written,
        }
    }

    pub fn holding(self, hold: Option<Hold>) -> Self {
        Self { hold, ..self }
    }

    /// A limit's balance at a time before the next edge.
    fn balance(&self, index: usize, at: Time) -> i128 {
        mean(&self.shards, index, at)
    }

    /// The position of each limit that can refuse, and the ticks that it must hold.
    fn needs(&self, amounts: &Amounts) -> impl Iterator<Item = (usize, i128)> {
        let enforced = self
            .terms
            .slots
            .iter()
            .enumerate()
            .filter(|(_, slot)| !slot.soft);
        enforced.map(|(index, slot)| (index, slot.ticks(slot.part_of(amounts))))
    }

    fn held_until(&self, index: usize, need: i128) -> Option<Time> {
        let hold = self
            .hold
            .filter(|hold| hold.limit == index && hold.until > self.now)?;
        (need >= self.terms.slots[index].ticks(hold.at_least)).then_some(hold.until)
    }

    fn is_short(&self, index: usize, need: i128) -> bool {
        self.balance(index, self.now) < need || self.held_until(index, need).is_some()
    }

    pub fn fits(&self, amounts: &Amounts) -> bool {
        !self
            .needs(amounts)
            .any(|(index, need)| self.is_short(index, need))
    }

    /// The most shards that would help requests of `amounts`: each must hold one, and have some to admit.
    pub fn useful_shards(&self, amounts: &Amounts) -> u8 {
        let useful = |(index, need): (usize, i128)| {
            let slot = &self.terms.slots[index];
            let next_second = self.balance(index, self.now) + slot.per_ms * 1000;
            Some(
                slot.full()
                    .checked_div(need)?
                    .min(next_second / need / LEAST_SHARD_RATE),
            )
        };
        1 << self
            .needs(amounts)
            .filter_map(useful)
            .fold(MAX_SHARDS.into(), i128::min)
            .max(1)
            .ilog2()
    }

    /// The latest of the times, from `from` on, at which each limit first holds its part, and the limit that is last.
    /// A window can close one limit while another fills, so ask again from the answer until it stands.
    pub fn ready_from(
        &self,
        amounts: &Amounts,
        from: Time,
    ) -> Result<Option<(Time, usize)>, Never> {
        let (from, mut latest) = (from.max(self.now), None);
        for (index, need) in self.needs(amounts) {
            let at = self.holds_at(index, need, from).ok_or(Never(index))?;
            latest = latest.max(Some((at, index)).filter(|_| at > from));
        }
        Ok(latest)
    }

    fn holds_at(&self, index: usize, need: i128, from: Time) -> Option<Time> {
        let (terms, levels) = (&self.terms, &self.limits[index].limit.levels);
        let (from, last) = (
            self.held_until(index, need)
                .map_or(from, |until| until.max(from)),
            terms.until - 1,
        );
        if from <= last && self.balance(index, last) >= need {
            // Until the next edge, a balance only rises.
            let (mut early, mut late) = (
                from,
                if self.balance(index, from) >= need {
                    from
                } else {
                    last
                },
            );
            while early < late {
                let middle = early + (late - early) / 2;
                if self.balance(index, middle) >= need {
                    late = middle
                } else {
                    early = middle + 1
                }
            }
            return Some(late);
        }
        let (from, balance, slot) = (
            from.max(terms.until),
            self.balance(index, last),
            &terms.slots[index],
        );
        let Some(quota) = slot.quota else {
            if !self.written && slot.epoch == terms.generation {
                // A limit that was never written starts full, in whichever window that comes to be.
                return levels
                    .find(from..Time::END, |level| level.full >= need)
                    .map(|(at, _)| at);
            }
            return levels.refilled_at(levels.refill(balance, last..from), from, need);
        };
        let (ends, used) = (
            quota.ends.unwrap_or(Time::END),
            slot.ticks(slot.capacity) - balance,
        );
        let this_period = levels.find(from..ends, |level| level.full - used >= need);
        this_period
            .or_else(|| levels.find(from.max(ends)..Time::END, |level| level.full >= need))
            .map(|(at, _)| at)
    }

    /// Each limit's figures, with times by the caller's `clock`. `charged` says that `amounts` are already taken.
    pub fn standings(
        &self,
        bucket: &BucketId,
        amounts: &Amounts,
        charged: bool,
        clock: Time,
    ) -> Vec<LimitStatus> {
        let terms = &self.terms;
        let standing = |index: usize| {
            let (slot, balance) = (&terms.slots[index], self.balance(index, self.now));
            let need = slot.ticks(slot.part_of(amounts));
            let exceeded = if charged {
                slot.soft && balance < 0
            } else {
                self.is_short(index, need)
            };
            let ready_at = (exceeded && !slot.soft)
                .then(|| self.holds_at(index, need, self.now))
                .flatten();
            let base = self.limits[index].limit.levels.base;
            let (full_in, window) = match slot.quota {
                Some(quota) => (quota.ends.map_or(0, |ends| ends - clock), quota.length),
                None if slot.per_ms == 0 => {
                    (terms.until - clock, time_to_refill(base.full, base.per_ms))
                }
                None => (
                    time_to_refill(slot.full() - balance, slot.per_ms),
                    time_to_refill(slot.full(), slot.per_ms),
                ),
            };
            LimitStatus {
                entity: bucket.entity.clone(),
                resource: bucket.resource.clone(),
                name: slot.name.clone(),
                source: self.limits[index].source,
                unit: slot.unit.clone(),
                capacity: slot.capacity,
                requested: slot.part_of(amounts),
                remaining: balance
                    .div_euclid(slot.token)
                    .clamp(i64::MIN.into(), i64::MAX.into()) as i64,
                exceeded,
                soft: slot.soft,
                bypassed: false,
                retry_after_ms: ready_at.map_or(0, |at| (at - clock) as u64),
                resets_at: slot.quota.and_then(|quota| quota.ends),
                full_in_ms: full_in as u64,
                window_ms: window as u64,
            }
        };
        (0..self.limits.len()).map(standing).collect()
    }
}
