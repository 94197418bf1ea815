//! What `/settle`, `/release` and `/renew` take and give.

use serde::{Deserialize, Serialize};
use weir_rules::{Invalid, MAX_REQUESTS, Quantities, Time};

use crate::{UnitAmounts, amount, check_length, is_default};

/// The true totals of a lease.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct SettleBody {
    /// As `/acquire` or `/renew` gave it.
    #[cfg_attr(feature = "schema", schemars(length(min = 1)))]
    pub lease: String,
    /// The outer request's totals. Units left out stay as acquired.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(
        feature = "schema",
        schemars(with = "crate::amount_schema::StatedAmounts")
    )]
    pub consumed: UnitAmounts,
    /// The other requests' totals, by position.
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(length(max = MAX_REQUESTS - 1)))]
    pub also: Vec<AlsoConsumed>,
}

/// The true totals of one request under `also`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct AlsoConsumed {
    #[serde(default, skip_serializing_if = "is_default")]
    #[cfg_attr(
        feature = "schema",
        schemars(with = "crate::amount_schema::StatedAmounts")
    )]
    pub consumed: UnitAmounts,
}

/// The lease whose charge to give back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ReleaseBody {
    /// As `/acquire` or `/renew` gave it.
    #[cfg_attr(feature = "schema", schemars(length(min = 1)))]
    pub lease: String,
}

/// The lease whose holds and own time to start afresh.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct RenewBody {
    /// As `/acquire` or `/renew` gave it.
    #[cfg_attr(feature = "schema", schemars(length(min = 1)))]
    pub lease: String,
}

/// The lease, renewed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RenewReply {
    /// Its newest token. Any of its tokens settles it, once.
    pub lease: String,
    pub lease_expires_at: Time,
    /// When the first of its holds ends, unless it is renewed again.
    #[serde(skip_serializing_if = "is_default")]
    pub holds_end_at: Option<Time>,
}

/// The charge is booked.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SettleReply {
    /// Whether an earlier call booked it.
    pub replayed: bool,
}

impl SettleBody {
    /// The outer request's totals, then those under `also`, with their sizes checked.
    pub fn totals(&self) -> Result<Vec<Quantities>, Invalid> {
        check_length("also", self.also.len(), "items", MAX_REQUESTS - 1)?;
        let mut totals = vec![amount::stated(&self.consumed, "consumed")?];
        for (index, other) in self.also.iter().enumerate() {
            let field = format!("also[{index}].consumed");
            totals.push(amount::stated(&other.consumed, &field)?);
        }
        Ok(totals)
    }
}
