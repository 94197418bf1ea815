//! The kinds of limit. Each has a file, with its part of a policy, its stored terms and its arithmetic.
//!
//! This file is the only one that tells them apart. A new kind gets an arm in each `match` here.

mod concurrent;
mod counting;
mod credit;
mod lapsing;
mod quota;
mod rate;
mod rolling;

pub use concurrent::Concurrent;
pub(crate) use counting::{
    Before, Counting, Gauge, Settling, Size, Start, Started, Timing, Waiting,
};
pub use counting::{Debit, Drawn, Generation, Guess, Lapse, LapseStep, Move, Receipt, Step};
pub use credit::{MAX_DATED_CREDITS, MAX_DATED_CREDITS_KEPT};
pub(crate) use lapsing::LapsingTerms;
pub use quota::Quota;
pub(crate) use quota::{QuotaTerms, Standing};
pub use rate::RateLimit;
use rate::RateTerms;
pub use rolling::Rolling;

use crate::calendar::Reset;
use crate::spec::{LimitSpec, MAX_CRONS};
use crate::value::{Invalid, Period, Rate, require};

/// A limit's kind, with what the policy says that is particular to it.
#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Rate(RateLimit),
    Quota(Quota),
    Concurrent(Concurrent),
    Rolling(Rolling),
}

/// A limit's kind, with what a bucket stores that is particular to it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum KindTerms {
    Rate(RateTerms),
    Quota(QuotaTerms),
    Lapsing(LapsingTerms),
}

/// The fields of a limit's stored terms that show its kind.
#[derive(Default)]
pub(crate) struct KindFields {
    pub per_ms: i128,
    pub quota: Option<QuotaTerms>,
    pub lapsing: Option<LapsingTerms>,
}

impl Kind {
    /// The kind that a limit's keys choose.
    pub(crate) fn of(spec: &LimitSpec) -> Result<Self, Invalid> {
        if let Some(Reset::Crons(crons)) = &spec.reset {
            require(
                (1..=MAX_CRONS).contains(&crons.len()),
                format_args!("a reset lists 1 to {MAX_CRONS} crons"),
            )?;
        }
        let quota = |reset| match reset {
            Reset::Never => Quota::Lifetime,
            reset => Quota::Calendar(reset),
        };
        let timeout = spec.timeout.unwrap_or(Concurrent::DEFAULT_TIMEOUT);
        let chosen = [
            spec.rate
                .map(|rate| ("rate", Self::Rate(RateLimit { rate }))),
            spec.reset
                .clone()
                .map(|reset| ("reset", Self::Quota(quota(reset)))),
            spec.reset_after
                .map(|length| ("reset_after", Self::Quota(Quota::Session(length)))),
            spec.concurrent
                .map(|_| ("concurrent", Self::Concurrent(Concurrent { timeout }))),
            spec.rolling
                .map(|length| ("rolling", Self::Rolling(Rolling { length }))),
        ];
        let mut chosen = chosen.into_iter().flatten();
        let one_of =
            "a limit needs exactly one of rate, reset, reset_after, rolling and concurrent";
        match (chosen.next(), chosen.next()) {
            (Some((_, kind)), None) => kind.check(spec).map(|()| kind),
            (Some((first, _)), Some((second, _))) => {
                Err(Invalid(format!("{one_of}, not both {first} and {second}")))
            }
            _ => Err(Invalid(one_of.into())),
        }
    }

    /// Refuses the keys that make no sense on this kind, or together.
    fn check(&self, spec: &LimitSpec) -> Result<(), Invalid> {
        let concurrent = matches!(self, Self::Concurrent(_));
        let lifetime = *self == Self::Quota(Quota::Lifetime);
        require(
            concurrent || spec.timeout.is_none(),
            "timeout is only for a concurrent limit",
        )?;
        require(
            !concurrent || spec.capacity.is_none(),
            "concurrent is the capacity, so it takes no capacity",
        )?;
        require(
            !lifetime || spec.schedule.is_empty(),
            "reset: never has one endless period, so it takes no schedule",
        )?;
        require(
            !lifetime || spec.lockout.is_none(),
            "reset: never refuses for good, so it takes no lockout",
        )?;
        require(
            !spec.soft || !spec.shadow,
            "a limit cannot be both soft and shadow",
        )?;
        require(
            !spec.soft || spec.lockout.is_none(),
            "a soft limit never refuses, so it takes no lockout",
        )
    }

    /// A kind that goes on with stored terms. Their speed and their calendar are not in it, but in the limit.
    pub(crate) fn continuing(terms: &KindTerms) -> Self {
        let period = Period::from_millis;
        match terms {
            KindTerms::Rate(_) => Self::Rate(RateLimit { rate: Rate::ZERO }),
            KindTerms::Quota(quota) if quota.lifetime => Self::Quota(Quota::Lifetime),
            KindTerms::Quota(quota) if quota.session => {
                Self::Quota(Quota::Session(period(quota.length)))
            }
            KindTerms::Quota(_) => Self::Quota(Quota::Calendar(Reset::Billing)),
            KindTerms::Lapsing(terms) if terms.held => Self::Concurrent(Concurrent {
                timeout: period(terms.length),
            }),
            KindTerms::Lapsing(terms) => Self::Rolling(Rolling {
                length: period(terms.length),
            }),
        }
    }

    /// Whether it counts in the same way as stored terms. If not, it is a new limit though it has their name.
    pub(crate) fn follows(&self, terms: &KindTerms) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(&Self::continuing(terms))
    }

    /// Begins a generation, from terms that it [follows](Kind::follows) if there are any.
    pub(crate) fn start(
        &self,
        start: &Start,
        before: Option<Before<KindTerms>>,
    ) -> Started<KindTerms> {
        match self {
            Self::Rate(rate) => {
                let before = before.and_then(|before| match before.terms {
                    KindTerms::Rate(terms) => Some(before.of(terms)),
                    _ => None,
                });
                rate.start(start, before).map(KindTerms::Rate)
            }
            Self::Quota(quota) => {
                let before = before.and_then(|before| match before.terms {
                    KindTerms::Quota(terms) => Some(before.of(terms)),
                    _ => None,
                });
                quota.start(start, before).map(KindTerms::Quota)
            }
            Self::Concurrent(concurrent) => start_lapsing(concurrent.terms(), start, before),
            Self::Rolling(rolling) => start_lapsing(rolling.terms(), start, before),
        }
    }
}

fn start_lapsing(
    terms: LapsingTerms,
    start: &Start,
    before: Option<Before<KindTerms>>,
) -> Started<KindTerms> {
    let before = before.and_then(|before| match before.terms {
        KindTerms::Lapsing(terms) => Some(before.of(terms)),
        _ => None,
    });
    terms.start(start.now, before).map(KindTerms::Lapsing)
}

impl KindTerms {
    pub fn counting(&self) -> &dyn Counting {
        match self {
            Self::Rate(terms) => terms,
            Self::Quota(terms) => terms,
            Self::Lapsing(terms) => terms,
        }
    }

    pub fn counting_mut(&mut self) -> &mut dyn Counting {
        match self {
            Self::Rate(terms) => terms,
            Self::Quota(terms) => terms,
            Self::Lapsing(terms) => terms,
        }
    }

    /// Only a quota has credit.
    pub fn quota(&self) -> Option<&QuotaTerms> {
        if let Self::Quota(quota) = self {
            Some(quota)
        } else {
            None
        }
    }

    pub fn quota_mut(&mut self) -> Option<&mut QuotaTerms> {
        if let Self::Quota(quota) = self {
            Some(quota)
        } else {
            None
        }
    }

    pub fn into_fields(self) -> KindFields {
        match self {
            Self::Lapsing(lapsing) => KindFields {
                lapsing: Some(lapsing),
                ..KindFields::default()
            },
            Self::Rate(RateTerms { per_ms }) => KindFields {
                per_ms,
                ..KindFields::default()
            },
            Self::Quota(quota) => KindFields {
                quota: Some(quota),
                ..KindFields::default()
            },
        }
    }

    pub fn from_fields(fields: KindFields) -> Self {
        match fields {
            KindFields {
                quota: Some(quota), ..
            } => Self::Quota(quota),
            KindFields {
                lapsing: Some(lapsing),
                ..
            } => Self::Lapsing(lapsing),
            KindFields { per_ms, .. } => Self::Rate(RateTerms { per_ms }),
        }
    }
}
