//! Changes to a whole bucket, made to a state that was just rolled and is not yet stored.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Correction, MAX_AMOUNT, Name, Settlement, Slot, State};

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
            Self::Correct(correction) => Settlement::from(correction).apply(state),
            Self::Reset { limits } => {
                let terms = Arc::make_mut(&mut state.terms);
                let named =
                    |name: &Name| limits.as_ref().is_none_or(|limits| limits.contains(name));
                terms.retired.retain(|left| !named(&left.slot.name));
                for (slot, mark) in terms
                    .slots
                    .iter_mut()
                    .zip(&mut state.marks)
                    .filter(|(slot, _)| named(&slot.name))
                {
                    slot.epoch = terms.generation;
                    slot.earlier.clear();
                    if let Some(quota) = &mut slot.quota {
                        (quota.extra, quota.ends) = (0, quota.ends.filter(|_| !quota.session));
                    }
                    *mark = if slot.quota.is_some() {
                        0
                    } else {
                        -slot.full()
                    };
                }
            }
            Self::TopUp { limit, amount } => {
                let slots = Arc::make_mut(&mut state.terms)
                    .slots
                    .iter_mut()
                    .zip(&mut state.marks);
                for (slot, mark) in slots.filter(|(slot, _)| slot.name == *limit) {
                    match &mut slot.quota {
                        Some(quota) => {
                            quota.extra = quota.extra.saturating_add(*amount).min(1000 * MAX_AMOUNT)
                        }
                        None => *mark = (*mark - slot.ticks(*amount)).max(-slot.full()),
                    }
                }
            }
            Self::OpenSessions => open_sessions(state, |_| true),
        }
    }
}

/// Starts the period of each `chosen` session quota that has none.
pub(crate) fn open_sessions(state: &mut State, chosen: impl Fn(&Slot) -> bool) {
    let terms = Arc::make_mut(&mut state.terms);
    for quota in terms
        .slots
        .iter_mut()
        .filter(|slot| chosen(slot))
        .filter_map(|slot| slot.quota.as_mut())
    {
        let ends = *quota.ends.get_or_insert(terms.since + quota.length);
        terms.until = terms.until.min(ends);
    }
}
