//! Charges that cannot be refused: settlements, and records of work already done.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Draws, Generation, Name, State, Time};

/// How much more or less a bucket is to be charged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Correction {
    /// Tokens by unit, negative for a refund.
    pub by: BTreeMap<Name, i64>,
    /// The generation that was charged. A limit that has started afresh since is not refunded.
    pub charged_in: Generation,
}

impl Correction {
    pub fn charges_more(&self) -> bool {
        self.by.values().any(|tokens| *tokens > 0)
    }

    /// What it does to each limit of one item among `shards`.
    pub fn draws(&self, state: &State, shards: u8) -> Draws {
        let mut draws = Draws::default();
        for (slot, draw) in state.terms.slots.iter().zip(&mut draws) {
            let tokens = self.by.get(&slot.unit).copied().unwrap_or(0);
            if tokens > 0 || slot.epoch <= self.charged_in {
                draw.ticks = slot.cost(tokens.unsigned_abs(), shards) * i128::from(tokens.signum());
            }
        }
        draws
    }

    /// The largest part of a limit's capacity that one shard would spill, or go into debt by, if it took all of
    /// the correction. Above 0, the shard's siblings should take their share.
    pub fn overflow(&self, shard: &State, now: Time) -> f64 {
        let limits = shard.terms.slots.iter().zip(self.draws(shard, shard.terms.shards)).enumerate();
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
