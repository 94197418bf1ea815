//! A bucket in N shards. Each is a full-size copy that charges N times the cost, so the bucket's balance is
//! the mean of theirs.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::policy::unset;
use crate::{Amounts, Draw, Draws, Edit, Limits, State, Time, roll};

pub const MAX_SHARDS: u8 = 128;

/// How long a bucket that grew by itself keeps its size before its traffic is looked at again.
const REVIEW_AFTER: i64 = 3 * Time::MINUTE;

/// A bucket shrinks until its shards average this many writes a second. It is far below the rate at which a
/// bucket grows, since transactions can make a shard too hot long before throttling does.
const QUIET_WRITES: u64 = 20;

/// What the next generation is to be. It stands on the root from the start of a regroup to its end.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Closing {
    /// When the regroup began.
    #[serde(with = "crate::state::millis", default, skip_serializing_if = "unset")]
    pub at: Time,
    /// The number of shards to grow to.
    #[serde(default, skip_serializing_if = "unset")]
    pub grow_to: u8,
    #[serde(default, skip_serializing_if = "unset")]
    pub edits: Vec<Edit>,
}

/// One generation's shards as a single state, rounded against the caller.
pub(crate) fn merge(first: &State, shards: &[State], limits: &Limits, now: Time) -> State {
    let last_write = shards
        .iter()
        .map(|shard| shard.updated_at)
        .fold(first.updated_at, Time::max);
    // New limits apply from the last write. Unchanged ones hold, shard by shard, up to the next edge.
    let unchanged = limits.gave(&first.terms);
    let at = if unchanged {
        now.min(first.terms.until - 1).max(last_write)
    } else {
        last_write
    };
    let mut merged = State {
        updated_at: at,
        ..first.clone()
    };
    for (index, slot) in first.terms.slots.iter().enumerate() {
        merged.marks[index] = first.terms.issued(slot, at) - mean(shards, index, at);
    }
    merged
}

pub(crate) fn mean(shards: &[State], index: usize, at: Time) -> i128 {
    shards
        .iter()
        .map(|shard| shard.balance(index, at))
        .sum::<i128>()
        .div_euclid(shards.len().max(1) as i128)
}

/// The state that every shard of the next generation opens with. `writes` is how many the sealed shards took.
pub fn regroup(
    sealed: &[State],
    writes: u64,
    closing: &Closing,
    limits: &Limits,
    now: Time,
) -> State {
    let Some(first) = sealed.first() else {
        return roll(None, limits, now);
    };
    // An edit takes effect when it was made, so the outcome does not depend on when the regroup is finished.
    let now = if closing.edits.is_empty() {
        now
    } else {
        closing.at
    };
    let mut next = roll(Some(&merge(first, sealed, limits, now)), limits, now);
    let (old, terms) = (&first.terms, Arc::make_mut(&mut next.terms));
    let (mut shards, mut review) = if old.shards > old.least {
        (old.shards, old.review)
    } else {
        (1, terms.since)
    };
    if closing.grow_to > old.shards {
        (shards, review) = (closing.grow_to.min(MAX_SHARDS), terms.since + REVIEW_AFTER);
    } else if terms.since >= review {
        let per_second = writes.saturating_mul(1000) / (terms.since - old.since).max(1000) as u64;
        (shards, review) = (
            shards.min(shards_for(per_second, QUIET_WRITES)),
            terms.since + REVIEW_AFTER,
        );
    }
    if shards > terms.least {
        (terms.shards, terms.review, terms.until) = (shards, review, terms.until.min(review));
    }
    closing.edits.iter().for_each(|edit| edit.apply(&mut next));
    next
}

/// The power of two that spreads `writes` to at most `each` a shard.
pub fn shards_for(writes: u64, each: u64) -> u8 {
    writes
        .div_ceil(each)
        .min(MAX_SHARDS.into())
        .next_power_of_two() as u8
}

/// Splits a request that no one shard can hold into parts, fullest shard first. `None` if they fall short together.
pub fn gather(shards: &[State], amounts: &Amounts, now: Time) -> Option<Vec<(usize, Draws)>> {
    let mut owed = shards.first()?.draws(amounts);
    let part = |shard: &State, owed: &Draws| -> Draws {
        std::array::from_fn(|index| match owed[index] {
            Draw { ticks: 0, .. } => Draw::default(),
            Draw {
                ticks,
                enforced: true,
            } => {
                let ticks = ticks.min(shard.balance(index, now)).max(0);
                Draw {
                    ticks,
                    enforced: ticks > 0,
                }
            }
            soft => soft,
        })
    };
    let share = |shard: &State| -> f64 {
        part(shard, &owed)
            .iter()
            .zip(&owed)
            .map(|(part, owed)| part.ticks as f64 / owed.ticks.max(1) as f64)
            .sum()
    };
    let mut order: Vec<_> = shards.iter().map(share).enumerate().collect();
    order.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    let mut parts = vec![];
    for (position, _) in order {
        let draws = part(&shards[position], &owed);
        owed.iter_mut()
            .zip(&draws)
            .for_each(|(owed, draw)| owed.ticks -= draw.ticks);
        if parts.is_empty() || draws.iter().any(|draw| draw.ticks > 0) {
            parts.push((position, draws));
        }
    }
    owed.iter().all(|owed| owed.ticks == 0).then_some(parts)
}

impl State {
    /// Whether this shard is so far down that a sibling could be spilling refill which it needs.
    pub fn is_drained(&self, now: Time) -> bool {
        let drained = |(index, slot): (usize, &crate::Slot)| match slot.quota {
            Some(_) => self.balance(index, now) < 0,
            None => self.balance(index, now) < slot.full() - slot.full() / 4,
        };
        self.terms.shards > 1 && self.terms.slots.iter().enumerate().any(drained)
    }
}

/// Whether one shard is spilling refill while another is drained, or one has a balance while another is in debt.
pub fn is_uneven(shards: &[State], now: Time) -> bool {
    let uneven = |(index, slot): (usize, &crate::Slot)| {
        let balances = shards.iter().map(|shard| shard.balance(index, now));
        let (least, most) = (
            balances.clone().min().unwrap_or(0),
            balances.max().unwrap_or(0),
        );
        let spilling = slot.per_ms > 0
            && most >= slot.full() - slot.full() / 10
            && most - least >= slot.full() / 4;
        most > least && spilling || !slot.soft && least < 0 && most > 0
    };
    shards
        .first()
        .is_some_and(|first| first.terms.slots.iter().enumerate().any(uneven))
}
