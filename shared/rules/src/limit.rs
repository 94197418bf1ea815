//! One limit: as a policy states it, and in the whole numbers that a bucket counts in.

use std::ops::Deref;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Invalid, MAX_AMOUNT, Name, Rate};

/// A limit as written. [`Limit`] is the checked form.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LimitSpec {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<Rate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capacity: Option<u64>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "LimitSpec")]
pub struct Limit {
    spec: LimitSpec,
    /// Ticks in one token, chosen so that a millisecond refills a whole number of them.
    pub(crate) token: i128,
    pub(crate) base: Level,
    pub(crate) digest: [u8; 32],
}

/// A limit's size and speed at some moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Level {
    pub capacity: u64,
    /// Ticks refilled each millisecond.
    pub per_ms: i128,
}

impl TryFrom<LimitSpec> for Limit {
    type Error = Invalid;

    fn try_from(spec: LimitSpec) -> Result<Self, Invalid> {
        let rate = spec.rate.ok_or_else(|| Invalid("a limit needs a rate".into()))?;
        let capacity = spec
            .capacity
            .or(rate.amount.whole())
            .ok_or_else(|| Invalid::value(&rate.to_string(), "has a fractional amount, so it needs a capacity"))?;
        if capacity > MAX_AMOUNT {
            return Err(Invalid(format!("capacity {capacity} is more than 10^15")));
        }
        let (per_ms, token) = (i128::from(rate.amount.thousandths()), i128::from(rate.period.millis()) * 1000);
        let common = gcd(per_ms, token);
        let digest = Sha256::digest(serde_json::to_vec(&spec).unwrap_or_default()).0;
        Ok(Self { spec, digest, token: token / common, base: Level { capacity, per_ms: per_ms / common } })
    }
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Limit {
    pub fn unit(&self) -> Name {
        self.spec.unit.clone().unwrap_or_else(Name::requests)
    }

    pub fn capacity(&self) -> u64 {
        self.base.capacity
    }
}

impl Deref for Limit {
    type Target = LimitSpec;

    fn deref(&self) -> &LimitSpec {
        &self.spec
    }
}

impl PartialEq for Limit {
    fn eq(&self, other: &Self) -> bool {
        self.spec == other.spec
    }
}

impl Serialize for Limit {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.spec.serialize(serializer)
    }
}
