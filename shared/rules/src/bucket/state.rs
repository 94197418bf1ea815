//! What one bucket item stores: a mark for each limit, and the terms that the marks are counted in.

use std::{collections::BTreeMap, sync::Arc};

use crate::alerts::Crossing;
use crate::kind::{Debit, Gauge, Guess, Lapse, LapseStep, Move, Step};
use crate::policy::Limits;
use crate::terms::{LimitTerms, MAX_LIMITS, MAX_SHARDS, Retired, Terms};
use crate::value::ticks::{MAX_DEBT, MAX_MARK, MAX_PER_MS, MAX_TOKEN, rescale, time_to_refill};
use crate::value::{Amounts, Decimals, MAX_PLACES, Name, Time, places_of};

/// How long an item outlives the last moment at which it matters. Being over a day also means that a bucket
/// which expires and returns never counts two lives' versions into one day's usage.
const GRACE: i64 = 2 * Time::DAY;

/// Far more than a limit ever has, and few enough that their sum cannot overflow.
const MAX_LAPSES: usize = 100;

/// One for each limit, in the order of the terms.
pub type Debits = [Debit; MAX_LIMITS];

/// For each limit, whether it is a shadow limit that a request does not fit.
pub type Waived = [bool; MAX_LIMITS];

#[derive(Clone, Debug, PartialEq)]
pub struct State {
    pub terms: Arc<Terms>,
    /// In the order of the terms' limits.
    pub marks: [i128; MAX_LIMITS],
    /// By the position of each limit that has any, earliest first.
    pub lapses: BTreeMap<usize, Vec<Lapse>>,
    /// Always within `terms.since..terms.until`.
    pub updated_at: Time,
}

/// A limit that one shard cannot cover.
#[derive(Clone, Copy, Debug)]
pub struct Shortfall {
    pub limit: usize,
    pub tokens: u64,
    /// The whole bucket refills the request within 10 ms, and one shard could hold it.
    pub is_brief: bool,
    /// How long the limit takes to fill from empty.
    pub fill_time: i64,
}

impl State {
    /// Each limit's terms, with its position.
    pub(crate) fn limits(&self) -> impl Iterator<Item = (usize, &LimitTerms)> {
        self.terms.limits.iter().enumerate()
    }

    pub(crate) fn gauge(&self, index: usize) -> Gauge<'_> {
        let Terms {
            generation,
            since,
            shards,
            ..
        } = *self.terms;
        let lapses = self.lapses.get(&index).map_or(&[][..], Vec::as_slice);
        Gauge {
            size: self.terms.limits[index].size,
            generation,
            since,
            shards,
            mark: self.marks[index],
            lapses,
        }
    }

    /// Changes one limit's terms and gives it a mark, from its gauge as it was.
    pub(crate) fn edit_limit(
        &mut self,
        index: usize,
        edit: impl FnOnce(&mut LimitTerms, Gauge) -> i128,
    ) {
        let mut limit = self.terms.limits[index].clone();
        self.marks[index] = edit(&mut limit, self.gauge(index));
        let terms = Arc::make_mut(&mut self.terms);
        terms.until = terms.until.min(limit.next_edge());
        terms.limits[index] = limit;
    }

    /// One limit's balance in ticks.
    pub(crate) fn balance(&self, index: usize, now: Time) -> i128 {
        self.terms.limits[index]
            .counting()
            .balance(self.gauge(index), now)
    }

    pub(crate) fn set_balance(&mut self, index: usize, balance: i128, now: Time) {
        self.marks[index] = self.terms.limits[index]
            .counting()
            .issued(self.gauge(index), now)
            - balance;
    }

    /// Whether charges at `now` can count in these terms. If not, the bucket must roll first.
    pub fn is_current(&self, limits: &Limits, now: Time) -> bool {
        let stored_names = self.terms.limits.iter().map(|limit| &limit.name);
        limits.gave(&self.terms)
            && now < self.terms.until
            && stored_names.eq(limits.iter().map(|limit| &limit.name))
    }

    /// Whether a charge must first open a session quota's period, which takes a new generation.
    pub fn has_closed_session(&self) -> bool {
        self.terms
            .limits
            .iter()
            .any(|limit| limit.counting().is_closed())
    }

    /// Starts the period of each `chosen` session quota that has none. The state must be newly rolled.
    pub(crate) fn open_sessions(&mut self, chosen: impl Fn(&LimitTerms) -> bool) {
        let terms = Arc::make_mut(&mut self.terms);
        for limit in terms.limits.iter_mut().filter(|limit| chosen(limit)) {
            limit.kind.counting_mut().open(terms.since);
            terms.until = terms.until.min(limit.next_edge());
        }
    }

    /// What `amounts` costs each limit on one shard, if it is charged at `now`.
    pub fn debits(&self, amounts: &Amounts, waived: Waived, now: Time) -> Debits {
        let mut debits = Debits::default();
        for (index, limit) in self.limits() {
            debits[index] = Debit {
                ticks: if waived[index] {
                    0
                } else {
                    limit.cost(amounts, self.terms.shards)
                },
                enforced: !limit.soft && !waived[index],
                waived: waived[index],
                lapses_at: limit.counting().lapses_at(now).unwrap_or_default(),
                ..Debit::default()
            };
        }
        debits
    }

    /// The part of `whole` that one of the requests in it, for `amounts`, accounts for.
    pub fn share_of(&self, whole: &Debits, amounts: &Amounts) -> Debits {
        let mut share = *whole;
        for (index, limit) in self.limits().filter(|(index, _)| !whole[*index].waived) {
            share[index].ticks = limit.cost(amounts, self.terms.shards);
        }
        share
    }

    /// What one limit can admit requests on, on this shard alone. It is below 0 while the limit is locked out.
    pub(crate) fn spendable(&self, index: usize, now: Time) -> i128 {
        let limit = &self.terms.limits[index];
        let spendable = limit.counting().spendable(self.gauge(index), now);
        if limit.locked_until > Some(now) {
            spendable.min(-1)
        } else {
            spendable
        }
    }

    /// Whether this shard alone holds what `debits` need.
    pub fn covers(&self, debits: &Debits, now: Time) -> bool {
        self.limits().all(|(index, _)| {
            !debits[index].enforced || self.spendable(index, now) >= debits[index].ticks
        })
    }

    /// Whether something was given back here that only a regroup makes spendable.
    pub fn has_unspendable(&self) -> bool {
        self.lapses.values().flatten().any(|lapse| lapse.freed > 0)
    }

    /// The debits that undo `taken`, which was counted in `terms`, on each limit that has not started afresh since.
    pub fn reversal(&self, terms: &Terms, taken: &Debits) -> Debits {
        let mut debits = Debits::default();
        for (index, limit) in self
            .limits()
            .filter(|(_, limit)| limit.counts(terms.generation))
        {
            if let Some((before, taken)) = terms
                .limits
                .iter()
                .zip(taken)
                .find(|(before, _)| before.name == limit.name)
            {
                let to = limit.size.token * i128::from(self.terms.shards);
                let from = before.size.token * i128::from(terms.shards);
                debits[index].ticks = -rescale(taken.ticks, to, from);
                debits[index].lapses_at = taken.lapses_at;
            }
        }
        debits
    }

    /// Whether this shard could be given back `taken`, and spill no more than the `tolerated` part of any capacity.
    pub fn has_room_for(&self, taken: &Debits, tolerated: f64, now: Time) -> bool {
        let mut spilling = self.limits().filter(|(_, limit)| limit.counting().spills());
        spilling.all(|(index, limit)| {
            let spilt = self.balance(index, now) + taken[index].ticks - limit.full();
            spilt as f64 <= tolerated * limit.full() as f64
        })
    }

    /// The first limit that refuses `amounts` on this shard alone.
    pub fn short_of(&self, amounts: &Amounts, now: Time) -> Option<Shortfall> {
        let debits = self.debits(amounts, Waived::default(), now);
        let is_short = |(index, limit): &(usize, &LimitTerms)| {
            limit.is_enforced() && self.spendable(*index, now) < debits[*index].ticks
        };
        let (index, limit) = self.limits().find(is_short)?;
        let per_ms = limit.counting().per_ms();
        Some(Shortfall {
            limit: index,
            tokens: limit.part_of(amounts),
            is_brief: per_ms > 0
                && limit.cost(amounts, 1) <= per_ms * 10
                && debits[index].ticks <= limit.full(),
            fill_time: time_to_refill(limit.full(), per_ms),
        })
    }

    /// A rate that `backlog` does not fit, and that holds no more than it refills in `millis`.
    pub fn overrun_by(&self, backlog: &Amounts, millis: i64, now: Time) -> Option<Shortfall> {
        let short = self.short_of(backlog, now)?;
        let per_ms = self.terms.limits[short.limit].counting().per_ms();
        (1..=per_ms.saturating_mul(millis.into()))
            .contains(&self.spendable(short.limit, now))
            .then_some(short)
    }

    pub fn is_in_debt(&self, now: Time) -> bool {
        self.short_of(&Amounts::new(), now).is_some()
    }

    /// Whether this shard is so far down that a sibling could be spilling refill which it needs.
    pub fn is_drained(&self, now: Time) -> bool {
        self.terms.shards > 1
            && self
                .limits()
                .any(|(index, limit)| limit.counting().is_drained(self.gauge(index), now))
    }

    /// The steps that apply `debits` without conflicting with other charges, and when the item may be deleted after.
    pub fn steps(&self, debits: &Debits, now: Time, guess: Guess) -> (Vec<Step>, Time) {
        let mut emptiest = Self {
            updated_at: now,
            ..self.clone()
        };
        let mut steps = vec![];
        for (index, limit) in self.limits() {
            let step = limit
                .counting()
                .step(self.gauge(index), debits[index], now, guess);
            emptiest.marks[index] = step.at_most + debits[index].ticks;
            emptiest.change_lapses(index, &step);
            steps.push(step);
        }
        (steps, emptiest.expires_at())
    }

    /// This state with `debits` applied, for a write that replaces the item.
    pub fn debited(&self, debits: &Debits, now: Time) -> Self {
        let mut next = Self {
            updated_at: now,
            ..self.clone()
        };
        for (index, limit) in self.limits() {
            let counting = limit.counting();
            if counting.lapses_at(now).is_none() {
                next.set_balance(index, self.balance(index, now) - debits[index].ticks, now);
                continue;
            }
            let step = counting.step(
                self.gauge(index),
                debits[index],
                now,
                Guess {
                    just_seen: true,
                    ..Guess::default()
                },
            );
            if let Move::By(ticks) = step.to {
                next.marks[index] += ticks;
            }
            next.change_lapses(index, &step);
        }
        next
    }

    fn change_lapses(&mut self, index: usize, step: &Step) {
        for (at, change) in &step.lapses {
            let lapses = self.lapses.entry(index).or_default();
            let position = lapses.partition_point(|lapse| lapse.at < *at);
            if lapses.get(position).is_none_or(|lapse| lapse.at != *at) {
                lapses.insert(
                    position,
                    Lapse {
                        at: *at,
                        ..Lapse::default()
                    },
                );
            }
            match change {
                LapseStep::Hold(ticks) => lapses[position].held += ticks,
                LapseStep::Free(ticks) => lapses[position].freed += ticks,
                LapseStep::Drop(_) => drop(lapses.remove(position)),
            }
        }
    }

    /// This state as it was before a write applied `debits`.
    pub fn without(&self, debits: &Debits) -> Self {
        let mut before = self.clone();
        for (index, debit) in debits.iter().enumerate() {
            before.marks[index] -= debit.ticks;
            for lapse in before
                .lapses
                .get_mut(&index)
                .into_iter()
                .flatten()
                .filter(|lapse| lapse.at == debit.lapses_at)
            {
                lapse.held -= debit.ticks;
            }
        }
        before
    }

    /// When deleting the item can no longer change any answer.
    pub fn expires_at(&self) -> Time {
        let Terms {
            until,
            keep,
            limits,
            retired,
            ..
        } = &*self.terms;
        // A limit that a window has stopped may refill in the next, and `keep` allows for that.
        let stopped_until = if keep > until { *keep } else { Time::END };
        let own = self.limits().map(|(index, limit)| {
            limit
                .counting()
                .matters_until(self.gauge(index), self.updated_at)
                .unwrap_or(stopped_until)
        });
        let locks = limits.iter().filter_map(|limit| limit.locked_until);
        let matters_until = own
            .chain(locks)
            .chain(retired.iter().filter_map(Retired::remembered_until));
        let all = limits.iter().chain(retired.iter().map(|left| &left.limit));
        let least_life = all
            .map(|limit| limit.counting().least_life())
            .max()
            .unwrap_or(0);
        (matters_until.fold(self.updated_at.max(*keep), Time::max) + GRACE)
            .max(self.updated_at + least_life)
    }

    /// What this shard adds to each limit's balance, in whole units.
    pub fn shares(&self, now: Time, decimals: &Decimals) -> BTreeMap<Name, f64> {
        let now = now.min(self.terms.until).max(self.updated_at);
        let share = |(index, limit): (usize, &LimitTerms)| {
            let steps = self.balance(index, now) as f64 / limit.size.token as f64;
            let units = steps / 10f64.powi(places_of(decimals, &limit.unit).into());
            (limit.name.clone(), units / f64::from(self.terms.shards))
        };
        self.limits().map(share).collect()
    }

    /// Whether arithmetic on this state is safe. What Weir wrote always is.
    pub fn is_sound(&self) -> bool {
        let Terms {
            since,
            until,
            shards,
            limits,
            retired,
            ..
        } = &*self.terms;
        let sound = |limit: &LimitTerms| {
            let gauge = Gauge {
                since: *since,
                ..Gauge::bare(limit.size)
            };
            let credit = limit.kind.quota().and_then(|quota| quota.credit.as_ref());
            (1..=MAX_TOKEN).contains(&limit.size.token)
                && limit
                    .alerts
                    .as_ref()
                    .is_none_or(|alerts| alerts.places <= MAX_PLACES)
                && credit.is_none_or(|credit| credit.is_sound(MAX_DEBT))
                && (0..=MAX_PER_MS).contains(&limit.counting().per_ms())
                && limit.full() <= MAX_DEBT
                && limit.counting().issued(gauge, self.updated_at) <= MAX_MARK
        };
        // A mark at its bound can take one more debit.
        let in_range = |ticks: &i128| (-2 * MAX_MARK..=2 * MAX_MARK).contains(ticks);
        let sound_lapse = |lapse: &Lapse| {
            [lapse.held, lapse.freed]
                .iter()
                .all(|ticks| (0..=MAX_DEBT).contains(ticks))
        };
        limits.len() <= MAX_LIMITS
            && self.terms.crossed.iter().all(Crossing::is_sound)
            && (1..=MAX_SHARDS).contains(shards)
            && limits
                .iter()
                .chain(retired.iter().map(|left| &left.limit))
                .all(sound)
            && self.marks.iter().all(in_range)
            && self
                .lapses
                .values()
                .all(|lapses| lapses.len() <= MAX_LAPSES && lapses.iter().all(sound_lapse))
            && retired
                .iter()
                .all(|left| left.at <= self.updated_at && in_range(&left.ticks))
            && (*since..*until).contains(&self.updated_at)
    }
}
