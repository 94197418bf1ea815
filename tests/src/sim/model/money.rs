//! Dollars, which the model counts in thousandths, and the price of a token.

pub(in crate::sim) const USD: &str = "usd";

pub(in crate::sim) fn places(unit: &str) -> u8 {
    if unit == USD { 3 } else { 0 }
}

/// So many of a unit's smallest steps, as people write them.
pub(in crate::sim) fn written(unit: &str, steps: i64) -> String {
    if unit != USD {
        return steps.to_string();
    }
    let sign = if steps < 0 { "-" } else { "" };
    format!("{sign}{}.{:03}", steps.abs() / 1000, steps.abs() % 1000)
}

/// Cents for a thousand tokens, below 100. So a token costs under a thousandth of a dollar, and most sums are rounded.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::sim) struct Price(pub u64);

impl Price {
    pub fn of(self, tokens: u64) -> i64 {
        (tokens * self.0).div_ceil(100) as i64
    }

    /// The keys that put it at the top of a policy, each with its comma.
    pub fn keys(self) -> String {
        match self.0 {
            0 => String::new(),
            cents => format!(
                "decimals: {{ usd: 3 }}, prices: {{ usd: {{ tokens: 0.{cents:02}/1K }} }}, "
            ),
        }
    }
}
