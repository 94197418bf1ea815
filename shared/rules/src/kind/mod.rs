//! The kinds of limit. Each has a file, with its part of a policy, its stored terms and its arithmetic.
//!
//! This file is the only one that tells them apart. A new kind gets an arm in each `match` here.

mod counting;
mod quota;
mod rate;

pub(crate) use counting::{Before, Counting, Gauge, Size, Start, Started, Timing, Waiting};
pub use counting::{Debit, Guess, Move, Step};
pub use quota::Quota;
pub(crate) use quota::QuotaTerms;
pub use rate::RateLimit;
use rate::RateTerms;

use crate::calendar::Reset;
use crate::spec::{LimitSpec, MAX_CRONS};
use crate::value::{Invalid, Period, Rate, require};

/// A limit's kind, with what the policy says that is particular to it.
#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Rate(RateLimit),
    Quota(Quota),
}

/// A limit's kind, with what a bucket stores that is particular to it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum KindTerms {
    Rate(RateTerms),
    Quota(QuotaTerms),
}

/// The fields of a limit's stored terms that show its kind.
#[derive(Default)]
pub(crate) struct KindFields {
    pub per_ms: i128,
    pub quota: Option<QuotaTerms>,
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
        let chosen = [
            spec.rate.map(|rate| Self::Rate(RateLimit { rate })),
            spec.reset
                .clone()
                .map(|reset| Self::Quota(Quota::Calendar(reset))),
            spec.reset_after
                .map(|length| Self::Quota(Quota::Session(length))),
        ];
        let mut chosen = chosen.into_iter().flatten();
        match (chosen.next(), chosen.next()) {
            (Some(kind), None) => Ok(kind),
            _ => Err(Invalid(
                "a limit needs exactly one of rate, reset and reset_after".into(),
            )),
        }
    }

    /// A kind that goes on with stored terms. Their speed and their calendar are not in it, but in the limit.
    pub(crate) fn continuing(terms: &KindTerms) -> Self {
        match terms {
            KindTerms::Rate(_) => Self::Rate(RateLimit { rate: Rate::ZERO }),
            KindTerms::Quota(quota) if quota.session => {
                Self::Quota(Quota::Session(Period::from_millis(quota.length)))
            }
            KindTerms::Quota(_) => Self::Quota(Quota::Calendar(Reset::Billing)),
        }
    }

    /// Whether it counts in the same way as stored terms. If not, it is a new limit though it has their name.
    pub(crate) fn follows(&self, terms: &KindTerms) -> bool {
        matches!(
            (self, terms),
            (Self::Rate(_), KindTerms::Rate(_)) | (Self::Quota(_), KindTerms::Quota(_))
        )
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
        }
    }
}

impl KindTerms {
    pub fn counting(&self) -> &dyn Counting {
        match self {
            Self::Rate(terms) => terms,
            Self::Quota(terms) => terms,
        }
    }

    pub fn counting_mut(&mut self) -> &mut dyn Counting {
        match self {
            Self::Rate(terms) => terms,
            Self::Quota(terms) => terms,
        }
    }

    pub fn into_fields(self) -> KindFields {
        match self {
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
            KindFields { per_ms, .. } => Self::Rate(RateTerms { per_ms }),
        }
    }
}
