//! Changes to a whole bucket, made to a state that was just rolled and is not yet stored.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::roll::succeeds;
use super::settlement::{Correction, Settlement};
use super::state::State;
use crate::kind::Gauge;
use crate::policy::Limits;
use crate::terms::{LimitTerms, Terms};
use crate::value::{Name, Time, millis};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edit {
    /// Starts the period of each session quota that has none.
    OpenSessions,
    Correct(Correction),
    /// Starts the named limits afresh, or all of them.
    Reset {
        limits: Option<Vec<Name>>,
    },
    TopUp {
        limit: Name,
        amount: u64,
    },
    /// A settlement that a [`Correction`] cannot hold.
    Settle(Settlement),
    /// Adds credit to a quota, or takes it back.
    Credit {
        limit: Name,
        amount: i64,
        #[serde(with = "millis")]
        expires: Time,
    },
    /// Locks a limit out, unless it is already.
    Lock {
        limit: Name,
        #[serde(with = "millis")]
        until: Time,
    },
}

impl Edit {
    /// A settlement, in the form that version 0.1 can apply too if there is one.
    pub fn settling(settlement: &Settlement) -> Vec<Self> {
        if settlement.receipts.is_empty() {
            return settlement
                .corrections()
                .into_iter()
                .map(Self::Correct)
                .collect();
        }
        vec![Self::Settle(settlement.clone())]
    }

    /// Whether version 0.1 would misread it.
    pub fn is_new(&self) -> bool {
        matches!(
            self,
            Self::Settle(_) | Self::Credit { .. } | Self::Lock { .. }
        )
    }

    pub fn takes_credit_back(&self) -> bool {
        matches!(self, Self::Credit { amount: ..0, .. })
    }

    /// Whether a regroup applies it to the `old` generation. The policy may have lost the limit since, and what was
    /// added must be kept all the same.
    pub(crate) fn comes_before_the_roll(&self, old: &Terms, limits: &Limits) -> bool {
        let is_lost = |stored| !limits.iter().any(|named| succeeds(named, stored));
        match self {
            Self::Credit { .. } => true,
            Self::TopUp { limit, .. } => {
                let stored = old.limits.iter().find(|stored| stored.name == *limit);
                stored.is_some_and(is_lost)
            }
            _ => false,
        }
    }

    pub fn apply(&self, state: &mut State) {
        match self {
            Self::OpenSessions => state.open_sessions(|_| true),
            Self::Correct(correction) => Settlement::from(correction).apply(state),
            Self::Reset { limits } => reset(state, |name| {
                limits.as_ref().is_none_or(|names| names.contains(name))
            }),
            Self::Settle(settlement) => settlement.apply(state),
            Self::TopUp { limit, amount } => change(state, limit, |limit, gauge| {
                limit.kind.counting_mut().top_up(gauge, *amount)
            }),
            Self::Credit {
                limit,
                amount,
                expires,
            } => change(state, limit, |limit, gauge| {
                Some(
                    limit
                        .kind
                        .quota_mut()?
                        .change_credit(gauge, (*amount).into(), *expires),
                )
            }),
            Self::Lock { limit, until } => change(state, limit, |limit, gauge| {
                limit.locked_until = limit
                    .locked_until
                    .or(Some(*until).filter(|until| *until > gauge.since));
                None
            }),
        }
    }
}

/// Edits the named limit, and gives it the mark that `edit` returns, if any.
fn change(
    state: &mut State,
    name: &Name,
    edit: impl FnOnce(&mut LimitTerms, Gauge) -> Option<i128>,
) {
    if let Some(index) = state
        .terms
        .limits
        .iter()
        .position(|limit| limit.name == *name)
    {
        state.edit_limit(index, |limit, gauge| {
            let full = limit.full();
            let Some(mark) = edit(limit, gauge) else {
                return gauge.mark;
            };
            let has_more = limit.full() - mark > full - gauge.mark;
            limit.review_alerts(mark, has_more.then_some(gauge.generation));
            mark
        });
    }
}

fn reset(state: &mut State, named: impl Fn(&Name) -> bool) {
    let generation = state.terms.generation;
    let start_afresh = |limit: &mut LimitTerms, gauge: Gauge| {
        limit.epoch = generation;
        limit.earlier.clear();
        limit.locked_until = None;
        let mark = limit.kind.counting_mut().reset(gauge);
        limit.review_alerts(mark, Some(generation));
        mark
    };
    for index in 0..state.terms.limits.len() {
        if named(&state.terms.limits[index].name) {
            state.edit_limit(index, start_afresh);
            state.lapses.remove(&index);
        }
    }
    let retired = &mut Arc::make_mut(&mut state.terms).retired;
    for left in retired.iter_mut().filter(|left| named(&left.limit.name)) {
        let gauge = Gauge {
            generation,
            mark: left.ticks,
            ..Gauge::bare(left.limit.size)
        };
        left.ticks = start_afresh(&mut left.limit, gauge);
    }
    retired.retain(|left| left.remembered_until().is_some());
}
