//! Ticks: the whole numbers that buckets count in. A token is so many ticks that a millisecond refills a whole number.

/// The most ticks in a token, and the most that a millisecond refills. They keep a mark inside DynamoDB's 38 digits.
/// Every limit without windows is within them.
pub(crate) const MAX_TOKEN: i128 = 10i128.pow(17);
pub(crate) const MAX_PER_MS: i128 = 10i128.pow(24);

/// No balance goes below minus this, which keeps every sum inside an `i128`.
pub(crate) const MAX_DEBT: i128 = 10i128.pow(35);

/// The largest number that DynamoDB holds exactly is ten times this.
pub(crate) const MAX_MARK: i128 = 10i128.pow(37);

/// Milliseconds, rounded up, and `i64::MAX` for never.
pub(crate) fn time_to_refill(ticks: i128, per_ms: i128) -> i64 {
    match (ticks, per_ms) {
        (..=0, _) => 0,
        (_, 0) => i64::MAX,
        _ => i64::try_from((ticks - 1) / per_ms + 1).unwrap_or(i64::MAX),
    }
}

/// `ticks * to / from`, rounded down. It divides first, so that nothing overflows.
pub(crate) fn rescale(ticks: i128, to: i128, from: i128) -> i128 {
    let whole = ticks.div_euclid(from).saturating_mul(to);
    let part = ticks.rem_euclid(from).saturating_mul(to) / from;
    whole.saturating_add(part).clamp(-MAX_DEBT, MAX_DEBT)
}
