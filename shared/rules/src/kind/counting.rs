//! What every kind of limit has to work out, given the little that all kinds have in common.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::calendar::{Level, Schedule};
use crate::value::ticks::MAX_DEBT;
use crate::value::{Time, millis};

/// Names one set of terms. It rises with every roll and regroup, and is never below the time at which it began.
pub type Generation = i64;

/// A limit's capacity, and the ticks in one of its tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Size {
    pub capacity: u64,
    pub token: i128,
}

impl Size {
    pub fn ticks(self, tokens: u64) -> i128 {
        i128::from(tokens).saturating_mul(self.token)
    }
}

/// One limit on one stored item.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Gauge<'a> {
    pub size: Size,
    pub generation: Generation,
    /// When that began.
    pub since: Time,
    pub shards: u8,
    pub mark: i128,
    /// Earliest first. Only a kind whose charges lapse has any.
    pub lapses: &'a [Lapse],
}

impl Gauge<'_> {
    /// With nothing charged, at the start of time.
    pub fn bare(size: Size) -> Self {
        Self {
            size,
            generation: 0,
            since: Time::default(),
            shards: 1,
            mark: 0,
            lapses: &[],
        }
    }
}

/// What a limit was charged that lapses at one time. It is part of the mark until a write drops it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lapse {
    pub at: Time,
    pub held: i128,
    /// What was given back on this shard though another holds it. It counts for the bucket as a whole, but nothing is
    /// admitted on it until a regroup has set the two off: once they lapsed, the other shard would admit it again.
    pub freed: i128,
}

/// What a write does to one limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Debit {
    /// Negative for a refund.
    pub ticks: i128,
    /// Whether the balance must cover it.
    pub enforced: bool,
    /// A shadow limit that the request does not fit, and is not charged to.
    pub waived: bool,
    /// If the limit's charges lapse: when `ticks` do.
    pub lapses_at: Time,
    /// If the limit's charges lapse: ticks to give back besides, and when those would have lapsed.
    pub released: (i128, Time),
}

/// A condition on a mark, and the change to make if it holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub at_least: Option<i128>,
    pub at_most: i128,
    pub to: Move,
    /// Changes to the limit's lapses, by their times.
    pub lapses: Vec<(Time, LapseStep)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LapseStep {
    /// Adds to what is held, on condition that this leaves no less than 0.
    Hold(i128),
    Free(i128),
    /// Removes it, on condition that it still holds this much.
    Drop(Lapse),
}

/// What a lease keeps of one limit's charge, beyond the amount, in order to settle it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    /// A shadow limit that was not charged.
    pub waived: bool,
    #[serde(with = "millis::optional")]
    pub lapses_at: Option<Time>,
    /// The tokens that it holds of a concurrency limit.
    pub held: u64,
    /// If it drew on credit: all that it drew, in the order spent.
    pub drawn: Vec<Drawn>,
}

/// Tokens that a charge took from one source.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Drawn {
    /// When the credit expires, or `None` for the quota's own allowance.
    #[serde(with = "millis::optional")]
    pub credit: Option<Time>,
    pub tokens: u64,
}

/// One limit's part of a settlement.
pub(crate) struct Settling<'a> {
    /// In ticks. `refund` is 0 if the limit has started afresh since the charge.
    pub extra: i128,
    pub refund: i128,
    /// The ticks that the lease still holds, and for a renewal, when they are to lapse instead.
    pub held: i128,
    pub renewed_to: Option<Time>,
    pub receipt: &'a Receipt,
    pub now: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    By(i128),
    To(i128),
}

/// What is known of other writers, to pick the likelier step with.
#[derive(Clone, Copy, Debug, Default)]
pub struct Guess {
    /// Writes a second on the item, if several callers make them.
    pub shared_rate: u64,
    /// The state is the item's as of this very call.
    pub just_seen: bool,
}

/// What a limit's next generation starts from.
pub(crate) struct Start<'a> {
    pub generation: Generation,
    pub now: Time,
    pub size: Size,
    /// The level in force now, and its levels through time.
    pub level: Level,
    pub levels: &'a Schedule,
    /// The period that holds `now`, for a limit that follows the calendar.
    pub period: Option<Range<Time>>,
}

/// A limit as its last write left it.
pub(crate) struct Before<'a, T> {
    pub terms: &'a T,
    pub size: Size,
    /// What [`Counting::carried`] gave.
    pub ticks: i128,
    pub at: Time,
    pub lapses: &'a [Lapse],
}

impl<'a, T> Before<'a, T> {
    /// The same, with the terms of one kind.
    pub fn of<U>(&self, terms: &'a U) -> Before<'a, U> {
        Before {
            terms,
            size: self.size,
            ticks: self.ticks,
            at: self.at,
            lapses: self.lapses,
        }
    }
}

/// How a limit's next generation begins.
pub(crate) struct Started<T> {
    pub terms: T,
    pub mark: i128,
    pub lapses: Vec<Lapse>,
    /// Whether its balance goes on from the last generation's. If not it is full, and owes no refunds.
    pub continues: bool,
}

impl<T> Started<T> {
    pub fn map<U>(self, wrap: impl FnOnce(T) -> U) -> Started<U> {
        Started {
            terms: wrap(self.terms),
            mark: self.mark,
            lapses: self.lapses,
            continues: self.continues,
        }
    }
}

/// A request that does not fit before the stored terms end.
pub(crate) struct Waiting<'a> {
    /// All the shards as one.
    pub gauge: Gauge<'a>,
    pub now: Time,
    pub levels: &'a Schedule,
    /// The ticks that it needs.
    pub need: i128,
    /// The terms' last instant, and the balance then.
    pub last: Time,
    pub balance: i128,
    /// The earliest time of interest.
    pub from: Time,
    /// The limit was never written, so it starts full whenever that happens.
    pub unwritten: bool,
}

/// A limit's times, as a caller is told them.
pub(crate) struct Timing {
    pub full_in_ms: i64,
    pub window_ms: i64,
    pub resets_at: Option<Time>,
}

/// The arithmetic of one kind of limit, on its stored terms.
///
/// Every kind has a mark, and its balance is what it has been issued less that mark. So a charge is one addition.
pub(crate) trait Counting {
    /// The balance when full.
    fn full(&self, size: Size) -> i128 {
        size.ticks(size.capacity)
    }

    /// The ticks that each millisecond adds.
    fn per_ms(&self) -> i128 {
        0
    }

    /// Whether whatever would take one item's balance above full is lost.
    fn spills(&self) -> bool {
        false
    }

    /// The ticks that the limit has been issued by `now`.
    fn issued(&self, gauge: Gauge, _now: Time) -> i128 {
        self.full(gauge.size)
    }

    fn balance(&self, gauge: Gauge, now: Time) -> i128 {
        let most = if self.spills() {
            self.full(gauge.size)
        } else {
            MAX_DEBT
        };
        self.issued(gauge, now)
            .saturating_sub(gauge.mark)
            .clamp(-MAX_DEBT, most)
    }

    /// What of its balance one item can admit requests on.
    fn spendable(&self, gauge: Gauge, now: Time) -> i128 {
        self.balance(gauge, now)
    }

    /// When a charge that is made `now` lapses, if this kind's do.
    fn lapses_at(&self, _now: Time) -> Option<Time> {
        None
    }

    /// Whether a lease holds what it takes, and frees it when it ends.
    fn is_held(&self) -> bool {
        false
    }

    /// Whether losing even part of a token to rounding would be wrong, as it is for money and for slots.
    fn is_exact(&self) -> bool {
        false
    }

    /// Whether version 0.1 would misread these terms.
    fn is_new(&self) -> bool {
        false
    }

    fn settle(&self, settling: Settling) -> Debit {
        Debit {
            ticks: settling.extra - settling.refund,
            ..Debit::default()
        }
    }

    /// The conditional change that applies a debit.
    fn step(&self, gauge: Gauge, debit: Debit, now: Time, guess: Guess) -> Step;

    /// When these terms end by themselves, apart from any window.
    fn ends(&self) -> Option<Time> {
        None
    }

    /// Until when an item that was last written `at` must be kept for this limit's sake. `None` if these terms alone
    /// will never make it full again.
    fn matters_until(&self, gauge: Gauge, at: Time) -> Option<Time>;

    /// How long an item is kept after its last write, whatever its state.
    fn least_life(&self) -> i64 {
        0
    }

    /// What the next generation needs to know of the mark.
    fn carried(&self, gauge: Gauge, _at: Time) -> i128 {
        gauge.mark
    }

    /// Until when to remember a limit that has left the policy, given what it [carried](Counting::carried).
    fn remembered_until(&self, _carried: i128) -> Option<Time> {
        None
    }

    /// Whether a shard is so far down that it needs what its siblings have.
    fn is_drained(&self, gauge: Gauge, now: Time) -> bool {
        self.balance(gauge, now) < 0
    }

    /// Whether a charge must first [open](Counting::open) it.
    fn is_closed(&self) -> bool {
        false
    }

    fn open(&mut self, _now: Time) {}

    /// Makes a limit that was just rolled full again, and gives its mark.
    fn reset(&mut self, gauge: Gauge) -> i128;

    /// Adds to a limit that was just rolled, and gives its mark. `None` if this kind takes no top-up.
    fn top_up(&mut self, _gauge: Gauge, _tokens: u64) -> Option<i128> {
        None
    }

    /// When a request first fits, if that is not within these terms or is a guess. `None` is never.
    fn ready_at(&self, waiting: Waiting) -> Option<Time>;

    /// `until` is when the stored terms end, and `base` is the limit's level outside any window.
    fn timing(&self, gauge: Gauge, balance: i128, now: Time, until: Time, base: Level) -> Timing;
}
