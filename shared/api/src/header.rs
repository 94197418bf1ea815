//! The names of Weir's headers, and the values of those that describe a decision.

use std::{cmp::Ordering, collections::HashSet};

use weir_rules::{Decision, LimitStatus};

/// On a request: a repeat within 24 hours gets the first answer, and changes nothing.
pub const IDEMPOTENCY_KEY: &str = "idempotency-key";
/// On a request: applies a policy only at this revision.
pub const IF_MATCH: &str = "if-match";
/// The policy's revision, quoted.
pub const ETAG: &str = "etag";
/// Seconds to wait.
pub const RETRY_AFTER: &str = "retry-after";
/// The tightest limit's capacity.
pub const X_RATELIMIT_LIMIT: &str = "x-ratelimit-limit";
/// What the tightest limit has left.
pub const X_RATELIMIT_REMAINING: &str = "x-ratelimit-remaining";
/// Seconds until the tightest limit is full or, if it refuses, until the request fits.
pub const X_RATELIMIT_RESET: &str = "x-ratelimit-reset";
/// The IETF's field for each limit's capacity and period.
pub const RATELIMIT_POLICY: &str = "ratelimit-policy";
/// The IETF's field for each limit's remaining and reset.
pub const RATELIMIT: &str = "ratelimit";

/// The largest integer in a structured field (RFC 9651), one short of the largest capacity.
const MAX_INTEGER: u64 = 999_999_999_999_999;

/// Keeps the headers under 8 KB, which is all that some proxies take.
const MAX_NAMES: usize = 32;

/// Whether this limit refuses the request.
pub fn is_violated(limit: &LimitStatus) -> bool {
    limit.exceeded && !limit.soft
}

/// A refusal's `Retry-After`.
pub fn retry_after_s(decision: &Decision) -> u64 {
    decision.retry_after_ms.div_ceil(1000).max(1)
}

/// A policy's revision, as `ETag` and `If-Match` have it.
pub fn etag(revision: u64) -> String {
    format!("\"{revision}\"")
}

/// The revision in an entity tag. Shells drop the quotes, and proxies that compress add a `W/`.
pub fn revision_in(etag: &str) -> Option<u64> {
    etag.trim_start_matches("W/").trim_matches('"').parse().ok()
}

/// `Retry-After` and the rate-limit headers. They describe `shown`, the limits that this caller may see.
pub fn rate_limit(decision: &Decision, shown: &[&LimitStatus]) -> Vec<(&'static str, String)> {
    let mut headers = vec![];
    if !decision.allowed {
        headers.push((RETRY_AFTER, retry_after_s(decision).to_string()));
    }
    let mut limits = shown.to_vec();
    let mut named = HashSet::new();
    limits.sort_by(|a, b| tighter_first(a, b));
    limits.retain(|limit| named.len() < MAX_NAMES && named.insert(&limit.name));
    let Some(tightest) = limits.first() else {
        return headers;
    };
    let reset_s = |limit: &LimitStatus| match is_violated(limit) {
        true => limit
            .retry_after_ms
            .div_ceil(1000)
            .clamp(1, retry_after_s(decision)),
        false => limit.full_in_ms.div_ceil(1000),
    };
    // A name holds no quote or backslash, so it needs no escaping.
    let policies = limits.iter().map(|limit| {
        let [q, w] =
            [limit.capacity, limit.window_ms.div_ceil(1000).max(1)].map(|n| n.min(MAX_INTEGER));
        format!("\"{}\";q={q};w={w}", limit.name)
    });
    // Drafts up to 11 read `r` and `t`; draft 12 is reported to call them `a` and `w`.
    let balances = limits.iter().map(|limit| {
        let [r, t] = [left(limit), reset_s(limit)].map(|n| n.min(MAX_INTEGER));
        format!("\"{}\";r={r};t={t};a={r};w={t}", limit.name)
    });
    headers.extend([
        (X_RATELIMIT_LIMIT, tightest.capacity.to_string()),
        (X_RATELIMIT_REMAINING, left(tightest).to_string()),
        (X_RATELIMIT_RESET, reset_s(tightest).to_string()),
        (RATELIMIT_POLICY, policies.collect::<Vec<_>>().join(", ")),
        (RATELIMIT, balances.collect::<Vec<_>>().join(", ")),
    ]);
    headers
}

fn left(limit: &LimitStatus) -> u64 {
    limit.remaining.try_into().unwrap_or(0)
}

/// Enforced before soft, and soft before bypassed; then the longest refusal; then room for the fewest more requests like this one,
/// which compares limits in different units; then the slowest to fill.
fn tighter_first(a: &LimitStatus, b: &LimitStatus) -> Ordering {
    let wait = |limit: &LimitStatus| is_violated(limit).then_some(limit.retry_after_ms);
    let room = |of: &LimitStatus, other: &LimitStatus| {
        i128::from(of.remaining) * i128::from(other.requested.max(1))
    };
    (a.bypassed, a.soft)
        .cmp(&(b.bypassed, b.soft))
        .then(wait(b).cmp(&wait(a)))
        .then(room(a, b).cmp(&room(b, a)))
        .then(b.full_in_ms.cmp(&a.full_in_ms))
}
