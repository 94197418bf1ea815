//! Charges that cannot be refused: settlements, and records of work already done.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::state::{Debits, State};
use crate::kind::{Generation, Receipt, Settling};
use crate::terms::LimitTerms;
use crate::value::{Amounts, Name, Time};

/// How much more and how much less a bucket is to be charged. The two stay apart, since one request's refund can
/// belong to a period that is over while another's extra charge lands in this one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settlement {
    pub extra: Amounts,
    pub refund: Amounts,
    /// The generation that was charged. A limit that has started afresh since is not refunded.
    pub charged_in: Generation,
    /// What the lease knows of each limit that needs more than the amounts.
    pub receipts: BTreeMap<Name, Receipt>,
    /// For a renewal: when each hold is to end instead. Without it, the holds are freed.
    pub renewed: Option<BTreeMap<Name, Time>>,
}

/// A settlement without receipts, as a regroup stores it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Correction {
    /// Tokens by unit, negative for a refund.
    pub by: BTreeMap<Name, i64>,
    pub charged_in: Generation,
}

impl From<&Correction> for Settlement {
    fn from(correction: &Correction) -> Self {
        let mut settlement = Self {
            charged_in: correction.charged_in,
            ..Self::default()
        };
        for (unit, tokens) in &correction.by {
            settlement.add(unit, *tokens);
        }
        settlement
    }
}

impl Settlement {
    /// Adds an extra charge, or with a negative amount a refund.
    pub fn add(&mut self, unit: &Name, tokens: i64) {
        if tokens != 0 {
            let side = if tokens > 0 {
                &mut self.extra
            } else {
                &mut self.refund
            };
            *side.entry(unit.clone()).or_default() += tokens.unsigned_abs();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.extra.is_empty()
            && self.refund.is_empty()
            && self.receipts.values().all(|receipt| receipt.held == 0)
    }

    /// The same in the form that a regroup stores. The refund goes last, so that a full limit spills no more than
    /// the net of the two.
    pub(crate) fn corrections(&self) -> Vec<Correction> {
        let correction = |(amounts, sign): (&Amounts, i64)| Correction {
            by: amounts
                .iter()
                .map(|(unit, tokens)| (unit.clone(), sign * *tokens as i64))
                .collect(),
            charged_in: self.charged_in,
        };
        let sides = [(&self.extra, 1), (&self.refund, -1)];
        sides
            .into_iter()
            .filter(|(amounts, _)| !amounts.is_empty())
            .map(correction)
            .collect()
    }

    fn receipt(&self, limit: &LimitTerms) -> &Receipt {
        static NONE: Receipt = Receipt {
            waived: false,
            lapses_at: None,
            held: 0,
            drawn: vec![],
        };
        self.receipts.get(&limit.name).unwrap_or(&NONE)
    }

    /// Whether it takes more than moving marks: it opens a session, refunds a limit that is out of the policy, or
    /// refunds credit that was spent in another period, has expired, or has had other credit put ahead of it.
    pub fn changes_terms(&self, state: &State) -> bool {
        let opens =
            |limit: &LimitTerms| limit.counting().is_closed() && limit.part_of(&self.extra) > 0;
        let reaches_back = |limit: &LimitTerms, counts: bool| {
            !counts && !self.credit_refunds(limit).is_empty()
                || self.expired(limit, state.updated_at) > 0
        };
        let is_out_of_turn = |limit: &LimitTerms| {
            self.charged_in < state.terms.generation
                && limit.part_of(&self.refund) > 0
                && limit
                    .kind
                    .quota()
                    .is_some_and(|quota| quota.cannot_defer_refunds(limit.size))
        };
        let mut retired = state.terms.retired.iter().map(|left| &left.limit);
        state.terms.limits.iter().any(|limit| {
            opens(limit)
                || is_out_of_turn(limit)
                || reaches_back(limit, limit.counts(self.charged_in))
        }) || retired.any(|limit| self.owed_to(limit) > 0 || reaches_back(limit, false))
    }

    /// The parts of the refund that were drawn on credit, each with its expiry. What was spent last comes back first.
    fn credit_refunds(&self, limit: &LimitTerms) -> Vec<(Time, i128)> {
        let mut refund = limit.part_of(&self.refund);
        let parts = self.receipt(limit).drawn.iter().rev().filter_map(|drawn| {
            let tokens = drawn.tokens.min(refund);
            refund -= tokens;
            Some((drawn.credit?, tokens.into())).filter(|_| tokens > 0)
        });
        parts.collect()
    }

    /// The part of the refund that was drawn on credit which has since expired, and so goes nowhere.
    fn expired(&self, limit: &LimitTerms, now: Time) -> i128 {
        self.credit_refunds(limit)
            .into_iter()
            .filter(|(expires, _)| *expires <= now)
            .map(|(_, tokens)| tokens)
            .sum()
    }

    /// The ticks that a removed limit's period gets back.
    fn owed_to(&self, removed: &LimitTerms) -> i128 {
        let charged = removed.counted_earlier(self.charged_in) && !self.receipt(removed).waived;
        if charged {
            removed.cost(&self.refund, 1)
        } else {
            0
        }
    }

    /// Returns what the lease drew on credit in a period that has ended.
    fn refund_credit(&self, limit: &mut LimitTerms) {
        let refunds = self.credit_refunds(limit);
        if let Some(credit) = limit
            .kind
            .quota_mut()
            .and_then(|quota| quota.credit.as_mut())
        {
            for (expires, tokens) in refunds {
                credit.refund_earlier(self.charged_in, expires, tokens);
            }
        }
    }

    /// Applies it to a whole bucket.
    pub(crate) fn apply(&self, state: &mut State) {
        let now = state.updated_at;
        state.open_sessions(|limit| limit.part_of(&self.extra) > 0);
        let terms = Arc::make_mut(&mut state.terms);
        for left in &mut terms.retired {
            match self.owed_to(&left.limit) {
                0 => self.refund_credit(&mut left.limit),
                owed => left.ticks -= owed,
            }
            // It was in force when the settlement was made, and left the policy before the regroup was finished.
            if left.limit.left_in(terms.generation) && !self.receipt(&left.limit).waived {
                left.ticks += left.limit.cost(&self.extra, 1);
            }
        }
        for limit in terms
            .limits
            .iter_mut()
            .filter(|limit| !limit.counts(self.charged_in))
        {
            self.refund_credit(limit);
        }
        *state = state.debited(&self.debits(state, 1, now), now);
        for index in 0..state.terms.limits.len() {
            state.edit_limit(index, |limit, gauge| {
                let quota = limit.kind.quota_mut();
                quota.map_or(gauge.mark, |quota| quota.share_out(gauge.size, gauge.mark))
            });
        }
    }

    /// What it does to each limit of one item among `shards`, if it is made at `now`.
    pub fn debits(&self, state: &State, shards: u8, now: Time) -> Debits {
        let mut debits = Debits::default();
        for (index, limit) in state
            .limits()
            .filter(|(_, limit)| !self.receipt(limit).waived)
        {
            let receipt = self.receipt(limit);
            let counts = limit.counts(self.charged_in);
            let expired = self.expired(limit, state.updated_at) * i128::from(shards);
            let renewed_to = self
                .renewed
                .as_ref()
                .and_then(|renewed| renewed.get(&limit.name).copied());
            let moves_hold = counts && (self.renewed.is_none() || renewed_to.is_some());
            debits[index] = limit.counting().settle(Settling {
                extra: limit.cost(&self.extra, shards),
                refund: if counts {
                    limit.cost(&self.refund, shards) - expired
                } else {
                    0
                },
                held: if moves_hold {
                    limit.size.ticks(receipt.held) * i128::from(shards)
                } else {
                    0
                },
                renewed_to,
                receipt,
                now,
            });
        }
        debits
    }

    /// Whether one item among `shards` has all the holds that it renews.
    pub fn finds_its_holds(&self, state: &State, shards: u8, now: Time) -> bool {
        let renews = |limit: &LimitTerms| {
            self.renewed
                .iter()
                .any(|renewed| renewed.contains_key(&limit.name))
        };
        state
            .limits()
            .filter(|(_, limit)| renews(limit))
            .all(|(index, limit)| {
                let receipt = self.receipt(limit);
                let lapse = state
                    .gauge(index)
                    .lapses
                    .iter()
                    .find(|lapse| Some(lapse.at) == receipt.lapses_at);
                let needed = limit.size.ticks(receipt.held) * i128::from(shards);
                limit.counts(self.charged_in)
                    && lapse.is_some_and(|lapse| lapse.at > now && lapse.held >= needed)
            })
    }

    /// The largest part of a limit's capacity that one shard would spill, or go into debt by, if it took all of
    /// the settlement. Above 0, the shard's siblings may have to take their share.
    pub fn overflow(&self, shard: &State, now: Time) -> f64 {
        self.overflow_beside(shard, now, |_| i128::MAX)
    }

    /// The first of a generation's `shards`, from `preferred` on, that can take all of the settlement and leave the
    /// bucket what sharing it out would. A refund may spill there if the others are full, since it would on them too.
    pub fn shard_to_take(&self, shards: &[State], preferred: usize, now: Time) -> Option<usize> {
        let room = |shard: &State, index: usize| {
            shard.terms.limits[index].full() - shard.balance(index, now)
        };
        let takes_it = |position: &usize| {
            let shard = &shards[*position];
            let room_elsewhere = |index| {
                let in_all: i128 = shards.iter().map(|shard| room(shard, index)).sum();
                in_all - room(shard, index)
            };
            self.overflow_beside(shard, now, room_elsewhere) == 0.0
        };
        // What a receipt names is on the shard that was charged.
        let candidates = if self.receipts.is_empty() {
            shards.len()
        } else {
            1
        };
        (0..shards.len())
            .cycle()
            .skip(preferred)
            .take(candidates)
            .find(takes_it)
    }

    /// A spill counts as far as the shard's siblings have room for it, which is given for each limit's position.
    fn overflow_beside(
        &self,
        shard: &State,
        now: Time,
        room_elsewhere: impl Fn(usize) -> i128,
    ) -> f64 {
        let debits = self.debits(shard, shard.terms.shards, now);
        let overflow = shard.limits().map(|(index, limit)| {
            let (released, _) = debits[index].released;
            let ticks = debits[index].ticks - released;
            let after = shard.balance(index, now) - ticks;
            let over = match ticks {
                1.. if !limit.soft => (-after).min(ticks),
                ..=-1 if limit.counting().spills() => {
                    (after - limit.full()).min(room_elsewhere(index))
                }
                _ => 0,
            };
            over.max(0) as f64 / f64::from(shard.terms.shards) / limit.full().max(1) as f64
        });
        overflow.fold(0.0, f64::max)
    }
}
