//! The parts of a row of usage, as every output shows them.

use std::collections::BTreeSet;

use weir_api::{Amount, UsageRow};
use weir_rules::Name;

/// One unit of a row.
pub struct UnitUsage<'a> {
    pub unit: &'a Name,
    pub direct: Amount,
    pub consumed: Amount,
}

/// Each unit of a row, or just the wanted one.
pub fn by_unit<'a>(row: &'a UsageRow, wanted: Option<&Name>) -> Vec<UnitUsage<'a>> {
    let units: BTreeSet<_> = row.consumed.keys().chain(row.direct.keys()).collect();
    units
        .into_iter()
        .filter(|unit| wanted.is_none_or(|wanted| wanted == *unit))
        .map(|unit| UnitUsage {
            unit,
            direct: row.direct.get(unit).copied().unwrap_or_default(),
            consumed: row.consumed.get(unit).copied().unwrap_or_default(),
        })
        .collect()
}

pub fn sum<'a>(amounts: impl Iterator<Item = &'a Amount>) -> Amount {
    amounts.fold(Amount::default(), |sum, amount| sum + *amount)
}

/// What part of `whole` an amount is, if that is above 0. It is for bars and percentages, and is not exact.
pub fn share(part: Amount, whole: Amount) -> Option<f64> {
    (whole > Amount::default()).then(|| part.approximate() / whole.approximate())
}
