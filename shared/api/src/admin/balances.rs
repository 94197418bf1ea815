//! `GET /balances`.

use serde::{Deserialize, Serialize};
use weir_rules::{Id, Time};

use crate::{Standing, is_default};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct BalancesQuery {
    pub entity: Id,
}

/// What an entity has left, on every resource that the policy names for it or that it has lately used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schema", schemars(rename = "Balances"))]
pub struct BalancesReply {
    pub checked_at: Time,
    /// Its own limits and then those of the ancestors that it charges, each by resource.
    pub limits: Vec<Standing>,
    /// Present if it has more buckets than one reply holds. Those that it used last are kept.
    #[serde(default, skip_serializing_if = "is_default")]
    pub truncated: bool,
}
