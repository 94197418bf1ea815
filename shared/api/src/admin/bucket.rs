//! `GET /bucket`, `/reset` and `/top-up`.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};
use weir_rules::{Id, Invalid, Limit, MAX_LIMITS, Mode, Name, Time};

use crate::{Amount, Standing, check_length, is_default};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct BucketQuery {
    pub entity: Id,
    /// By default `default`.
    #[serde(skip_serializing_if = "is_default")]
    pub resource: Option<Id>,
}

/// One entity's use of one resource, read afresh.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schema", schemars(rename = "Bucket"))]
pub struct BucketReply {
    pub entity: Id,
    pub resource: Id,
    pub checked_at: Time,
    /// How many it has or, if it was never charged, will start with.
    pub shards: u8,
    /// Whether its balances are being shared out anew among its shards.
    pub regrouping: bool,
    pub plan: Option<Name>,
    pub parent: Option<Id>,
    pub rules: BucketRules,
    /// Each limit, over all shards.
    pub limits: Vec<Standing>,
    /// Empty if the bucket was never charged.
    pub shard_states: Vec<ShardState>,
}

/// What the policy gives a bucket.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct BucketRules {
    pub limits: BTreeMap<Name, Arc<Limit>>,
    pub mode: Mode,
    pub cascade: bool,
    pub counts_toward: Vec<Id>,
    /// The least number of shards.
    pub shards: u8,
}

/// One of the items in which a bucket is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ShardState {
    pub shard: u8,
    /// 0 until a request opens the shard.
    pub version: u64,
    pub updated_at: Time,
    /// This shard's part of each limit's balance. It is approximate.
    pub remaining: BTreeMap<Name, f64>,
}

/// The limits to fill.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ResetBody {
    pub entity: Id,
    /// By default `default`.
    #[serde(skip_serializing_if = "is_default")]
    pub resource: Option<Id>,
    /// By default all.
    #[serde(skip_serializing_if = "is_default")]
    #[cfg_attr(feature = "schema", schemars(length(max = MAX_LIMITS)))]
    pub limits: Option<Vec<Name>>,
}

/// The bucket that was reset.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ResetReply {
    pub entity: Id,
    pub resource: Id,
}

/// What to add to one limit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct TopUpBody {
    pub entity: Id,
    /// By default `default`.
    #[serde(skip_serializing_if = "is_default")]
    pub resource: Option<Id>,
    pub limit: Name,
    #[cfg_attr(
        feature = "schema",
        schemars(with = "crate::amount_schema::StatedAmount")
    )]
    pub amount: Amount,
}

/// The bucket that was topped up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TopUpReply {
    pub entity: Id,
    pub resource: Id,
    /// Whether an earlier call with the same `Idempotency-Key` did it.
    pub replayed: bool,
}

impl ResetBody {
    /// `limits`, with its size checked.
    pub fn checked_limits(&self) -> Result<Option<Vec<Name>>, Invalid> {
        let count = self.limits.as_ref().map_or(0, Vec::len);
        check_length("limits", count, "items", MAX_LIMITS)?;
        Ok(self.limits.clone())
    }
}

impl TopUpBody {
    /// `amount`, with its size checked.
    pub fn checked_amount(&self) -> Result<u64, Invalid> {
        self.amount.stated("amount")
    }
}
