//! What an export holds, for a person and as JSON.

use serde_json::{Value, json};
use weir_archive::{Header, Tally};

pub fn lines(header: &Header, tally: &Tally) -> Vec<String> {
    let counts = [
        (tally.revisions, "policy revision", "policy revisions"),
        (tally.entities, "entity", "entities"),
        (tally.blocks, "block", "blocks"),
        (
            tally.buckets,
            "bucket, with its balances and credit",
            "buckets, with their balances and credit",
        ),
        (
            tally.usage_snapshots,
            "daily usage snapshot",
            "daily usage snapshots",
        ),
        (tally.audit_entries, "audit entry", "audit entries"),
        (tally.alerts, "alert", "alerts"),
    ];
    let counts = counts.map(|(count, one, many)| {
        let what = if count == 1 { one } else { many };
        format!("{count:>9}  {what}")
    });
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
