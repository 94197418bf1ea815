//! When a quota's alert is due.

use std::fmt;

#[derive(Clone, Copy, Debug)]
pub(in crate::sim) enum Threshold {
    /// One of `alert_at`.
    Percent(i64),
    /// One of `alert_below`.
    Below(i64),
}

impl Threshold {
    /// Whether a quota is across it, with so much `left` of all that its period has `had`.
    pub fn is_crossed(self, had: i64, left: i64) -> bool {
        match self {
            Self::Percent(percent) => (had - left) * 100 >= had * percent,
            Self::Below(amount) => left < amount,
        }
    }

    /// The keys of a limit that give these thresholds.
    pub(super) fn keys(thresholds: &[Self]) -> impl Iterator<Item = String> {
        let lists: (Vec<_>, Vec<_>) = thresholds
            .iter()
            .map(Self::to_string)
            .partition(|text| text.ends_with('%'));
        [("alert_at", lists.0), ("alert_below", lists.1)]
            .into_iter()
            .filter(|(_, list)| !list.is_empty())
            .map(|(key, list)| format!("{key}: [{}]", list.join(", ")))
    }
}

impl fmt::Display for Threshold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Percent(percent) => write!(f, "{percent}%"),
            Self::Below(amount) => write!(f, "{amount}"),
        }
    }
}
