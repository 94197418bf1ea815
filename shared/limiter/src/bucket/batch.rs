//! Tokens that the table has already debited, and that this instance spends from memory.

use std::collections::BTreeMap;

use tokio::sync::oneshot;
use weir_rules::{Count, Debits, Name, State, Time};

use super::write::{Debited, Part};
use crate::resolve::Charge;

/// Of each unit, its two [`sides`].
pub(crate) type Tokens = BTreeMap<Name, [u64; 2]>;

/// What requests use of a bucket that they name, and what reaches it indirectly. Usage counts the two apart.
pub(crate) fn sides(count: &Count) -> [u64; 2] {
    [count.consumed - count.indirect, count.indirect].map(|amount| amount as u64)
}

/// The rules that a batch was taken under. A charge under any others is not spent from it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct TakenUnder {
    fingerprint: u32,
    bypassed: bool,
    metered: bool,
}

impl TakenUnder {
    pub fn of(charge: &Charge) -> Self {
        Self {
            fingerprint: charge.limits.fingerprint(),
            bypassed: charge.bypassed,
            metered: charge.metered,
        }
    }
}

pub(crate) struct Batch {
    pub taken_under: TakenUnder,
    pub taken: Tokens,
    pub spent: Tokens,
    /// Nothing is spent from this time on.
    pub ends: Time,
    /// The item that was charged, where a lease's settlement goes first.
    pub shard: Option<u8>,
    /// The whole bucket as it was before the batch, less what has been spent. Decisions give its figures.
    pub state: State,
    /// What taking it did to each limit, which a request takes its [share](State::share_of) of.
    pub debits: Debits,
    /// Told once it is time for another.
    pub ran_out: Option<oneshot::Sender<()>>,
}

impl Batch {
    fn serves(&self, charge: &Charge, now: Time) -> bool {
        now < self.ends && TakenUnder::of(charge) == self.taken_under
    }

    /// What has been spent and what was taken, on each side of each unit where `charge` needs more than is left.
    fn shortages(&self, charge: &Charge) -> impl Iterator<Item = (u64, u64)> {
        charge.counts.iter().flat_map(|(unit, count)| {
            let [spent, taken] = [&self.spent, &self.taken]
                .map(|tokens| tokens.get(unit).copied().unwrap_or_default());
            let needed = sides(count);
            (0..2)
                .filter(move |side| needed[*side] > taken[*side] - spent[*side])
                .map(move |side| (spent[side], taken[side]))
        })
    }

    pub fn holds(&self, charge: &Charge, now: Time) -> bool {
        self.serves(charge, now) && self.shortages(charge).next().is_none()
    }

    pub fn spend(&mut self, charge: &Charge, now: Time) -> Option<Debited> {
        if !self.holds(charge, now) {
            // One odd or outsize request is no reason to give up a batch that still serves the others.
            let is_mostly_spent = |(spent, taken)| spent > 0 && spent >= taken / 2;
            let has_run_out =
                self.serves(charge, now) && self.shortages(charge).any(is_mostly_spent);
            if let Some(ran_out) = self.ran_out.take_if(|_| has_run_out) {
                let _ = ran_out.send(());
            }
            return None;
        }
        for (unit, count) in &charge.counts {
            let spent = self.spent.entry(unit.clone()).or_default();
            for (spent, amount) in spent.iter_mut().zip(sides(count)) {
                *spent += amount;
            }
        }
        let share = |amounts| self.state.share_of(&self.debits, amounts);
        let debits = charge.amounts_to_debit().map(share).unwrap_or_default();
        let after = self.state.debited(&debits, now.max(self.state.updated_at));
        let part = Part {
            shard: self.shard,
            state: std::mem::replace(&mut self.state, after.clone()),
            debits,
        };
        Some(Debited {
            applied: vec![part],
            pending: vec![],
            after: Some(after),
        })
    }
}
