//! `GET /bucket` and `/reset`.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};
use weir_rules::{Decimals, Id, Invalid, Limit, MAX_LIMITS, Mode, Name, Price, Time};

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
    /// The parent's plan, if `plan` is its `child_plan`.
    #[serde(skip_serializing_if = "is_default")]
    pub child_plan_of: Option<Name>,
    pub rules: BucketRules,
    /// Each limit, over all shards.
    pub limits: Vec<Standing>,
    /// For each quota that has credit: what is left of it, earliest expiry first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub credits: BTreeMap<Name, Vec<DatedAmount>>,
    /// For each concurrency limit and rolling limit in use: what will come back by itself, earliest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub returns: BTreeMap<Name, Vec<DatedAmount>>,
    /// Empty if the bucket was never charged.
    pub shard_states: Vec<ShardState>,
}

/// An amount that lasts for a time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct DatedAmount {
    pub amount: Amount,
    /// Left out if it lasts for ever.
    #[serde(skip_serializing_if = "is_default")]
    pub until: Option<Time>,
}

/// What the policy gives a bucket.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct BucketRules {
    pub limits: BTreeMap<Name, Arc<Limit>>,
    pub mode: Mode,
    pub cascade: bool,
    /// False if the bucket leaves no usage, and else left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub metered: Option<bool>,
    /// True if its tokens may be taken in batches, and else left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prefetch: bool,
    pub counts_toward: Vec<Id>,
    /// By the unit that is paid in, then by the unit that is paid for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prices: BTreeMap<Name, BTreeMap<Name, Price>>,
    /// The places of each unit that has any.
    #[serde(default, skip_serializing_if = "is_default")]
    pub decimals: Decimals,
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

impl ResetBody {
    /// `limits`, with its size checked.
    pub fn checked_limits(&self) -> Result<Option<Vec<Name>>, Invalid> {
        let count = self.limits.as_ref().map_or(0, Vec::len);
        check_length("limits", count, "items", MAX_LIMITS)?;
        Ok(self.limits.clone())
    }
}
