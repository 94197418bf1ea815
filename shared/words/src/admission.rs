//! The outcome of asking for something.

use weir_api::{DecisionReply, Problem};

/// What Weir answers to an acquire or a check.
pub enum Admission {
    /// Yes, or not yet.
    Decided(DecisionReply),
    /// A limit that never refills cannot cover it.
    UsedUp(DecisionReply),
    /// No wait would help, whatever the balances.
    Never(Problem),
}

impl Admission {
    /// Where the limits stand, if they were asked.
    pub fn decision(&self) -> Option<&DecisionReply> {
        match self {
            Self::Decided(decision) | Self::UsedUp(decision) => Some(decision),
            Self::Never(_) => None,
        }
    }

    pub fn is_allowed(&self) -> bool {
        matches!(self, Self::Decided(decision) if decision.allowed)
    }
}
