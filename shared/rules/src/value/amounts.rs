//! What requests spend, unit by unit.

use std::collections::BTreeMap;

use super::names::Name;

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
    /// Counts a charge, or with a negative amount takes one off.
    pub fn add(&mut self, amount: i128, direct: bool) {
        self.consumed += amount;
        self.indirect += if direct { 0 } else { amount };
    }

    /// The same net count, in counters that only grow.
    pub fn netted(self) -> Self {
        // Usage is told from a repeat by those counters, so a change to `indirect` alone must move them too.
        let both = if self.net() == 0 {
            self.indirect.abs()
        } else {
            0
        };
        Self {
            consumed: self.net().max(both),
            returned: (-self.net()).max(both),
            ..self
        }
    }

    /// What takes this count back.
    pub fn reversed(self) -> Self {
        Self {
            consumed: self.returned,
            returned: self.consumed,
            indirect: -self.indirect,
        }
    }

    pub fn net(self) -> i128 {
        self.consumed - self.returned
    }
}
