//! `X-RateLimit-*`, and the IETF's `RateLimit-Policy` and `RateLimit`.

use std::{cmp::Ordering, collections::HashSet};

use http::{Response, header::RETRY_AFTER};
use weir_rules::{Decision, LimitStatus};

use crate::reply::WithHeader;

/// The largest integer in a structured field (RFC 9651), one short of the largest capacity.
const MAX_INTEGER: u64 = 999_999_999_999_999;

/// Keeps the headers under 8 KB, which is all that some proxies take.
const MAX_NAMES: usize = 32;

/// Whether this limit refuses the request.
pub(crate) fn is_violated(limit: &LimitStatus) -> bool {
    limit.exceeded && !limit.soft
}

/// A refusal's `Retry-After`.
pub(crate) fn retry_after_s(decision: &Decision) -> u64 {
    decision.retry_after_ms.div_ceil(1000).max(1)
}

/// Describes `shown`, which are the limits that this caller may see.
pub(crate) fn add(
    mut response: Response<String>,
    decision: &Decision,
    shown: &[&LimitStatus],
) -> Response<String> {
    if !decision.allowed {
        response = response.with(RETRY_AFTER, retry_after_s(decision));
    }
    let (mut limits, mut named) = (shown.to_vec(), HashSet::new());
    limits.sort_by(|a, b| tighter_first(a, b));
    limits.retain(|limit| named.len() < MAX_NAMES && named.insert(&limit.name));
    let Some(tightest) = limits.first() else {
        return response;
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
    response
        .with("x-ratelimit-limit", tightest.capacity)
        .with("x-ratelimit-remaining", left(tightest))
        .with("x-ratelimit-reset", reset_s(tightest))
        .with("ratelimit-policy", policies.collect::<Vec<_>>().join(", "))
        .with("ratelimit", balances.collect::<Vec<_>>().join(", "))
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
