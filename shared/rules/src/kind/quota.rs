//! Quotas: a capacity that is issued whole, once a period. The mark is what the period has used.

use serde::{Deserialize, Serialize};

use super::counting::{
    Before, Counting, Debit, Gauge, Guess, Move, Size, Start, Started, Step, Timing, Waiting,
};
use crate::calendar::{Level, Reset};
use crate::value::ticks::MAX_MARK;
use crate::value::{MAX_AMOUNT, Period, Time, millis, unset};

/// How long a bucket with a quota is kept after its last write, at least. The policy may lengthen the quota's period,
/// and an idle bucket does not hear of that.
const LEAST_LIFE: i64 = 35 * Time::DAY;

/// When a quota is full again.
#[derive(Clone, Debug, PartialEq)]
pub enum Quota {
    /// At each instant of its `reset`.
    Calendar(Reset),
    /// This long after the first request of a period.
    Session(Period),
}

/// A quota's current period.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct QuotaTerms {
    /// `None` for a session that no request has opened.
    #[serde(rename = "e", with = "millis::optional")]
    pub ends: Option<Time>,
    #[serde(rename = "l")]
    pub length: i64,
    #[serde(rename = "s", default, skip_serializing_if = "unset")]
    pub session: bool,
    /// Tokens topped up in this period.
    #[serde(rename = "x", default, skip_serializing_if = "unset")]
    pub extra: u64,
}

impl Quota {
    /// It keeps what it has used until an instant of its new reset passes.
    pub(super) fn start(
        &self,
        start: &Start,
        before: Option<Before<QuotaTerms>>,
    ) -> Started<QuotaTerms> {
        let (terms, same_period) = match self {
            Self::Calendar(_) => calendar_period(start, before.as_ref()),
            Self::Session(length) => session_period(start.now, length.millis(), before.as_ref()),
        };
        match before.filter(|_| same_period) {
            Some(before) => Started {
                terms: QuotaTerms {
                    extra: before.terms.extra,
                    ..terms
                },
                mark: before.ticks,
                continues: true,
            },
            None => Started {
                terms,
                mark: 0,
                continues: false,
            },
        }
    }
}

/// The period that holds now, and whether the last write was in it.
fn calendar_period(start: &Start, before: Option<&Before<QuotaTerms>>) -> (QuotaTerms, bool) {
    let period = start.period.clone().unwrap_or(start.now..Time::END);
    let terms = QuotaTerms {
        ends: Some(period.end),
        length: period.end - period.start,
        session: false,
        extra: 0,
    };
    (
        terms,
        before.is_some_and(|before| before.at >= period.start),
    )
}

/// The session that is open now, if one is, and whether none has ended since the last write.
fn session_period(
    now: Time,
    length: i64,
    before: Option<&Before<QuotaTerms>>,
) -> (QuotaTerms, bool) {
    let opened = before.and_then(|before| match before.terms.session {
        true => before.terms.ends.map(|ends| ends - before.terms.length),
        false => (before.ticks > 0).then_some(before.at),
    });
    let ends = opened.map(|opened| opened + length);
    let terms = QuotaTerms {
        ends: ends.filter(|ends| *ends > now),
        length,
        session: true,
        extra: 0,
    };
    (terms, ends.is_none_or(|ends| ends > now))
}

impl Counting for QuotaTerms {
    fn full(&self, size: Size) -> i128 {
        size.ticks(size.capacity.saturating_add(self.extra))
    }

    fn step(&self, gauge: Gauge, debit: Debit, _: Time, _: Guess) -> Step {
        let at_most = if debit.enforced {
            self.full(gauge.size) - debit.ticks
        } else {
            MAX_MARK
        };
        Step {
            at_least: None,
            at_most,
            to: Move::By(debit.ticks),
        }
    }

    fn ends(&self) -> Option<Time> {
        self.ends
    }

    fn matters_until(&self, _: Gauge, at: Time) -> Option<Time> {
        // A top-up waits for the session that will spend it.
        Some(
            self.ends
                .unwrap_or(if self.extra > 0 { Time::END } else { at }),
        )
    }

    fn least_life(&self) -> i64 {
        LEAST_LIFE
    }

    fn remembered_until(&self, used: i128) -> Option<Time> {
        self.ends.filter(|_| used != 0 || self.extra > 0)
    }

    fn is_closed(&self) -> bool {
        self.ends.is_none()
    }

    fn open(&mut self, now: Time) {
        self.ends.get_or_insert(now + self.length);
    }

    fn reset(&mut self, _: Size) -> i128 {
        self.extra = 0;
        self.ends = self.ends.filter(|_| !self.session);
        0
    }

    fn top_up(&mut self, gauge: Gauge, tokens: u64) -> i128 {
        self.extra = self.extra.saturating_add(tokens).min(1000 * MAX_AMOUNT);
        gauge.mark
    }

    fn ready_at(&self, waiting: Waiting) -> Option<Time> {
        let Waiting {
            size,
            levels,
            need,
            from,
            ..
        } = waiting;
        let ends = self.ends.unwrap_or(Time::END);
        let used = size.ticks(size.capacity) - waiting.balance;
        let this_period = levels.find(from..ends, |level| level.full - used >= need);
        let later = || levels.find(from.max(ends)..Time::END, |level| level.full >= need);
        this_period.or_else(later).map(|(at, _)| at)
    }

    fn timing(&self, _: Size, _: i128, now: Time, _: Time, _: Level) -> Timing {
        Timing {
            full_in_ms: self.ends.map_or(0, |ends| ends - now),
            window_ms: self.length,
            resets_at: self.ends,
        }
    }
}
