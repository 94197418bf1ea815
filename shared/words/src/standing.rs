//! Where a limit stands.

use weir_api::Standing;

use crate::numbers::grouped;

/// What its figures do not show, such as `exceeded, but shadow`.
pub fn standing_notes(limit: &Standing) -> Vec<String> {
    let state = match limit.exceeded {
        _ if limit.bypassed => Some("bypassed"),
        true if limit.soft => Some("exceeded, but soft"),
        true if limit.shadow => Some("exceeded, but shadow"),
        true => Some("exceeded"),
        false => limit.shadow.then_some("shadow"),
    };
    let credit = limit
        .credits
        .filter(|credit| !credit.quantity().is_zero())
        .map(|credit| format!("{} is credit", grouped(credit)));
    [state.map(String::from), credit]
        .into_iter()
        .flatten()
        .collect()
}
