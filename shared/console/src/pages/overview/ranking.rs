//! The customers with the most of something.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use weir_api::Amount;
use weir_rules::Id;

const PLACES: usize = 8;

pub(super) struct Ranked {
    pub id: Id,
    pub amount: Amount,
    /// Its part of the total, in percent.
    pub share: String,
}

/// Most first, and equals by id.
pub(super) fn rank(amounts: &BTreeMap<Id, Amount>, total: Amount) -> Vec<Ranked> {
    let mut ranked = Vec::from_iter(
        amounts
            .iter()
            .filter(|(_, amount)| **amount > Amount::default()),
    );
    ranked.sort_by_key(|(_, amount)| Reverse(**amount));
    let first = ranked.into_iter().take(PLACES);
    first
        .map(|(id, amount)| Ranked {
            id: id.clone(),
            amount: *amount,
            // Others' refunds can leave a total that is less than one customer's part.
            share: format!(
                "{:.1}",
                100.0 * amount.approximate() / total.max(*amount).approximate()
            ),
        })
        .collect()
}
