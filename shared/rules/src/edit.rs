//! Changes to a whole bucket, made to a state that was just rolled and is not yet stored.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::State;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edit {
    /// Starts the period of each session quota that has none.
    OpenSessions,
}

impl Edit {
    pub fn apply(&self, state: &mut State) {
        let terms = Arc::make_mut(&mut state.terms);
        match self {
            Self::OpenSessions => {
                for quota in terms.slots.iter_mut().filter_map(|slot| slot.quota.as_mut()) {
                    let ends = *quota.ends.get_or_insert(terms.since + quota.length);
                    terms.until = terms.until.min(ends);
                }
            }
        }
    }
}
