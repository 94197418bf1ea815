//! Times, for a person.

use std::ops::Range;

use weir_rules::{Time, Zone};

/// `2027-03-01 10:00`.
pub fn local_minute(at: Time, zone: &Zone) -> String {
    zone.local(at).strftime("%Y-%m-%d %H:%M").to_string()
}

/// `from 2027-03-01 00:00 to 2027-04-01 00:00 Europe/Oslo`.
pub fn local_span(span: &Range<Time>, zone: &Zone) -> String {
    let from = local_minute(span.start, zone);
    let to = local_minute(span.end, zone);
    format!("from {from} to {to} {zone}")
}
