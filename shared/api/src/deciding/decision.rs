//! A decision, as a caller sees it.

use serde::{Deserialize, Serialize};
use weir_rules::{Id, LimitStatus, Name, Source, Time};

use crate::{Amount, is_default};

/// Whether a request fits, and where each limit stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schema", schemars(rename = "Decision"))]
pub struct DecisionReply {
    pub allowed: bool,
    /// Present if it was admitted unchecked, because the table is down.
    #[serde(default, skip_serializing_if = "is_default")]
    pub degraded: bool,
    pub retry_after_ms: u64,
    pub checked_at: Time,
    pub policy_revision: u64,
    /// Settles or releases the charge.
    #[serde(skip_serializing_if = "is_default")]
    pub lease: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub lease_expires_at: Option<Time>,
    /// When the first of the lease's holds on a concurrency limit ends, unless it is renewed.
    #[serde(skip_serializing_if = "is_default")]
    pub holds_end_at: Option<Time>,
    /// Present if this is the answer to an earlier request with the same `Idempotency-Key`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replayed: bool,
    pub limits: Vec<Standing>,
}

/// The body of a 429 or a 402, which also reads as a problem and as a decision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Refusal {
    #[serde(rename = "type")]
    pub type_uri: String,
    pub title: String,
    pub status: u16,
    /// `quota-exceeded` in a 429, and `used-up` in a 402.
    pub code: String,
    /// The cause, for a person.
    pub detail: String,
    /// Always false.
    pub allowed: bool,
    /// 0 in a 402, where no wait helps.
    pub retry_after_ms: u64,
    pub checked_at: Time,
    pub policy_revision: u64,
    pub limits: Vec<Standing>,
    /// The names of the limits that refuse.
    #[serde(rename = "violated-policies")]
    pub violated_policies: Vec<Name>,
}

/// Where one limit stands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Standing {
    pub entity: Id,
    pub resource: Id,
    pub name: Name,
    pub source: Source,
    pub unit: Name,
    pub capacity: Amount,
    pub requested: Amount,
    /// Rounded down to the unit's places, and negative in debt.
    pub remaining: Amount,
    /// On a quota that has credit or never resets: the part of `remaining` that is credit.
    #[serde(skip_serializing_if = "is_default")]
    pub credits: Option<Amount>,
    /// Whether the request did not fit.
    pub exceeded: bool,
    /// Present if the limit never refuses.
    #[serde(default, skip_serializing_if = "is_default")]
    pub soft: bool,
    /// Present if the limit is on trial: it never refuses, and is not charged for what does not fit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shadow: bool,
    /// Present if the limit was neither asked nor charged.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bypassed: bool,
    pub retry_after_ms: u64,
    /// When a quota's period ends.
    #[serde(skip_serializing_if = "is_default")]
    pub resets_at: Option<Time>,
    /// While it is locked out, when that ends.
    #[serde(skip_serializing_if = "is_default")]
    pub locked_until: Option<Time>,
}

impl Standing {
    /// Whether it refuses the request.
    pub fn refuses(&self) -> bool {
        self.exceeded && !self.soft && !self.shadow
    }
}

impl From<&LimitStatus> for Standing {
    fn from(limit: &LimitStatus) -> Self {
        Self {
            entity: limit.entity.clone(),
            resource: limit.resource.clone(),
            name: limit.name.clone(),
            source: limit.source,
            unit: limit.unit.clone(),
            capacity: limit.quantity(limit.capacity).into(),
            requested: limit.quantity(limit.requested).into(),
            remaining: limit.quantity(limit.remaining).into(),
            credits: limit.credits.map(|credits| limit.quantity(credits).into()),
            exceeded: limit.exceeded,
            soft: limit.soft,
            shadow: limit.shadow,
            bypassed: limit.bypassed,
            retry_after_ms: limit.retry_after_ms,
            resets_at: limit.resets_at,
            locked_until: limit.locked_until,
        }
    }
}
