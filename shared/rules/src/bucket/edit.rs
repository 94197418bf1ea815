//! Changes to a whole bucket, made to a state that was just rolled and is not yet stored.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::settlement::{Correction, Settlement};
use super::state::State;
use crate::value::Name;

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
}

impl Edit {
    /// The limits that it names.
    pub fn limits(&self) -> &[Name] {
        match self {
            Self::Reset {
                limits: Some(limits),
            } => limits,
            Self::TopUp { limit, .. } => std::slice::from_ref(limit),
            _ => &[],
        }
    }

    pub fn apply(&self, state: &mut State) {
        match self {
            Self::OpenSessions => state.open_sessions(|_| true),
            Self::Correct(correction) => Settlement::from(correction).apply(state),
            Self::Reset { limits } => reset(state, |name| {
                limits.as_ref().is_none_or(|names| names.contains(name))
            }),
            Self::TopUp { limit, amount } => top_up(state, limit, *amount),
        }
    }
}

fn reset(state: &mut State, named: impl Fn(&Name) -> bool) {
    let terms = Arc::make_mut(&mut state.terms);
    terms.retired.retain(|left| !named(&left.limit.name));
    for (limit, mark) in terms.limits.iter_mut().zip(&mut state.marks) {
        if named(&limit.name) {
            limit.epoch = terms.generation;
            limit.earlier.clear();
            *mark = limit.kind.counting_mut().reset(limit.size);
        }
    }
}

fn top_up(state: &mut State, name: &Name, tokens: u64) {
    let Some(index) = state
        .terms
        .limits
        .iter()
        .position(|limit| limit.name == *name)
    else {
        return;
    };
    let gauge = state.gauge(index);
    let limit = &mut Arc::make_mut(&mut state.terms).limits[index];
    state.marks[index] = limit.kind.counting_mut().top_up(gauge, tokens);
}
