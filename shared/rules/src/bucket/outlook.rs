//! Where a bucket stands now, and when a request will fit it if nobody else draws.

use std::sync::Arc;

use super::shards::{Closing, mean, regroup};
use super::state::State;
use crate::decision::LimitStatus;
use crate::kind::{Timing, Waiting};
use crate::policy::Limits;
use crate::terms::{MAX_SHARDS, Terms};
use crate::value::{Amounts, BucketId, Time};

/// A shard is worth having only if the limit can admit this many requests a second on it.
const LEAST_SHARD_RATE: i128 = 25;

pub struct Outlook<'a> {
    limits: &'a Limits,
    terms: Arc<Terms>,
    shards: Vec<State>,
    /// The caller's time, or the bucket's if that is later.
    now: Time,
    back_off: Option<BackOff>,
    /// The terms are stored, and not just what a write would store.
    written: bool,
}

/// The position of a limit that will never hold its part of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Never(pub usize);

/// One instance's back-off: for a while it refuses requests for so many of a limit's tokens, whatever the balance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BackOff {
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
            back_off: None,
            written,
        }
    }

    pub fn backing_off(self, back_off: Option<BackOff>) -> Self {
        Self { back_off, ..self }
    }

    /// A limit's balance at a time before the next edge.
    fn balance(&self, index: usize, at: Time) -> i128 {
        mean(&self.shards, index, at)
    }

    /// The position of each limit that can refuse, and the ticks that it must hold.
    fn needs(&self, amounts: &Amounts) -> impl Iterator<Item = (usize, i128)> {
        let enforced = self
            .terms
            .limits
            .iter()
            .enumerate()
            .filter(|(_, limit)| !limit.soft);
        enforced.map(|(index, limit)| (index, limit.cost(amounts, 1)))
    }

    fn backs_off_until(&self, index: usize, need: i128) -> Option<Time> {
        let back_off = self
            .back_off
            .filter(|back_off| back_off.limit == index && back_off.until > self.now)?;
        (need >= self.terms.limits[index].size.ticks(back_off.at_least)).then_some(back_off.until)
    }

    fn is_short(&self, index: usize, need: i128) -> bool {
        self.balance(index, self.now) < need || self.backs_off_until(index, need).is_some()
    }

    pub fn fits(&self, amounts: &Amounts) -> bool {
        !self
            .needs(amounts)
            .any(|(index, need)| self.is_short(index, need))
    }

    /// The most shards that would help requests of `amounts`: each must hold one, and have some to admit.
    pub fn useful_shards(&self, amounts: &Amounts) -> u8 {
        let useful = |(index, need): (usize, i128)| {
            let limit = &self.terms.limits[index];
            let next_second = self.balance(index, self.now) + limit.counting().per_ms() * 1000;
            Some(
                limit
                    .full()
                    .checked_div(need)?
                    .min(next_second / need / LEAST_SHARD_RATE),
            )
        };
        let most = self
            .needs(amounts)
            .filter_map(useful)
            .fold(MAX_SHARDS.into(), i128::min);
        1 << most.max(1).ilog2()
    }

    /// The latest of the times, from `from` on, at which each limit first holds its part, and the limit that is last.
    /// A window can close one limit while another fills, so ask again from the answer until it stands.
    pub fn ready_from(
        &self,
        amounts: &Amounts,
        from: Time,
    ) -> Result<Option<(Time, usize)>, Never> {
        let from = from.max(self.now);
        let mut latest = None;
        for (index, need) in self.needs(amounts) {
            let at = self.ready_at(index, need, from).ok_or(Never(index))?;
            latest = latest.max(Some((at, index)).filter(|_| at > from));
        }
        Ok(latest)
    }

    /// When one limit first holds `need`, from `from` on.
    fn ready_at(&self, index: usize, need: i128, from: Time) -> Option<Time> {
        let from = self
            .backs_off_until(index, need)
            .map_or(from, |until| until.max(from));
        let last = self.terms.until - 1;
        let balance = self.balance(index, last);
        if from <= last && balance >= need {
            // Until the next edge, a balance only rises.
            return Some(first_instant(from, last, |at| {
                self.balance(index, at) >= need
            }));
        }
        let limit = &self.terms.limits[index];
        limit.counting().ready_at(Waiting {
            size: limit.size,
            levels: &self.limits[index].limit.levels,
            need,
            last,
            balance,
            from: from.max(self.terms.until),
            unwritten: !self.written && limit.epoch == self.terms.generation,
        })
    }

    /// Each limit's figures, with times by the caller's `clock`. `charged` says that `amounts` are already taken.
    pub fn statuses(
        &self,
        bucket: &BucketId,
        amounts: &Amounts,
        charged: bool,
        clock: Time,
    ) -> Vec<LimitStatus> {
        let status = |index: usize| {
            let limit = &self.terms.limits[index];
            let balance = self.balance(index, self.now);
            let need = limit.cost(amounts, 1);
            let exceeded = if charged {
                limit.soft && balance < 0
            } else {
                self.is_short(index, need)
            };
            let ready_at = (exceeded && !limit.soft)
                .then(|| self.ready_at(index, need, self.now))
                .flatten();
            let base = self.limits[index].limit.levels.base;
            let Timing {
                full_in_ms,
                window_ms,
                resets_at,
            } = limit
                .counting()
                .timing(limit.size, balance, clock, self.terms.until, base);
            LimitStatus {
                entity: bucket.entity.clone(),
                resource: bucket.resource.clone(),
                name: limit.name.clone(),
                source: self.limits[index].source,
                unit: limit.unit.clone(),
                capacity: limit.size.capacity,
                requested: limit.part_of(amounts),
                remaining: balance
                    .div_euclid(limit.size.token)
                    .clamp(i64::MIN.into(), i64::MAX.into()) as i64,
                exceeded,
                soft: limit.soft,
                bypassed: false,
                retry_after_ms: ready_at.map_or(0, |at| (at - clock) as u64),
                resets_at,
                full_in_ms: full_in_ms as u64,
                window_ms: window_ms as u64,
            }
        };
        (0..self.limits.len()).map(status).collect()
    }
}

/// The first instant from `early` to `late` at which something holds, given that it holds from then on.
fn first_instant(mut early: Time, mut late: Time, holds: impl Fn(Time) -> bool) -> Time {
    if holds(early) {
        return early;
    }
    while early < late {
        let middle = early + (late - early) / 2;
        if holds(middle) {
            late = middle
        } else {
            early = middle + 1
        }
    }
    late
}
