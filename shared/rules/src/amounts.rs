//! What requests spend, unit by unit.

use std::collections::BTreeMap;

use crate::Name;

/// The largest amount or capacity that a caller or a policy may state.
pub const MAX_AMOUNT: u64 = 10u64.pow(15);

/// An amount for each unit. A unit that is absent counts as 0.
pub type Amounts = BTreeMap<Name, u64>;

/// One unit's counters on a stored item, or what one write adds to them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Count {
    /// Only grows.
    pub consumed: i128,
    /// Refunds. Only grows.
    pub returned: i128,
    /// The part of `consumed - returned` that came by `cascade` or `counts_toward`.
    pub indirect: i128,
}

pub type Counts = BTreeMap<Name, Count>;

impl Count {
    pub fn net(self) -> i128 {
        self.consumed - self.returned
    }
}
