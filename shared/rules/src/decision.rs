//! What a caller asks, and what it is told.

use serde::{Deserialize, Serialize};

use crate::value::{Amounts, Id, Name, Time};

/// The most units that one request names.
pub const MAX_UNITS: usize = 8;

/// The most requests in one call: the outer one and those under `also`.
pub const MAX_REQUESTS: usize = 16;

/// An entity's wish to spend some of a resource.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub entity: Id,
    pub resource: Id,
    /// Complete: the default of one `requests` is already in it.
    pub consume: Amounts,
}

impl Request {
    /// A request that spends one of `requests`, unless `consume` says how many.
    pub fn new(entity: Id, resource: Id, mut consume: Amounts) -> Self {
        consume.entry(Name::requests()).or_insert(1);
        Self {
            entity,
            resource,
            consume,
        }
    }
}

/// "Yes" or "not yet". "Never" is an error.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Decision {
    pub allowed: bool,
    /// Admitted unchecked and uncharged, because the table is down and the policy allows that.
    pub degraded: bool,
    pub retry_after_ms: u64,
    pub checked_at: Time,
    pub policy_revision: u64,
    /// Settles or releases what was charged.
    pub lease: Option<String>,
    pub lease_expires_at: Option<Time>,
    /// The answer to an earlier request with the same `Idempotency-Key`.
    pub replayed: bool,
    pub limits: Vec<LimitStatus>,
}

/// Where one limit stands, over all of its bucket's shards.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LimitStatus {
    pub entity: Id,
    pub resource: Id,
    pub name: Name,
    pub source: Source,
    pub unit: Name,
    pub capacity: u64,
    pub requested: u64,
    /// Rounded down, and negative in debt.
    pub remaining: i64,
    /// The request did not fit.
    pub exceeded: bool,
    /// A soft limit can be exceeded, but never refuses.
    pub soft: bool,
    /// Its bucket is in `bypass`, so it was neither asked nor charged.
    pub bypassed: bool,
    pub retry_after_ms: u64,
    /// When a quota's period ends.
    pub resets_at: Option<Time>,
    /// How long until the limit is full again, at the rate now in force or at its reset.
    pub full_in_ms: u64,
    /// How long an empty rate limit takes to fill, or how long a quota's period is.
    pub window_ms: u64,
}

/// The level of the policy that set a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Source {
    EntityResource,
    Entity,
    PlanResource,
    Plan,
    Resource,
    Top,
}
