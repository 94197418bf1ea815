//! The text of policies.

use super::limit::Limit;

/// What the limit at this position is called.
pub(in crate::sim) fn name(position: usize) -> String {
    format!("l{position}")
}

/// The limit that has this name, if one does.
pub(in crate::sim) fn named<'a>(limits: &'a [Limit], wanted: &str) -> Option<&'a Limit> {
    (0..limits.len())
        .find(|position| name(*position) == wanted)
        .map(|position| &limits[position])
}

/// The keys of a policy or a plan that give these limits, on at least so many shards.
pub(in crate::sim) fn rules(limits: &[Limit], shards: u8) -> String {
    let limits: Vec<_> = limits
        .iter()
        .enumerate()
        .map(|(n, limit)| format!("{}: {}", name(n), limit.yaml()))
        .collect();
    format!("shards: {shards}, limits: {{ {} }}", limits.join(", "))
}

/// A policy with these keys at its top.
pub(in crate::sim) fn policy(top: &str, entities: &str) -> String {
    format!("{{ units: [tokens, usd], {top}, entities: {{ {entities} }} }}")
}
