//! Where a bucket stands now, and when a request will fit it if nobody else draws.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::edit::Edit;
use super::settlement::Settlement;
use super::shards::{Closing, mean, merge, regroup};
use super::state::{Debits, State, Waived};
use crate::decision::{LimitStatus, Refill};
use crate::kind::{MAX_DATED_CREDITS, MAX_DATED_CREDITS_KEPT, Receipt, Timing, Waiting};
use crate::policy::Limits;
use crate::terms::{LimitTerms, MAX_SHARDS, Terms};
use crate::value::{Amounts, BucketId, Name, Quantity, Time};

/// A shard is worth having only if the limit can admit this many requests a second on it.
const LEAST_SHARD_RATE: i128 = 25;

pub struct Outlook<'a> {
    limits: &'a Limits,
    terms: Arc<Terms>,
    shards: Vec<State>,
    /// The shards as one state.
    whole: OnceCell<State>,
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
            whole: OnceCell::new(),
            now,
            back_off: None,
            written,
        }
    }

    pub fn backing_off(self, back_off: Option<BackOff>) -> Self {
        Self { back_off, ..self }
    }

    fn whole(&self) -> &State {
        self.whole
            .get_or_init(|| merge(&self.shards[0], &self.shards, self.now))
    }

    /// A limit's balance at a time before the next edge.
    fn balance(&self, index: usize, at: Time) -> i128 {
        mean(&self.shards, index, at)
    }

    /// One limit's balance in whole tokens, locked out or not.
    pub fn tokens(&self, index: usize) -> i64 {
        let tokens = self
            .balance(index, self.now)
            .div_euclid(self.terms.limits[index].size.token);
        tokens.clamp(i64::MIN.into(), i64::MAX.into()) as i64
    }

    /// The least that a limit on `unit` has left, not counting soft ones.
    pub fn least_left(&self, unit: &Name) -> Option<u64> {
        let limits = self.terms.limits.iter().enumerate();
        let hard = limits.filter(|(_, limit)| !limit.soft && limit.unit == *unit);
        hard.map(|(index, _)| self.tokens(index).max(0) as u64)
            .min()
    }

    /// The whole bucket as one item, to count in. It is never stored.
    pub fn unsharded(&self) -> State {
        let mut state = self.whole().clone();
        Arc::make_mut(&mut state.terms).shards = 1;
        state
    }

    /// The position of each limit that can refuse, and the ticks that it must hold.
    fn needs(&self, amounts: &Amounts) -> impl Iterator<Item = (usize, i128)> {
        let enforced = self
            .terms
            .limits
            .iter()
            .enumerate()
            .filter(|(_, limit)| limit.is_enforced());
        enforced.map(|(index, limit)| (index, limit.cost(amounts, 1)))
    }

    fn backs_off_until(&self, index: usize, need: i128) -> Option<Time> {
        let back_off = self
            .back_off
            .filter(|back_off| back_off.limit == index && back_off.until > self.now)?;
        (need >= self.terms.limits[index].size.ticks(back_off.at_least)).then_some(back_off.until)
    }

    fn locked_until(&self, index: usize) -> Option<Time> {
        self.terms.limits[index]
            .locked_until
            .filter(|until| *until > self.now)
    }

    fn is_short(&self, index: usize, need: i128) -> bool {
        self.balance(index, self.now) < need
            || self.locked_until(index).is_some()
            || self.backs_off_until(index, need).is_some()
    }

    pub fn fits(&self, amounts: &Amounts) -> bool {
        !self
            .needs(amounts)
            .any(|(index, need)| self.is_short(index, need))
    }

    /// The shadow limits that `amounts` does not fit.
    pub fn waived(&self, amounts: &Amounts) -> Waived {
        if !self.limits.has_shadow() {
            return Waived::default();
        }
        let is_waived = |index| {
            self.terms
                .limits
                .get(index)
                .is_some_and(|limit: &LimitTerms| {
                    limit.shadow && self.is_short(index, limit.cost(amounts, 1))
                })
        };
        std::array::from_fn(is_waived)
    }

    /// Whether charging `amounts` would take a quota across one of its thresholds.
    pub fn would_alert(&self, amounts: &Amounts) -> bool {
        let crosses = |(index, limit): (usize, &LimitTerms)| {
            let (Some(alerts), Some(quota)) = (&limit.alerts, limit.kind.quota()) else {
                return false;
            };
            let cost = limit.cost(amounts, 1);
            if limit.shadow && self.is_short(index, cost) {
                return false;
            }
            let mark = self.whole().marks[index];
            let before = quota.standing(limit.size, mark);
            let after = quota.standing(limit.size, mark + cost);
            alerts.watches.iter().any(|watch| {
                !watch.is_across(before, alerts.places) && watch.is_across(after, alerts.places)
            })
        };
        self.terms.limits.iter().enumerate().any(crosses)
    }

    /// The lockouts that refusing `amounts` starts, among the shadow limits or among the others. A request that a limit
    /// can never hold starts none.
    pub fn locks(&self, amounts: &Amounts, shadow: bool) -> Vec<Edit> {
        let lock = |(index, limit): (usize, &LimitTerms)| {
            let length = self.limits[index]
                .limit
                .lockout
                .filter(|_| limit.shadow == shadow)?;
            let need = limit.cost(amounts, 1);
            let starts = self.balance(index, self.now) < need
                && self.locked_until(index).is_none()
                && self.ready_at(index, need, self.now).is_some();
            starts.then(|| Edit::Lock {
                limit: limit.name.clone(),
                until: self.now + length.millis(),
            })
        };
        self.terms
            .limits
            .iter()
            .enumerate()
            .filter_map(lock)
            .collect()
    }

    /// What a lease must keep of a charge that this outlook includes. `debits` are those of one of its writes.
    pub fn receipts(&self, amounts: &Amounts, debits: &Debits) -> BTreeMap<Name, Receipt> {
        let receipt = |(index, limit): (usize, &LimitTerms)| {
            let tokens = limit.part_of(amounts);
            let mut receipt = Receipt {
                waived: debits[index].waived,
                ..Receipt::default()
            };
            if tokens > 0 && !receipt.waived {
                receipt.lapses_at = limit
                    .counting()
                    .lapses_at(self.now)
                    .map(|_| debits[index].lapses_at);
                receipt.held = if limit.counting().is_held() {
                    tokens
                } else {
                    0
                };
                if let Some(quota) = limit.kind.quota().filter(|quota| quota.credit.is_some()) {
                    receipt.drawn = quota.drawn_by(self.whole().gauge(index), tokens.into());
                }
            }
            (receipt != Receipt::default()).then(|| (limit.name.clone(), receipt))
        };
        self.terms
            .limits
            .iter()
            .enumerate()
            .filter_map(receipt)
            .collect()
    }

    /// Whether the bucket still has the holds that a settlement renews.
    pub fn has_holds_of(&self, renewal: &Settlement) -> bool {
        renewal.finds_its_holds(self.whole(), 1, self.now)
    }

    /// Whether a quota can take credit with this expiry, given how many it has.
    pub fn has_room_for_credit(&self, index: usize, expires: Time) -> bool {
        let credit = self.terms.limits[index]
            .kind
            .quota()
            .and_then(|quota| quota.credit.as_ref());
        let dated = credit
            .iter()
            .flat_map(|credit| &credit.grants)
            .filter(|grant| grant.expires < Time::END);
        let unspent = self.credits(index).range(..Time::END).count();
        expires == Time::END
            || credit.is_some_and(|credit| credit.has(expires))
            || unspent < MAX_DATED_CREDITS && dated.count() < MAX_DATED_CREDITS_KEPT
    }

    /// What is left of each of a quota's credits, by expiry.
    pub fn credits(&self, index: usize) -> BTreeMap<Time, Quantity> {
        let quota = self.terms.limits[index].kind.quota();
        let credit = quota.map(|quota| quota.credit_at(self.whole().gauge(index)));
        let grants = credit.iter().flat_map(|credit| &credit.grants);
        self.in_units(index, grants.map(|grant| (grant.expires, grant.left)))
    }

    /// What is in use of a concurrency limit or a rolling one, by when it comes back.
    pub fn returns(&self, index: usize) -> BTreeMap<Time, Quantity> {
        let token = self.terms.limits[index].size.token;
        let lapses = self.whole().gauge(index).lapses.iter();
        self.in_units(index, lapses.map(|lapse| (lapse.at, lapse.held / token)))
    }

    fn in_units(
        &self,
        index: usize,
        tokens: impl Iterator<Item = (Time, i128)>,
    ) -> BTreeMap<Time, Quantity> {
        let places = self.limits[index].limit.places();
        tokens
            .filter(|(_, tokens)| *tokens > 0)
            .map(|(at, tokens)| (at, Quantity::of_steps(tokens, places)))
            .collect()
    }

    /// The outlook once an edit is made.
    pub fn after(&self, edit: &Edit) -> Self {
        let closing = Closing {
            at: self.now,
            edits: vec![edit.clone()],
            ..Closing::default()
        };
        Self::new(self.limits, self.shards.clone(), Some(&closing), self.now)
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
        let from = [self.backs_off_until(index, need), self.locked_until(index)]
            .into_iter()
            .flatten()
            .fold(from, Time::max);
        let limit = &self.terms.limits[index];
        let is_a_guess = limit.counting().is_held() && self.balance(index, self.now) < need;
        let last = self.terms.until - 1;
        let balance = self.balance(index, last);
        if from <= last && balance >= need && !is_a_guess {
            // Until the next edge, a balance only rises.
            return Some(first_instant(from, last, |at| {
                self.balance(index, at) >= need
            }));
        }
        limit.counting().ready_at(Waiting {
            gauge: self.whole().gauge(index),
            now: self.now,
            levels: &self.limits[index].limit.levels,
            need,
            last,
            balance,
            from: if is_a_guess {
                from
            } else {
                from.max(self.terms.until)
            },
            unwritten: !self.written && limit.epoch == self.terms.generation,
        })
    }

    /// Each limit's figures, with times by the caller's `clock`. If `amounts` are already taken, `charged` has the debits of a write that took them.
    pub fn statuses(
        &self,
        bucket: &BucketId,
        amounts: &Amounts,
        charged: Option<&Debits>,
        clock: Time,
    ) -> Vec<LimitStatus> {
        let status = |index: usize| {
            let limit = &self.terms.limits[index];
            let balance = self.balance(index, self.now);
            let need = limit.cost(amounts, 1);
            let exceeded = match charged {
                Some(debits) => debits[index].waived || limit.soft && balance < 0,
                None => self.is_short(index, need),
            };
            let gauge = self.whole().gauge(index);
            let locked_until = self.locked_until(index);
            let most_shown = if locked_until.is_some() { 0 } else { i64::MAX };
            let quota = limit
                .kind
                .quota()
                .filter(|quota| quota.credit.is_some() || quota.lifetime);
            let ready_at = (exceeded && limit.is_enforced())
                .then(|| self.ready_at(index, need, self.now))
                .flatten();
            let base = self.limits[index].limit.levels.base;
            let Timing {
                full_in_ms,
                window_ms,
                resets_at,
            } = limit
                .counting()
                .timing(gauge, balance, clock, self.terms.until, base);
            LimitStatus {
                entity: bucket.entity.clone(),
                resource: bucket.resource.clone(),
                name: limit.name.clone(),
                source: self.limits[index].source,
                unit: limit.unit.clone(),
                capacity: limit.size.capacity,
                requested: limit.part_of(amounts),
                remaining: self.tokens(index).min(most_shown),
                exceeded,
                soft: limit.soft,
                bypassed: false,
                retry_after_ms: ready_at.map_or(0, |at| (at - clock) as u64),
                resets_at,
                full_in_ms: full_in_ms as u64,
                window_ms: window_ms as u64,
                refill: refill_of(limit),
                places: self.limits[index].limit.places(),
                shadow: limit.shadow,
                credits: quota.map(|quota| quota.credit_at(gauge).left() as u64),
                locked_until,
            }
        };
        (0..self.limits.len()).map(status).collect()
    }
}

fn refill_of(limit: &LimitTerms) -> Refill {
    match limit.kind.quota() {
        Some(quota) if quota.lifetime => Refill::Never,
        _ if limit.counting().is_held() => Refill::OnSettlement,
        _ => Refill::WithTime,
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
