//! Charges that cannot be refused: settlements, and records of work already done.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::edit::open_sessions;
use crate::{Amounts, Draws, Edit, Generation, Name, Slot, State, Time};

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

    /// The same as edits for a regroup. The refund goes last, so that a full limit spills no more than the net of the two.
    pub fn edits(&self) -> Vec<Edit> {
        let edit = |(amounts, sign): (&Amounts, i64)| {
            let by = amounts
                .iter()
                .map(|(unit, tokens)| (unit.clone(), sign * *tokens as i64))
                .collect();
            Edit::Correct(Correction {
                by,
                charged_in: self.charged_in,
            })
        };
        [(&self.extra, 1), (&self.refund, -1)]
            .into_iter()
            .filter(|(amounts, _)| !amounts.is_empty())
            .map(edit)
            .collect()
    }

    /// Whether it takes more than moving marks: it opens a session, or refunds a quota that is out of the policy.
    pub fn changes_terms(&self, state: &State) -> bool {
        let opens = |slot: &Slot| {
            slot.quota.is_some_and(|quota| quota.ends.is_none()) && slot.part_of(&self.extra) > 0
        };
        state.terms.slots.iter().any(opens)
            || state
                .terms
                .retired
                .iter()
                .any(|left| self.owed_to(&left.slot) > 0)
    }

    /// The ticks that a removed quota gets back.
    fn owed_to(&self, removed: &Slot) -> i128 {
        if removed.counted_earlier(self.charged_in) {
            removed.cost(removed.part_of(&self.refund), 1)
        } else {
            0
        }
    }

    /// Applies it to a whole bucket.
    pub(crate) fn apply(&self, state: &mut State) {
        open_sessions(state, |slot| slot.part_of(&self.extra) > 0);
        for left in &mut Arc::make_mut(&mut state.terms).retired {
            left.ticks -= self.owed_to(&left.slot);
        }
        *state = state.drawn(&self.draws(state, 1), state.updated_at);
    }

    /// What it does to each limit of one item among `shards`.
    pub fn draws(&self, state: &State, shards: u8) -> Draws {
        let mut draws = Draws::default();
        for (slot, draw) in state.terms.slots.iter().zip(&mut draws) {
            let refund = if slot.counts(self.charged_in) {
                slot.part_of(&self.refund)
            } else {
                0
            };
            draw.ticks = slot.cost(slot.part_of(&self.extra), shards) - slot.cost(refund, shards);
        }
        draws
    }

    /// The largest part of a limit's capacity that one shard would spill, or go into debt by, if it took all of
    /// the settlement. Above 0, the shard's siblings should take their share.
    pub fn overflow(&self, shard: &State, now: Time) -> f64 {
        let limits = shard
            .terms
            .slots
            .iter()
            .zip(self.draws(shard, shard.terms.shards))
            .enumerate();
        let overflow = limits.map(|(index, (slot, draw))| {
            let after = shard.balance(index, now) - draw.ticks;
            let over = match draw.ticks {
                1.. if !slot.soft => (-after).min(draw.ticks),
                ..=-1 if slot.quota.is_none() => after - slot.full(),
                _ => 0,
            };
            over.max(0) as f64 / f64::from(shard.terms.shards) / slot.full().max(1) as f64
        });
        overflow.fold(0.0, f64::max)
    }
}
