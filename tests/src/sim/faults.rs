//! What can go wrong, how often, and a count of what did.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::Value;

/// Chances are from 0 to 1. The default is a healthy table, which still has latency and a cap on each partition.
#[derive(Clone, Copy, Debug)]
pub struct Faults {
    /// How many partitions the keys are hashed onto. A new table has 4, and warm throughput buys more.
    pub partitions: u64,
    /// Writes a second that a partition takes, refused ones included. It saves up a tenth of a second's worth.
    pub partition_cap: f64,
    /// That a write is throttled for a noisy neighbour, if it is on the neighbour's partition.
    pub neighbour: f64,
    /// The longest that one leg of a call takes, unless it stalls.
    pub leg_ms: i64,
    /// How long a transaction holds its items.
    pub hold_ms: i64,
    /// The longest that a transaction's reply is late by.
    pub late_commit_ms: i64,
    /// The longest that the last write of a regroup is late by. Half of them are on time.
    pub late_publish_ms: i64,
    /// That one leg of a call takes up to 1.5 s, so that a write can land after its caller gave up.
    pub stall: f64,
    /// That an eventually consistent read is up to 100 ms behind, and the index up to 1 s.
    pub stale_read: f64,
    /// That a call gets a 500 or a table-wide throttle, with nothing applied.
    pub reject: f64,
    /// That a call applies, and its caller gets a 500 or a broken connection.
    pub lose_reply: f64,
    /// That a write meets somebody else's transaction.
    pub conflict: f64,
    /// That an instance dies as it makes a call, before or after sending it.
    pub crash: f64,
    /// The furthest that a clock is off, either way.
    pub skew_ms: i64,
    /// The longest that the stream is late by, beyond its usual quarter of a second.
    pub stream_delay_ms: u64,
    pub stream_stopped: bool,
    /// That the stream goes back to an earlier record after a batch.
    pub redeliver: f64,
    /// That the alerts' destination refuses an entry.
    pub refuse_entry: f64,
}

impl Default for Faults {
    fn default() -> Self {
        Self {
            partitions: 4,
            partition_cap: 1000.0,
            neighbour: 0.0,
            leg_ms: 4,
            hold_ms: 10,
            late_commit_ms: 0,
            late_publish_ms: 0,
            stall: 0.0,
            stale_read: 0.0,
            reject: 0.0,
            lose_reply: 0.0,
            conflict: 0.0,
            crash: 0.0,
            skew_ms: 0,
            stream_delay_ms: 0,
            stream_stopped: false,
            redeliver: 0.0,
            refuse_entry: 0.0,
        }
    }
}

impl Faults {
    /// Every fault, each at a strength of its own. The cap is lowered, so that a short burst can reach it.
    pub(super) fn all(rng: &mut Rng) -> Self {
        let mut up_to = |most: f64| most * (0.1 + 0.9 * rng.f64().powi(2));
        Self {
            stall: up_to(0.02),
            stale_read: up_to(1.0),
            reject: up_to(0.05),
            lose_reply: up_to(0.05),
            conflict: up_to(0.15),
            crash: up_to(0.05),
            redeliver: up_to(0.5),
            neighbour: up_to(0.3),
            refuse_entry: 0.3,
            partitions: [4, 16, 64][rng.usize(..3)],
            partition_cap: [50.0, 100.0, 1000.0][rng.usize(..3)],
            skew_ms: [2, 50, 1000][rng.usize(..3)],
            stream_delay_ms: [10, 2000, 40_000][rng.usize(..3)],
            stream_stopped: rng.u8(..5) == 0,
            ..Self::default()
        }
    }

    /// The same with fewer crashes, for where one costs many requests, or an apply of dozens of calls.
    pub(super) fn with_rare_crashes(self) -> Self {
        Self {
            crash: self.crash / 10.0,
            ..self
        }
    }
}

/// A safeguard that the table ignores, to show that the checks notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sabotage {
    /// Charges apply to sealed items.
    Seal,
    /// A snapshot is written as new though it has a revision.
    Revision,
    /// A transaction applies though its marker is there.
    Marker,
    /// A charge applies whatever the balance has become.
    Balance,
    /// Buckets are deleted though they have no TTL.
    Permanence,
    /// New terms lose the note of the thresholds that the old shards had crossed.
    Crossings,
}

impl Sabotage {
    /// Makes the safeguard's clause in an update always true.
    pub(super) fn strip(self, update: &mut Value) {
        let names = update["ExpressionAttributeNames"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        let mentions = |attribute: &str| names.values().any(|name| name == attribute);
        let attributes: &[&str] = match self {
            Self::Balance if mentions("writes") => return ignore_ceilings(update, names.keys()),
            Self::Crossings if mentions("terms") => return forget_crossings(update),
            Self::Seal if mentions("writes") && !mentions("terms") => &["closing"],
            Self::Revision if mentions("readings") => &["revision"],
            Self::Marker if mentions("digest") => &["expires_at"],
            _ => return,
        };
        for (placeholder, _) in names
            .iter()
            .filter(|(_, name)| attributes.iter().any(|attribute| *name == attribute))
        {
            let absent = format!("attribute_not_exists({placeholder})");
            let condition = update["ConditionExpression"].as_str().unwrap_or_default();
            update["ConditionExpression"] = condition
                .replace(
                    &absent,
                    &format!("{absent} OR attribute_exists({placeholder})"),
                )
                .into();
        }
    }
}

fn forget_crossings(update: &mut Value) {
    let values = update["ExpressionAttributeValues"].as_object_mut();
    for value in values.into_iter().flat_map(|values| values.values_mut()) {
        let text = value["S"].as_str().unwrap_or_default();
        if let Ok(Value::Object(mut terms)) = serde_json::from_str(text)
            && terms.remove("z").is_some()
        {
            value["S"] = Value::Object(terms).to_string().into();
        }
    }
}

fn ignore_ceilings<'a>(update: &mut Value, placeholders: impl Iterator<Item = &'a String>) {
    for placeholder in placeholders {
        let ceiling = format!("{placeholder} <= ");
        let condition = update["ConditionExpression"].as_str().unwrap_or_default();
        update["ConditionExpression"] = condition
            .replace(
                &ceiling,
                &format!("attribute_exists({placeholder}) OR {ceiling}"),
            )
            .into();
    }
}

/// How often each thing happened.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally(pub BTreeMap<&'static str, u64>);

impl Tally {
    pub fn add(&mut self, what: &'static str, count: u64) {
        *self.0.entry(what).or_default() += count;
    }

    pub fn of(&self, what: &str) -> u64 {
        self.0.get(what).copied().unwrap_or(0)
    }
}
