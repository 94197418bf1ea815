//! Quotas: a capacity that is issued whole, once a period.

use crate::{Period, Reset};

/// When a quota is full again.
#[derive(Clone, Debug, PartialEq)]
pub enum Quota {
    /// At each instant of its `reset`.
    Calendar(Reset),
    /// This long after the first request of a period.
    Session(Period),
}
