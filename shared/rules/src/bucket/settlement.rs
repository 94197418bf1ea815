//! Charges that cannot be refused: settlements, and records of work already done.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::state::{Debits, State};
use crate::terms::{Generation, LimitTerms};
use crate::value::{Amounts, Name, Time};

/// How much more and how much less a bucket is to be charged. The two stay apart, since one request's refund can
/// belong to a period that is over while another's extra charge lands in this one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settlement {
    pub extra: Amounts,
    pub refund: Amounts,
    /// The generation that was charged. A limit that has started afresh since is not refunded.
    pub charged_in: Generation,
}

/// A settlement as a regroup stores it.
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
        self.extra.is_empty() && self.refund.is_empty()
    }

    /// The same in the form that a regroup stores. The refund goes last, so that a full limit spills no more than
    /// the net of the two.
    pub fn corrections(&self) -> Vec<Correction> {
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

    /// Whether it takes more than moving marks: it opens a session, or refunds a limit that is out of the policy.
    pub fn changes_terms(&self, state: &State) -> bool {
        let opens =
            |limit: &LimitTerms| limit.counting().is_closed() && limit.part_of(&self.extra) > 0;
        state.terms.limits.iter().any(opens)
            || state
                .terms
                .retired
                .iter()
                .any(|left| self.owed_to(&left.limit) > 0)
    }

    /// The ticks that a removed limit gets back.
    fn owed_to(&self, removed: &LimitTerms) -> i128 {
        if removed.counted_earlier(self.charged_in) {
            removed.cost(&self.refund, 1)
        } else {
            0
        }
    }

    /// Applies it to a whole bucket.
    pub(crate) fn apply(&self, state: &mut State) {
        state.open_sessions(|limit| limit.part_of(&self.extra) > 0);
        for left in &mut Arc::make_mut(&mut state.terms).retired {
            left.ticks -= self.owed_to(&left.limit);
        }
        *state = state.debited(&self.debits(state, 1), state.updated_at);
    }

    /// What it does to each limit of one item among `shards`.
    pub fn debits(&self, state: &State, shards: u8) -> Debits {
        let mut debits = Debits::default();
        for (index, limit) in state.limits() {
            let refund = if limit.counts(self.charged_in) {
                limit.cost(&self.refund, shards)
            } else {
                0
            };
            debits[index].ticks = limit.cost(&self.extra, shards) - refund;
        }
        debits
    }

    /// The largest part of a limit's capacity that one shard would spill, or go into debt by, if it took all of
    /// the settlement. Above 0, the shard's siblings should take their share.
    pub fn overflow(&self, shard: &State, now: Time) -> f64 {
        let debits = self.debits(shard, shard.terms.shards);
        let overflow = shard.limits().map(|(index, limit)| {
            let ticks = debits[index].ticks;
            let after = shard.balance(index, now) - ticks;
            let over = match ticks {
                1.. if !limit.soft => (-after).min(ticks),
                ..=-1 if limit.counting().spills() => after - limit.full(),
                _ => 0,
            };
            over.max(0) as f64 / f64::from(shard.terms.shards) / limit.full().max(1) as f64
        });
        overflow.fold(0.0, f64::max)
    }
}
