//! A bucket in N shards. Each is a full-size copy that charges N times the cost, so the bucket's balance is
//! the mean of theirs.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::crossings::crossed_in;
use super::edit::Edit;
use super::roll::roll;
use super::state::{Debits, State};
use crate::kind::{Debit, Lapse};
use crate::policy::Limits;
use crate::terms::{LimitTerms, MAX_SHARDS, Terms};
use crate::value::{Time, millis, unset};

/// How long a bucket that grew by itself keeps its size before its traffic is looked at again.
const REVIEW_AFTER: i64 = 3 * Time::MINUTE;

/// A bucket shrinks until its shards average this many writes a second. It is far below the rate at which a
/// bucket grows, since transactions can make a shard too hot long before throttling does.
const QUIET_WRITES: u64 = 20;

/// What the next generation is to be. It stands on the root from the start of a regroup to its end.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Closing {
    /// When the regroup began.
    #[serde(with = "millis", default, skip_serializing_if = "unset")]
    pub at: Time,
    /// The number of shards to grow to.
    #[serde(default, skip_serializing_if = "unset")]
    pub grow_to: u8,
    #[serde(default, skip_serializing_if = "unset")]
    pub edits: Vec<Edit>,
}

/// One generation's shards as a single state at `at`, rounded against the caller.
pub(crate) fn merge(first: &State, shards: &[State], at: Time) -> State {
    let mut merged = State {
        updated_at: at,
        ..first.clone()
    };
    for (index, limit) in first.limits() {
        if limit.counting().lapses_at(at).is_none() {
            merged.set_balance(index, mean(shards, index, at), at);
            continue;
        }
        let lapses = mean_lapses(shards, index, at);
        merged.marks[index] = lapses.iter().map(|lapse| lapse.held).sum();
        merged.lapses.insert(index, lapses);
    }
    merged
}

fn mean_lapses(shards: &[State], index: usize, now: Time) -> Vec<Lapse> {
    let mut sums = BTreeMap::<Time, i128>::new();
    for lapse in shards
        .iter()
        .flat_map(|shard| shard.gauge(index).lapses)
        .filter(|lapse| lapse.at > now)
    {
        *sums.entry(lapse.at).or_default() += lapse.held - lapse.freed;
    }
    let count = shards.len() as i128;
    let mean = |(at, sum): (Time, i128)| Lapse {
        at,
        held: (sum + count - 1) / count,
        freed: 0,
    };
    sums.into_iter()
        .filter(|(_, sum)| *sum > 0)
        .map(mean)
        .collect()
}

/// The time up to which a generation's own terms apply. New limits apply from its last write. Unchanged ones hold,
/// shard by shard, up to the next edge.
fn end_of(first: &State, shards: &[State], limits: &Limits, now: Time) -> Time {
    let last_write = shards
        .iter()
        .map(|shard| shard.updated_at)
        .fold(first.updated_at, Time::max);
    if limits.gave(&first.terms) {
        now.min(first.terms.until - 1).max(last_write)
    } else {
        last_write
    }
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
    let mut merged = merge(first, sealed, end_of(first, sealed, limits, now));
    let (before, after): (Vec<_>, Vec<_>) = closing
        .edits
        .iter()
        .partition(|edit| edit.comes_before_the_roll(&first.terms, limits));
    for edit in before {
        edit.apply(&mut merged);
    }
    let mut next = roll(Some(&merged), limits, now);
    if first.terms.shards > 1 {
        Arc::make_mut(&mut next.terms).crossed = crossed_in(sealed);
    }
    resize(
        Arc::make_mut(&mut next.terms),
        &first.terms,
        writes,
        closing.grow_to,
    );
    for edit in after {
        edit.apply(&mut next);
    }
    next
}

/// Gives new terms the shards that traffic calls for, if that is more than the policy's.
fn resize(terms: &mut Terms, old: &Terms, writes: u64, grow_to: u8) {
    let has_grown = old.shards > old.least;
    let mut shards = if has_grown { old.shards } else { 1 };
    let mut review = terms.since + REVIEW_AFTER;
    if grow_to > old.shards {
        shards = grow_to.min(MAX_SHARDS);
    } else if has_grown && terms.since < old.review {
        review = old.review;
    } else {
        let per_second = writes.saturating_mul(1000) / (terms.since - old.since).max(1000) as u64;
        shards = shards.min(shards_for(per_second, QUIET_WRITES));
    }
    if shards > terms.least {
        terms.shards = shards;
        terms.review = review;
        terms.until = terms.until.min(review);
    }
}

/// The power of two that spreads `writes` to at most `each` a shard.
pub fn shards_for(writes: u64, each: u64) -> u8 {
    writes
        .div_ceil(each)
        .min(MAX_SHARDS.into())
        .next_power_of_two() as u8
}

/// Splits a request that no one shard can hold into parts, fullest shard first. `None` if they fall short together.
pub fn gather(shards: &[State], mut owed: Debits, now: Time) -> Option<Vec<(usize, Debits)>> {
    let part = |shard: &State, owed: &Debits| -> Debits {
        std::array::from_fn(|index| {
            let whole = owed[index];
            if whole.ticks > 0 && !whole.enforced {
                return whole;
            }
            let ticks = if whole.ticks == 0 {
                0
            } else {
                whole.ticks.min(shard.spendable(index, now)).max(0)
            };
            Debit {
                ticks,
                enforced: ticks > 0,
                ..whole
            }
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
        let debits = part(&shards[position], &owed);
        owed.iter_mut()
            .zip(&debits)
            .for_each(|(owed, debit)| owed.ticks -= debit.ticks);
        if parts.is_empty() || debits.iter().any(|debit| debit.ticks > 0) {
            parts.push((position, debits));
        }
    }
    owed.iter().all(|owed| owed.ticks == 0).then_some(parts)
}

/// Whether one shard is spilling refill while another is drained, or one has a balance while another is in debt.
pub fn is_uneven(shards: &[State], now: Time) -> bool {
    let uneven = |(index, limit): (usize, &LimitTerms)| {
        let balances = shards.iter().map(|shard| shard.balance(index, now));
        let least = balances.clone().min().unwrap_or(0);
        let most = balances.max().unwrap_or(0);
        let full = limit.full();
        let spilling =
            limit.counting().per_ms() > 0 && most >= full - full / 10 && most - least >= full / 4;
        most > least && spilling || !limit.soft && least < 0 && most > 0
    };
    shards
        .first()
        .is_some_and(|first| first.limits().any(uneven))
}
