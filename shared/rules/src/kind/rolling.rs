//! Rolling limits: at most the capacity in any stretch of time of one length.

use super::lapsing::LapsingTerms;
use crate::value::Period;

#[derive(Clone, Debug, PartialEq)]
pub struct Rolling {
    /// How long after it was spent a token comes back.
    pub length: Period,
}

impl Rolling {
    pub(super) fn terms(&self) -> LapsingTerms {
        LapsingTerms {
            length: self.length.millis(),
            held: false,
        }
    }
}
