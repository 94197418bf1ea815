//! What an export holds, for a person and as JSON.

use serde_json::{Value, json};
use weir_archive::{Header, Tally};

pub fn lines(header: &Header, tally: &Tally) -> Vec<String> {
    let counts = [
        (tally.revisions, "policy revisions"),
        (tally.entities, "entities"),
        (tally.blocks, "blocks"),
        (tally.buckets, "buckets, with their balances and credit"),
        (tally.usage_snapshots, "daily usage snapshots"),
        (tally.audit_entries, "audit entries"),
        (tally.alerts, "alerts"),
    ];
    let counts = counts.map(|(count, what)| format!("{count:>9}  {what}"));
    let Header {
        revision,
        read_at,
        started_at,
        ..
    } = header;
    let consistency = [
        format!("Policy (revision {revision}), entities and blocks are as of {read_at}."),
        format!("Balances and usage have every charge up to {started_at}."),
    ];
    counts.into_iter().chain(consistency).collect()
}

pub fn json(header: &Header, tally: &Tally) -> Value {
    json!({
        "namespace": header.namespace,
        "revision": header.revision,
        "started_at": header.started_at,
        "read_at": header.read_at,
        "counts": tally,
    })
}
