//! The names of Weir's headers, and the values of those that describe a decision.

use std::{cmp::Ordering, collections::HashSet, fmt::Display};

use weir_rules::{Decision, LimitStatus, Name, Refill};

/// On a request: a repeat within 24 hours gets the first answer, and changes nothing.
pub const IDEMPOTENCY_KEY: &str = "idempotency-key";
/// On a request: changes a policy or an entity's record only while it has this `ETag`.
pub const IF_MATCH: &str = "if-match";
/// On a request: with `*`, makes an entity's record only if there is none.
pub const IF_NONE_MATCH: &str = "if-none-match";
/// The policy's revision or the digest of an entity's record, quoted.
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

/// A refusal's `Retry-After`.
pub fn retry_after_s(decision: &Decision) -> u64 {
    decision.retry_after_ms.div_ceil(1000).max(1)
}

/// A policy's revision or a record's digest, as `ETag` and `If-Match` have it.
pub fn etag(version: impl Display) -> String {
    format!("\"{version}\"")
}

/// What an `ETag` holds. Shells drop the quotes, and proxies that compress add a `W/`.
pub fn version_in(etag: &str) -> &str {
    etag.trim_start_matches("W/").trim_matches('"')
}

/// The revision in a policy's `ETag`.
pub fn revision_in(etag: &str) -> Option<u64> {
    version_in(etag).parse().ok()
}

/// `Retry-After` and the rate-limit headers. They describe `shown`, the limits that this caller may see, in whole units.
pub fn rate_limit(decision: &Decision, shown: &[&LimitStatus]) -> Vec<(&'static str, String)> {
    let mut headers = vec![];
    let wait_s = (!decision.allowed && !decision.is_used_up()).then(|| retry_after_s(decision));
    headers.extend(wait_s.map(|seconds| (RETRY_AFTER, seconds.to_string())));
    let mut limits = shown.to_vec();
    let mut named = HashSet::new();
    limits.retain(|limit| !limit.shadow);
    limits.sort_by(|a, b| tighter_first(a, b));
    limits.retain(|limit| named.len() < MAX_NAMES && named.insert(&limit.name));
    let Some(tightest) = limits.first() else {
        return headers;
    };
    let policies = Vec::from_iter(limits.iter().map(|limit| policy_item(limit)));
    let balances = Vec::from_iter(limits.iter().map(|limit| balance_item(limit, wait_s)));
    headers.extend([
        (
            X_RATELIMIT_LIMIT,
            whole(tightest, tightest.capacity).to_string(),
        ),
        (
            X_RATELIMIT_REMAINING,
            whole(tightest, tightest.remaining).to_string(),
        ),
    ]);
    headers
        .extend(reset_s(tightest, wait_s).map(|seconds| (X_RATELIMIT_RESET, seconds.to_string())));
    headers.extend([
        (RATELIMIT_POLICY, policies.join(", ")),
        (RATELIMIT, balances.join(", ")),
    ]);
    headers
}

/// A name holds no quote or backslash, so it needs no escaping.
fn policy_item(limit: &LimitStatus) -> String {
    let q = whole(limit, limit.capacity).min(MAX_INTEGER);
    let item = format!("\"{}\";q={q}", limit.name);
    match limit.refill {
        Refill::WithTime => {
            let w = limit.window_ms.div_ceil(1000).clamp(1, MAX_INTEGER);
            format!("{item};w={w}")
        }
        Refill::OnSettlement if limit.unit == Name::requests() => {
            format!("{item};qu=\"concurrent-requests\"")
        }
        Refill::OnSettlement | Refill::Never => item,
    }
}

/// Drafts up to 11 read `r` and `t`; draft 12 is reported to call them `a` and `w`.
fn balance_item(limit: &LimitStatus, wait_s: Option<u64>) -> String {
    let name = &limit.name;
    let r = whole(limit, limit.remaining).min(MAX_INTEGER);
    match reset_s(limit, wait_s).map(|seconds| seconds.min(MAX_INTEGER)) {
        Some(t) => format!("\"{name}\";r={r};t={t};a={r};w={t}"),
        None => format!("\"{name}\";r={r};a={r}"),
    }
}

/// Seconds until it is full or, if it refuses, until the request fits. That is never past the whole refusal's wait.
fn reset_s(limit: &LimitStatus, wait_s: Option<u64>) -> Option<u64> {
    let full_in_s = limit.full_in_ms.div_ceil(1000);
    let fits_in_s = limit.retry_after_ms.div_ceil(1000);
    match limit.refill {
        Refill::Never => None,
        _ if limit.refuses() => Some(fits_in_s.clamp(1, wait_s.unwrap_or(u64::MAX))),
        // A slot can come back at any moment, so a client that paces itself must not wait for the timeout.
        Refill::OnSettlement => Some(full_in_s.min(1)),
        Refill::WithTime => Some(full_in_s),
    }
}

/// Rounded down, and 0 for a debt.
fn whole(limit: &LimitStatus, steps: impl Into<i128>) -> u64 {
    limit.quantity(steps).floor().try_into().unwrap_or(0)
}

/// Enforced before soft, and soft before bypassed; then the longest refusal; then room for the fewest more requests like this one,
/// which compares limits in different units; then the slowest to fill.
fn tighter_first(a: &LimitStatus, b: &LimitStatus) -> Ordering {
    let wait = |limit: &LimitStatus| {
        limit
            .refuses()
            .then_some((limit.is_used_up(), limit.retry_after_ms))
    };
    let room = |of: &LimitStatus, other: &LimitStatus| {
        i128::from(of.remaining) * i128::from(other.requested.max(1))
    };
    (a.bypassed, a.soft)
        .cmp(&(b.bypassed, b.soft))
        .then(wait(b).cmp(&wait(a)))
        .then(room(a, b).cmp(&room(b, a)))
        .then(b.full_in_ms.cmp(&a.full_in_ms))
}
