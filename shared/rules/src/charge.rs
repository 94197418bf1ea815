//! A charge as one conditional write, which does not conflict with other charges.

use crate::roll::rescale;
use crate::state::Quota;
use crate::{Amounts, MAX_LIMITS, Slot, State, Terms, Time};

/// How long an item outlives the last moment at which it matters. Being over a day also means that a bucket
/// which expires and returns never counts two lives' versions into one day's usage.
const GRACE: i64 = 2 * Time::DAY;

/// How long a bucket with a quota is kept after its last write, at least. The policy may lengthen the quota's period,
/// and an idle bucket does not hear of that.
const QUOTA_LIFE: i64 = 35 * Time::DAY;

/// The largest number that DynamoDB holds exactly is ten times this.
pub(crate) const MAX_MARK: i128 = 10i128.pow(37);

/// What a write does to one limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Draw {
    /// Negative for a refund.
    pub ticks: i128,
    /// Whether the balance must cover it.
    pub enforced: bool,
}

pub type Draws = [Draw; MAX_LIMITS];

/// A condition on a mark, and the change to make if it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub at_least: Option<i128>,
    pub at_most: i128,
    pub to: Move,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    By(i128),
    To(i128),
}

/// What is known of other writers, to pick the likelier case with.
#[derive(Clone, Copy, Debug, Default)]
pub struct Guess {
    /// Writes a second on the item, if several callers make them.
    pub shared_rate: u64,
    /// The state is the item's as of this very call.
    pub just_seen: bool,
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

impl Slot {
    /// The ticks that one of `shards` is charged for so many tokens.
    pub(crate) fn cost(&self, tokens: u64, shards: u8) -> i128 {
        self.ticks(tokens)
            .saturating_mul(shards.into())
            .min(MAX_MARK)
    }

    /// How far a busy writer moves a full mark beyond its charge, so that the writers after it all find the limit
    /// "not full" and none has to guess. It costs burst only, since a full limit was spilling its refill anyway.
    fn advance(&self, shared_rate: u64) -> i128 {
        let advance = (self.per_ms * 200).clamp(self.full() / 100, self.full() / 10);
        let writers_helped =
            i128::from(time_to_refill(advance, self.per_ms)) * i128::from(shared_rate) / 1000;
        if self.per_ms > 0 && writers_helped >= 1 {
            advance
        } else {
            0
        }
    }
}

impl State {
    /// What `amounts` costs each limit on one shard.
    pub fn draws(&self, amounts: &Amounts) -> Draws {
        let mut draws = Draws::default();
        for (slot, draw) in self.terms.slots.iter().zip(&mut draws) {
            *draw = Draw {
                ticks: slot.cost(slot.part_of(amounts), self.terms.shards),
                enforced: !slot.soft,
            };
        }
        draws
    }

    /// The draws that return `taken`, which was counted in `terms`, to each limit that has not started afresh since.
    pub fn refund(&self, terms: &Terms, taken: &Draws) -> Draws {
        let mut draws = Draws::default();
        for (slot, draw) in self
            .terms
            .slots
            .iter()
            .zip(&mut draws)
            .filter(|(slot, _)| slot.counts(terms.generation))
        {
            if let Some((before, taken)) = terms
                .slots
                .iter()
                .zip(taken)
                .find(|(before, _)| before.name == slot.name)
            {
                let (to, from) = (
                    slot.token * i128::from(self.terms.shards),
                    before.token * i128::from(terms.shards),
                );
                draw.ticks = -rescale(taken.ticks, to, from);
            }
        }
        draws
    }

    /// Whether this shard could be given back `taken` without spilling any of it.
    pub fn has_room_for(&self, taken: &Draws, now: Time) -> bool {
        let mut limits = self.terms.slots.iter().zip(taken).enumerate();
        limits.all(|(index, (slot, draw))| {
            slot.quota.is_some() || self.balance(index, now) + draw.ticks <= slot.full()
        })
    }

    /// The first limit that refuses `amounts` on this shard alone.
    pub fn short_of(&self, amounts: &Amounts, now: Time) -> Option<Shortfall> {
        let mut limits = self.terms.slots.iter().zip(self.draws(amounts)).enumerate();
        let (limit, (slot, draw)) = limits
            .find(|(index, (_, draw))| draw.enforced && self.balance(*index, now) < draw.ticks)?;
        let tokens = slot.part_of(amounts);
        let is_brief =
            slot.per_ms > 0 && slot.ticks(tokens) <= slot.per_ms * 10 && draw.ticks <= slot.full();
        Some(Shortfall {
            limit,
            tokens,
            is_brief,
            fill_time: time_to_refill(slot.full(), slot.per_ms),
        })
    }

    /// The steps that apply `draws`, and when the item may be deleted once they have.
    ///
    /// DynamoDB has no `max`, so each step is for one case, full or not, guessed from this state.
    pub fn steps(&self, draws: &Draws, now: Time, guess: Guess) -> (Vec<Step>, Time) {
        let mut highest = self.marks;
        let steps =
            self.terms
                .slots
                .iter()
                .zip(draws)
                .zip(&mut highest)
                .map(|((slot, draw), mark)| {
                    let issued = self.terms.issued(slot, now);
                    let floor = issued - slot.full();
                    // Even a draw that cannot be refused bounds the mark, since the item's expiry is worked out from the bound.
                    let slack =
                        (slot.full() + slot.per_ms * i128::from(Time::HOUR)).max(*mark - issued);
                    let at_most = match (draw.enforced, slot.quota) {
                        (true, _) => issued - draw.ticks,
                        (false, None) => issued.max(*mark).saturating_add(slack).min(MAX_MARK),
                        (false, Some(_)) => MAX_MARK,
                    };
                    let advance = slot.advance(guess.shared_rate);
                    let step = if draw.ticks <= 0 || slot.quota.is_some() {
                        Step {
                            at_least: None,
                            at_most,
                            to: Move::By(draw.ticks),
                        }
                    } else if *mark < floor && (advance == 0 || guess.just_seen) {
                        let advance = advance.min(slot.full() - draw.ticks).max(0);
                        Step {
                            at_least: None,
                            at_most: at_most.min(floor - 1),
                            to: Move::To(floor + advance + draw.ticks),
                        }
                    } else {
                        Step {
                            at_least: Some(floor),
                            at_most,
                            to: Move::By(draw.ticks),
                        }
                    };
                    *mark = at_most + draw.ticks;
                    step
                });
        let steps = steps.collect();
        (
            steps,
            Self {
                marks: highest,
                updated_at: now,
                ..self.clone()
            }
            .expires_at(),
        )
    }

    /// This state with `draws` applied, for a write that replaces the item.
    pub fn drawn(&self, draws: &Draws, now: Time) -> Self {
        let mut next = Self {
            updated_at: now,
            ..self.clone()
        };
        for (index, slot) in self.terms.slots.iter().enumerate() {
            next.marks[index] =
                self.terms.issued(slot, now) - self.balance(index, now) + draws[index].ticks;
        }
        next
    }

    /// When deleting the item can no longer change any answer.
    pub fn expires_at(&self) -> Time {
        let terms = &self.terms;
        let full_again = |(index, slot): (usize, &Slot)| match slot.quota {
            Some(Quota {
                ends: Some(ends), ..
            }) => ends,
            Some(Quota { extra: 1.., .. }) => Time::END,
            Some(_) => self.updated_at,
            None if slot.per_ms == 0 && terms.keep > terms.until => terms.keep,
            None => {
                self.updated_at
                    + time_to_refill(
                        slot.full() - self.balance(index, self.updated_at),
                        slot.per_ms,
                    )
            }
        };
        let retired = terms
            .retired
            .iter()
            .filter_map(|left| left.slot.quota?.ends);
        let matters_until = terms
            .slots
            .iter()
            .enumerate()
            .map(full_again)
            .chain(retired);
        let has_quota =
            terms.slots.iter().any(|slot| slot.quota.is_some()) || !terms.retired.is_empty();
        let least = self.updated_at + if has_quota { QUOTA_LIFE } else { 0 };
        least.max(matters_until.fold(self.updated_at.max(terms.keep), Time::max) + GRACE)
    }
}

/// Milliseconds, rounded up, and `i64::MAX` for never.
pub(crate) fn time_to_refill(ticks: i128, per_ms: i128) -> i64 {
    match (ticks, per_ms) {
        (..=0, _) => 0,
        (_, 0) => i64::MAX,
        _ => i64::try_from((ticks - 1) / per_ms + 1).unwrap_or(i64::MAX),
    }
}
