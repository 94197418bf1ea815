//! What a caller asks, and what it is told.

use serde::{Deserialize, Serialize};

use crate::value::{Amounts, Id, Name, Quantities, Quantity, Time, unset};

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
    pub consume: Quantities,
}

impl Request {
    /// A request that spends one of `requests`, unless `consume` says how many.
    pub fn of(entity: Id, resource: Id, mut consume: Quantities) -> Self {
        consume.entry(Name::requests()).or_insert(1.into());
        Self {
            entity,
            resource,
            consume,
        }
    }

    /// The same, in whole units.
    pub fn new(entity: Id, resource: Id, consume: Amounts) -> Self {
        Self::of(
            entity,
            resource,
            consume
                .into_iter()
                .map(|(unit, amount)| (unit, amount.into()))
                .collect(),
        )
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
    /// When the first of the lease's holds ends, unless it is renewed.
    #[serde(skip_serializing_if = "unset")]
    pub holds_end_at: Option<Time>,
    /// The answer to an earlier request with the same `Idempotency-Key`.
    pub replayed: bool,
    pub limits: Vec<LimitStatus>,
}

/// Where one limit stands, over all of its bucket's shards. Its amounts are in steps of its unit.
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
    #[serde(default, skip_serializing_if = "unset")]
    pub refill: Refill,
    /// The decimal places of its unit.
    #[serde(default, skip_serializing_if = "unset")]
    pub places: u8,
    /// A shadow limit can be exceeded, but never refuses, and is not charged for what does not fit.
    #[serde(default, skip_serializing_if = "unset")]
    pub shadow: bool,
    /// On a quota that has credit or never resets: the part of `remaining` that is credit.
    #[serde(default, skip_serializing_if = "unset")]
    pub credits: Option<u64>,
    /// While it is locked out, when that ends.
    #[serde(default, skip_serializing_if = "unset")]
    pub locked_until: Option<Time>,
}

/// How what a limit was charged comes back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refill {
    #[default]
    WithTime,
    /// It is a concurrency limit.
    OnSettlement,
    Never,
}

impl Decision {
    /// Whether it is a refusal that no wait ends.
    pub fn is_used_up(&self) -> bool {
        self.limits.iter().any(LimitStatus::is_used_up)
    }
}

impl LimitStatus {
    /// One of its amounts, as people write it.
    pub fn quantity(&self, steps: impl Into<i128>) -> Quantity {
        Quantity::of_steps(steps.into(), self.places)
    }

    /// Whether it refuses the request.
    pub fn refuses(&self) -> bool {
        self.exceeded && !self.soft && !self.shadow
    }

    /// Whether only being a shadow keeps it from refusing the request.
    pub fn would_refuse(&self) -> bool {
        self.exceeded && !self.soft && self.shadow
    }

    /// Whether it holds too little for the request, and does not refill. One that holds enough can still refuse for a
    /// moment, while an instance backs off.
    pub fn is_used_up(&self) -> bool {
        let is_short = i128::from(self.remaining) < i128::from(self.requested);
        self.refuses() && self.refill == Refill::Never && is_short
    }

    /// Whether version 0.1 would misread it.
    pub fn is_new(&self) -> bool {
        self.places > 0 || self.shadow || self.credits.is_some()
    }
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
