//! The arithmetic that concurrency limits and rolling limits share: each charge lapses after a time.
//!
//! The mark is the total. Beside it is a counter for each eighth of that time, of what lapses at its end, so an item's
//! size does not depend on how many charges it holds. A charge adds to both. A counter that has lapsed leaves the
//! total with the next write.

use serde::{Deserialize, Serialize};

use super::counting::{
    Before, Counting, Debit, Gauge, Guess, Lapse, LapseStep, Move, Settling, Started, Step, Timing,
    Waiting,
};
use crate::calendar::Level;
use crate::value::ticks::{MAX_DEBT, MAX_MARK};
use crate::value::{Time, unset};

const COUNTERS: i64 = 8;

/// The most counters that a roll carries over. Only changes to the length leave more than nine.
const MAX_CARRIED: usize = 18;

/// Nobody knows when a holder will settle, so this is what a refused caller is told.
const GUESSED_WAIT: i64 = Time::SECOND;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LapsingTerms {
    #[serde(rename = "l")]
    pub length: i64,
    /// It is a concurrency limit.
    #[serde(rename = "h", default, skip_serializing_if = "unset")]
    pub held: bool,
}

impl LapsingTerms {
    /// The first counter's end that is a whole length away.
    pub fn lapse_time(&self, now: Time) -> Time {
        let width = (self.length / COUNTERS).max(1);
        let earliest = now + self.length;
        earliest + (-earliest.millis()).rem_euclid(width)
    }

    /// Charges keep the times that they were given, whatever the length has become.
    pub(super) fn start(self, now: Time, before: Option<Before<Self>>) -> Started<Self> {
        let live = before
            .iter()
            .flat_map(|before| before.lapses)
            .filter(|lapse| lapse.at > now);
        let net = live.map(|lapse| Lapse {
            at: lapse.at,
            held: lapse.held - lapse.freed,
            freed: 0,
        });
        let mut lapses = Vec::from_iter(net.filter(|lapse| lapse.held > 0));
        while lapses.len() > MAX_CARRIED {
            let earliest = lapses.remove(0);
            lapses[0].held += earliest.held;
        }
        Started {
            terms: self,
            mark: lapses.iter().map(|lapse| lapse.held).sum(),
            lapses,
            continues: before.is_some(),
        }
    }

    /// What a debit does to each counter that has not lapsed.
    fn counter_steps(
        &self,
        gauge: Gauge,
        debit: Debit,
        now: Time,
        guess: Guess,
    ) -> Vec<(Time, LapseStep)> {
        let (released, from) = debit.released;
        let changes = match from == debit.lapses_at {
            true => vec![(from, debit.ticks - released)],
            false => vec![(from, -released), (debit.lapses_at, debit.ticks)],
        };
        let step = |(at, ticks): (Time, i128)| {
            let held = gauge
                .lapses
                .iter()
                .find(|lapse| lapse.at == at)
                .map_or(0, |lapse| lapse.held);
            // A view that is not fresh may only have missed the charge that is being given back.
            if held + ticks >= 0 || !guess.just_seen {
                Some((at, LapseStep::Hold(ticks)))
            } else {
                (gauge.shards > 1).then_some((at, LapseStep::Free(-ticks)))
            }
        };
        changes
            .into_iter()
            .filter(|(at, ticks)| *ticks != 0 && *at > now)
            .filter_map(step)
            .collect()
    }
}

fn sum(gauge: Gauge, part: impl Fn(&Lapse) -> i128) -> i128 {
    gauge.lapses.iter().map(part).sum()
}

impl Counting for LapsingTerms {
    fn balance(&self, gauge: Gauge, now: Time) -> i128 {
        self.spendable(gauge, now)
            + sum(gauge, |lapse| if lapse.at > now { lapse.freed } else { 0 })
    }

    fn spendable(&self, gauge: Gauge, now: Time) -> i128 {
        let lapsed = sum(gauge, |lapse| if lapse.at <= now { lapse.held } else { 0 });
        (self.full(gauge.size) - gauge.mark + lapsed).clamp(-MAX_DEBT, MAX_DEBT)
    }

    fn lapses_at(&self, now: Time) -> Option<Time> {
        Some(self.lapse_time(now))
    }

    fn is_held(&self) -> bool {
        self.held
    }

    fn is_exact(&self) -> bool {
        self.held
    }

    fn is_new(&self) -> bool {
        true
    }

    fn settle(&self, settling: Settling) -> Debit {
        let from = settling.receipt.lapses_at.unwrap_or_default();
        let (ticks, lapses_at, released) = match settling.renewed_to {
            _ if !self.held => (
                settling.extra,
                self.lapse_time(settling.now),
                settling.refund,
            ),
            Some(later) => (settling.held, later, settling.held),
            None => (0, Time::default(), settling.held),
        };
        Debit {
            ticks,
            lapses_at,
            released: (released, from),
            ..Debit::default()
        }
    }

    fn step(&self, gauge: Gauge, debit: Debit, now: Time, guess: Guess) -> Step {
        let lapsed = gauge.lapses.iter().filter(|lapse| lapse.at <= now);
        let mut lapses = Vec::from_iter(lapsed.map(|lapse| (lapse.at, LapseStep::Drop(*lapse))));
        lapses.extend(self.counter_steps(gauge, debit, now, guess));
        let change = |(_, step): &(Time, LapseStep)| match step {
            LapseStep::Hold(ticks) => *ticks,
            LapseStep::Free(_) => 0,
            LapseStep::Drop(lapse) => -lapse.held,
        };
        let by = lapses.iter().map(change).sum();
        let at_most = if debit.enforced {
            self.full(gauge.size) - by
        } else {
            MAX_MARK
        };
        Step {
            at_least: None,
            at_most,
            to: Move::By(by),
            lapses,
        }
    }

    fn matters_until(&self, gauge: Gauge, at: Time) -> Option<Time> {
        Some(
            gauge
                .lapses
                .iter()
                .map(|lapse| lapse.at)
                .fold(self.lapse_time(at), Time::max),
        )
    }

    fn reset(&mut self, _: Gauge) -> i128 {
        0
    }

    fn ready_at(&self, waiting: Waiting) -> Option<Time> {
        let Waiting {
            gauge,
            levels,
            need,
            mut from,
            ..
        } = waiting;
        let first_with = |used: i128, from: Time, to: Time| {
            levels
                .find(from..to, |level| level.full - used >= need)
                .map(|(at, _)| at)
        };
        if self.held {
            let fits_now = self.balance(gauge, waiting.now) >= need;
            return first_with(
                0,
                if fits_now {
                    from
                } else {
                    from.max(waiting.now + GUESSED_WAIT)
                },
                Time::END,
            );
        }
        let mut used = sum(gauge, |lapse| lapse.held);
        for lapse in gauge.lapses {
            if let Some(at) = first_with(used, from, lapse.at) {
                return Some(at);
            }
            used -= lapse.held;
            from = from.max(lapse.at);
        }
        first_with(0, from, Time::END)
    }

    fn timing(&self, gauge: Gauge, _: i128, now: Time, _: Time, _: Level) -> Timing {
        let last = gauge
            .lapses
            .iter()
            .filter(|lapse| lapse.held > 0)
            .map(|lapse| lapse.at)
            .fold(now, Time::max);
        Timing {
            full_in_ms: last - now,
            window_ms: self.length,
            resets_at: None,
        }
    }
}
