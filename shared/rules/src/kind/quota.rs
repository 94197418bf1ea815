//! Quotas: a capacity that is issued whole, once a period. The mark is what the period has used.
//!
//! A quota's token is one tick.

use serde::{Deserialize, Serialize};

use super::counting::{
    Before, Counting, Debit, Drawn, Gauge, Generation, Guess, Move, Size, Start, Started, Step,
    Timing, Waiting,
};
use super::credit::{Allowance, Credit};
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
    /// Never: a lifetime allowance or, with no capacity, a wallet.
    Lifetime,
}

/// A quota's current period.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
    #[serde(rename = "n", default, skip_serializing_if = "unset")]
    pub lifetime: bool,
    /// While a lifetime quota has another reset: the mark and the top-ups that it goes back to.
    #[serde(rename = "a", default, skip_serializing_if = "unset")]
    pub set_aside: Option<(i64, u64)>,
    #[serde(rename = "c", default, skip_serializing_if = "unset")]
    pub credit: Option<Credit>,
    /// While it has no credit: what the period used of a capacity that has since been lowered below that. It is no
    /// debt for the first credit to pay. Version 0.1 has no credit, so it does right to ignore this.
    #[serde(rename = "v", default, skip_serializing_if = "unset")]
    pub covered: u64,
}

/// How a whole bucket's quota stands, in steps.
#[derive(Clone, Copy)]
pub(crate) struct Standing {
    /// All that the period has had, top-ups and credit included.
    pub had: i128,
    pub left: i128,
}

impl Quota {
    /// It keeps what it has used until an instant of its new reset passes, and its credit until that expires.
    pub(super) fn start(
        &self,
        start: &Start,
        before: Option<Before<QuotaTerms>>,
    ) -> Started<QuotaTerms> {
        let (mut terms, same_period) = match self {
            Self::Calendar(_) => calendar_period(start, before.as_ref()),
            Self::Session(length) => session_period(start.now, length.millis(), before.as_ref()),
            Self::Lifetime => lifetime_period(start.now, before.as_ref()),
        };
        let Some(before) = before else {
            return Started {
                terms,
                mark: 0,
                lapses: vec![],
                continues: false,
            };
        };
        let mut old = before.terms.clone();
        let mut mark = old.share_out(before.size, before.ticks);
        let set_aside = if old.lifetime {
            Some((old.used(mark) as i64, old.extra))
        } else {
            old.set_aside
        };
        if !same_period {
            mark = old.end_period(start.generation);
        }
        let covered = old.covered_part(before.size, mark);
        terms.extra = old.extra;
        terms.credit = old.credit.take();
        if !terms.lifetime {
            terms.set_aside = set_aside.filter(|kept| *kept != (0, 0));
        } else if !old.lifetime {
            mark = terms.resume_lifetime(start.size, mark, set_aside.unwrap_or_default());
        }
        terms.expire_credit(start.now);
        if terms.credit.is_none() && covered.min(mark) > terms.allowance(start.size).tokens {
            terms.covered = u64::try_from(covered.min(mark)).unwrap_or(u64::MAX);
        }
        Started {
            terms,
            mark,
            lapses: vec![],
            continues: same_period,
        }
    }
}

/// The period that holds now, and whether the last write was in it.
fn calendar_period(start: &Start, before: Option<&Before<QuotaTerms>>) -> (QuotaTerms, bool) {
    let period = start.period.clone().unwrap_or(start.now..Time::END);
    let terms = QuotaTerms {
        ends: Some(period.end),
        length: period.end - period.start,
        ..QuotaTerms::default()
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
        ..QuotaTerms::default()
    };
    (terms, ends.is_none_or(|ends| ends > now))
}

/// The endless period, and whether the period of the last write has yet to end.
fn lifetime_period(now: Time, before: Option<&Before<QuotaTerms>>) -> (QuotaTerms, bool) {
    let terms = QuotaTerms {
        ends: Some(Time::END),
        lifetime: true,
        ..QuotaTerms::default()
    };
    (
        terms,
        before.is_some_and(|before| before.terms.ends.is_none_or(|ends| ends > now)),
    )
}

impl QuotaTerms {
    fn allowance(&self, size: Size) -> Allowance {
        let tokens = size.ticks(size.capacity.saturating_add(self.extra));
        Allowance {
            tokens,
            ends: self.ends.unwrap_or(Time::END),
        }
    }

    /// Brings the credit up to date with the mark, and gives the new mark.
    pub fn share_out(&mut self, size: Size, mark: i128) -> i128 {
        let allowance = self.allowance(size);
        self.credit
            .as_mut()
            .map_or(mark, |credit| credit.share_out(allowance, mark))
    }

    /// Whether a refund of what was charged before this generation must be shared out at once. Left in the mark, it
    /// would cancel the next charge, which belongs to a source that expires sooner.
    pub fn cannot_defer_refunds(&self, size: Size) -> bool {
        self.credit
            .as_ref()
            .is_some_and(|credit| credit.has_room_ahead(self.allowance(size)))
    }

    /// What the period has used of its own, given a mark that was just shared out.
    fn used(&self, mark: i128) -> i128 {
        self.credit
            .as_ref()
            .map_or(mark, |credit| credit.used)
            .clamp(0, i64::MAX.into())
    }

    /// The part of a mark, which was just shared out, that is not debt.
    fn covered_part(&self, size: Size, mark: i128) -> i128 {
        let most = self.allowance(size).tokens.max(self.covered.into());
        self.credit
            .as_ref()
            .map_or(mark.clamp(0, most), |credit| credit.used)
    }

    /// Gives the next period's mark. Neither what was unused nor debt carries over.
    fn end_period(&mut self, generation: Generation) -> i128 {
        self.extra = 0;
        self.covered = 0;
        if let Some(credit) = &mut self.credit {
            credit.end_period(generation);
        }
        0
    }

    /// Gives the mark of a quota that becomes a lifetime one. What a period used beyond the new capacity is no debt:
    /// that would never be forgiven, and the first credit would go to pay it.
    fn resume_lifetime(&mut self, size: Size, mark: i128, (used, extra): (i64, u64)) -> i128 {
        self.extra = self.extra.max(extra);
        let mark = mark.min(self.allowance(size).tokens).max(used.into());
        if let Some(credit) = &mut self.credit {
            credit.used = mark;
        }
        mark
    }

    fn expire_credit(&mut self, now: Time) {
        if let Some(credit) = &mut self.credit {
            credit.expire(now, now - LEAST_LIFE);
        }
        self.credit.take_if(|credit| credit.grants.is_empty());
    }

    pub fn standing(&self, size: Size, mark: i128) -> Standing {
        let full = self.full(size);
        Standing {
            had: full + self.credit.as_ref().map_or(0, Credit::spent_in_period),
            left: full - mark,
        }
    }

    /// The credit as it stands at a gauge's mark.
    pub fn credit_at(&self, gauge: Gauge) -> Credit {
        let mut terms = self.clone();
        terms.share_out(gauge.size, gauge.mark);
        terms.credit.unwrap_or_default()
    }

    /// What a charge of `ticks`, which the gauge's mark includes, drew on.
    pub fn drawn_by(&self, gauge: Gauge, ticks: i128) -> Vec<Drawn> {
        let allowance = self.allowance(gauge.size);
        self.credit.as_ref().map_or(vec![], |credit| {
            credit.drawn_between(allowance, gauge.mark - ticks, gauge.mark)
        })
    }

    /// Adds credit, or with negative `tokens` takes it back, and gives the mark. The gauge is a whole bucket's.
    /// If less is left than is to be taken, the rest becomes debt.
    pub fn change_credit(&mut self, gauge: Gauge, tokens: i128, expires: Time) -> i128 {
        let mark = self.share_out(gauge.size, gauge.mark);
        let used = self.covered_part(gauge.size, mark);
        let credit = self.credit.get_or_insert(Credit {
            used,
            ..Credit::default()
        });
        if tokens < 0 {
            return mark + credit.take_back(-tokens, expires);
        }
        credit.add(tokens, expires);
        mark
    }
}

impl Counting for QuotaTerms {
    fn full(&self, size: Size) -> i128 {
        let allowance = self.allowance(size).tokens;
        // A capacity that is lowered below what the period has used must not eat into the credit.
        self.credit.as_ref().map_or(allowance, |credit| {
            allowance.max(credit.used) + credit.left()
        })
    }

    fn is_exact(&self) -> bool {
        self.lifetime || self.credit.is_some()
    }

    fn is_new(&self) -> bool {
        self.is_exact() || self.set_aside.is_some()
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
            lapses: vec![],
        }
    }

    fn ends(&self) -> Option<Time> {
        let first_expiry = self
            .credit
            .as_ref()
            .and_then(|credit| Some(credit.grants.first()?.expires));
        self.ends.into_iter().chain(first_expiry).min()
    }

    fn matters_until(&self, _: Gauge, at: Time) -> Option<Time> {
        // A top-up waits for the session that will spend it.
        let waits = self.ends.is_none() && self.extra > 0;
        Some(if waits || self.is_new() {
            Time::END
        } else {
            self.ends.unwrap_or(at)
        })
    }

    fn least_life(&self) -> i64 {
        LEAST_LIFE
    }

    fn remembered_until(&self, used: i128) -> Option<Time> {
        if self.credit.is_some() || self.set_aside.is_some() {
            return Some(Time::END);
        }
        self.ends.filter(|_| used != 0 || self.extra > 0)
    }

    fn is_closed(&self) -> bool {
        self.ends.is_none()
    }

    fn open(&mut self, now: Time) {
        self.ends.get_or_insert(now + self.length);
    }

    fn reset(&mut self, gauge: Gauge) -> i128 {
        self.share_out(gauge.size, gauge.mark);
        self.ends = self.ends.filter(|_| !self.session);
        self.end_period(gauge.generation)
    }

    fn top_up(&mut self, gauge: Gauge, tokens: u64) -> Option<i128> {
        let mark = self.share_out(gauge.size, gauge.mark);
        self.extra = self.extra.saturating_add(tokens).min(1000 * MAX_AMOUNT);
        Some(mark)
    }

    fn ready_at(&self, waiting: Waiting) -> Option<Time> {
        let Waiting {
            gauge,
            levels,
            need,
            mut from,
            ..
        } = waiting;
        let mut now = self.clone();
        let mark = now.share_out(gauge.size, gauge.mark);
        let ends = self.ends.unwrap_or(Time::END);
        let credit = now.credit.clone().unwrap_or_default();
        let mut edges = Vec::from_iter(
            credit
                .grants
                .iter()
                .map(|grant| grant.expires)
                .chain([ends, Time::END]),
        );
        edges.sort();
        for edge in edges {
            let own = |level: Level| match &now.credit {
                _ if from >= ends => level.full,
                Some(credit) => (level.full + gauge.size.ticks(self.extra)).max(credit.used) - mark,
                None => level.full + gauge.size.ticks(self.extra) - mark,
            };
            if let Some((at, _)) = levels.find(from..edge, |level| {
                own(level) + credit.left_after(from) >= need
            }) {
                return Some(at);
            }
            from = from.max(edge);
        }
        None
    }

    fn timing(&self, _: Gauge, _: i128, now: Time, _: Time, _: Level) -> Timing {
        let resets_at = self.ends.filter(|_| !self.lifetime);
        Timing {
            full_in_ms: resets_at.map_or(0, |ends| ends - now),
            window_ms: self.length,
            resets_at,
        }
    }
}
