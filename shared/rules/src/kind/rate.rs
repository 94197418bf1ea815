//! Rate limits: token buckets that refill evenly.
//!
//! Time issues ticks, so refill needs no write. The balance is clamped to the capacity when it is read.

use super::counting::{
    Before, Counting, Debit, Gauge, Guess, Move, Start, Started, Step, Timing, Waiting,
};
use crate::calendar::Level;
use crate::value::ticks::{MAX_MARK, rescale, time_to_refill};
use crate::value::{Rate, Time};

#[derive(Clone, Debug, PartialEq)]
pub struct RateLimit {
    /// Outside any window.
    pub rate: Rate,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RateTerms {
    /// Ticks issued each millisecond.
    pub per_ms: i128,
}

impl RateLimit {
    /// It keeps the balance of its last write, and refills from then by the new terms.
    pub(super) fn start(
        &self,
        start: &Start,
        before: Option<Before<RateTerms>>,
    ) -> Started<RateTerms> {
        let balance = before.as_ref().map_or(start.level.full, |before| {
            let left = rescale(before.ticks, start.size.token, before.size.token);
            start.levels.refill(left, before.at..start.now)
        });
        Started {
            terms: RateTerms {
                per_ms: start.level.per_ms,
            },
            mark: -balance,
            lapses: vec![],
            continues: before.is_some(),
        }
    }
}

impl RateTerms {
    /// How far a busy writer moves a full mark beyond its charge, so that the writers after it all find the limit
    /// "not full" and none has to guess. It costs burst only, since a full limit was spilling its refill anyway.
    fn advance(&self, full: i128, shared_rate: u64) -> i128 {
        let advance = (self.per_ms * 200).clamp(full / 100, full / 10);
        let lasts_ms = i128::from(time_to_refill(advance, self.per_ms));
        let writers_helped = lasts_ms * i128::from(shared_rate) / 1000;
        if self.per_ms > 0 && writers_helped >= 1 {
            advance
        } else {
            0
        }
    }
}

impl Counting for RateTerms {
    fn per_ms(&self) -> i128 {
        self.per_ms
    }

    fn spills(&self) -> bool {
        true
    }

    fn issued(&self, gauge: Gauge, now: Time) -> i128 {
        i128::from(now - gauge.since).saturating_mul(self.per_ms)
    }

    /// The mark should become `max(mark, floor) + ticks`. DynamoDB has no `max`, so the step is for one case, full or
    /// not, guessed from the gauge.
    fn step(&self, gauge: Gauge, debit: Debit, now: Time, guess: Guess) -> Step {
        let full = self.full(gauge.size);
        let issued = self.issued(gauge, now);
        let floor = issued - full;
        let at_most = if debit.enforced {
            issued - debit.ticks
        } else {
            // Even a debit that cannot be refused bounds the mark, since the item's expiry is worked out from the bound.
            let slack = (full + self.per_ms * i128::from(Time::HOUR)).max(gauge.mark - issued);
            issued.max(gauge.mark).saturating_add(slack).min(MAX_MARK)
        };
        let advance = self.advance(full, guess.shared_rate);
        let (at_least, at_most, to) = if debit.ticks <= 0 {
            (None, at_most, Move::By(debit.ticks))
        } else if gauge.mark < floor && (advance == 0 || guess.just_seen) {
            let advance = advance.min(full - debit.ticks).max(0);
            (
                None,
                at_most.min(floor - 1),
                Move::To(floor + advance + debit.ticks),
            )
        } else {
            (Some(floor), at_most, Move::By(debit.ticks))
        };
        Step {
            at_least,
            at_most,
            to,
            lapses: vec![],
        }
    }

    /// `None` while it does not refill.
    fn matters_until(&self, gauge: Gauge, at: Time) -> Option<Time> {
        let missing = self.full(gauge.size) - self.balance(gauge, at);
        (self.per_ms > 0 || missing == 0).then(|| at + time_to_refill(missing, self.per_ms))
    }

    fn carried(&self, gauge: Gauge, at: Time) -> i128 {
        self.balance(gauge, at)
    }

    fn is_drained(&self, gauge: Gauge, now: Time) -> bool {
        let full = self.full(gauge.size);
        self.balance(gauge, now) < full - full / 4
    }

    fn reset(&mut self, gauge: Gauge) -> i128 {
        -self.full(gauge.size)
    }

    fn top_up(&mut self, gauge: Gauge, tokens: u64) -> Option<i128> {
        Some((gauge.mark - gauge.size.ticks(tokens)).max(-self.full(gauge.size)))
    }

    fn ready_at(&self, waiting: Waiting) -> Option<Time> {
        let Waiting {
            levels, need, from, ..
        } = waiting;
        if waiting.unwritten {
            return levels
                .find(from..Time::END, |level| level.full >= need)
                .map(|(at, _)| at);
        }
        levels.refilled_at(
            levels.refill(waiting.balance, waiting.last..from),
            from,
            need,
        )
    }

    fn timing(&self, gauge: Gauge, balance: i128, now: Time, until: Time, base: Level) -> Timing {
        if self.per_ms == 0 {
            return Timing {
                full_in_ms: until - now,
                window_ms: time_to_refill(base.full, base.per_ms),
                resets_at: None,
            };
        }
        let full = self.full(gauge.size);
        Timing {
            full_in_ms: time_to_refill(full - balance, self.per_ms),
            window_ms: time_to_refill(full, self.per_ms),
            resets_at: None,
        }
    }
}
