//! Changes to a whole bucket, made to a state that was just rolled and is not yet stored.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Correction, State};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edit {
    /// Starts the period of each session quota that has none.
    OpenSessions,
    Correct(Correction),
}

impl Edit {
    pub fn apply(&self, state: &mut State) {
        match self {
            Self::Correct(correction) => {
                if correction.charges_more() {
                    Self::OpenSessions.apply(state);
                }
                *state = state.drawn(&correction.draws(state, 1), state.updated_at);
            }
            Self::OpenSessions => {
                let terms = Arc::make_mut(&mut state.terms);
                for quota in terms.slots.iter_mut().filter_map(|slot| slot.quota.as_mut()) {
                    let ends = *quota.ends.get_or_insert(terms.since + quota.length);
                    terms.until = terms.until.min(ends);
                }
            }
        }
    }
}
