//! A bucket's terms: its limits as they stand for one generation, in the numbers that its marks are counted in.
//!
//! They are stored as JSON, with short keys because a write costs double above 1 KB.

use serde::{Deserialize, Serialize};

use crate::kind::{Counting, KindFields, KindTerms, QuotaTerms, Size};
use crate::value::ticks::MAX_MARK;
use crate::value::{Amounts, Name, Time, millis, unset};

/// The most limits that one bucket holds.
pub const MAX_LIMITS: usize = 8;

pub const MAX_SHARDS: u8 = 128;

/// Names one set of terms. It rises with every roll and regroup, and is never below the time at which it began.
pub type Generation = i64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    #[serde(rename = "g")]
    pub generation: Generation,
    /// Of the limits that these terms were drawn from.
    #[serde(rename = "f")]
    pub fingerprint: u32,
    #[serde(rename = "s", with = "millis")]
    pub since: Time,
    /// The next instant at which the terms change by themselves.
    #[serde(rename = "u", with = "millis")]
    pub until: Time,
    #[serde(rename = "n", default = "one", skip_serializing_if = "is_one")]
    pub shards: u8,
    /// What the `shards` rule asked for. Any more are there because of traffic.
    #[serde(rename = "m", default = "one", skip_serializing_if = "is_one")]
    pub least: u8,
    /// When a bucket that grew may shrink again.
    #[serde(rename = "r", with = "millis", default, skip_serializing_if = "unset")]
    pub review: Time,
    /// The item is kept until then at least.
    #[serde(rename = "k", with = "millis")]
    pub keep: Time,
    #[serde(rename = "l")]
    pub limits: Vec<LimitTerms>,
    /// Limits that have left the policy, and are remembered in case they come back.
    #[serde(rename = "x", default, skip_serializing_if = "unset")]
    pub(crate) retired: Vec<Retired>,
}

fn one() -> u8 {
    1
}

fn is_one(count: &u8) -> bool {
    *count == 1
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredLimit", into = "StoredLimit")]
pub struct LimitTerms {
    pub(crate) name: Name,
    pub(crate) unit: Name,
    pub(crate) size: Size,
    /// The generation in which the limit last started full. What was charged before that is not refunded.
    pub(crate) epoch: Generation,
    /// For a limit that has been out of the policy, the earlier generations in which it was charged: each from one
    /// generation up to, but not including, another.
    pub(crate) earlier: Vec<(Generation, Generation)>,
    pub(crate) soft: bool,
    pub(crate) kind: KindTerms,
}

/// A limit as it was at its last write.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Retired {
    #[serde(rename = "l")]
    pub limit: LimitTerms,
    /// What its kind [carries](Counting::carried) from one generation to the next.
    #[serde(rename = "m")]
    pub ticks: i128,
    #[serde(rename = "a", with = "millis")]
    pub at: Time,
}

impl Retired {
    pub fn remembered_until(&self) -> Option<Time> {
        self.limit.counting().remembered_until(self.ticks)
    }
}

impl LimitTerms {
    pub(crate) fn counting(&self) -> &dyn Counting {
        self.kind.counting()
    }

    /// The balance when full.
    pub(crate) fn full(&self) -> i128 {
        self.counting().full(self.size)
    }

    /// The tokens of `amounts` that are in this limit's unit.
    pub(crate) fn part_of(&self, amounts: &Amounts) -> u64 {
        amounts.get(&self.unit).copied().unwrap_or(0)
    }

    /// The ticks that one of `shards` is charged for its part of `amounts`.
    pub(crate) fn cost(&self, amounts: &Amounts, shards: u8) -> i128 {
        self.size
            .ticks(self.part_of(amounts))
            .saturating_mul(shards.into())
            .min(MAX_MARK)
    }

    /// Whether the balance includes what was charged in a generation, so that a refund of it is due.
    pub(crate) fn counts(&self, generation: Generation) -> bool {
        self.epoch <= generation || self.counted_earlier(generation)
    }

    pub(crate) fn counted_earlier(&self, generation: Generation) -> bool {
        self.earlier
            .iter()
            .any(|(from, to)| (*from..*to).contains(&generation))
    }
}

/// [`LimitTerms`], flat. serde's `flatten` cannot carry an `i128`.
#[derive(Serialize, Deserialize)]
struct StoredLimit {
    #[serde(rename = "n")]
    name: Name,
    #[serde(rename = "u")]
    unit: Name,
    #[serde(rename = "c")]
    capacity: u64,
    #[serde(rename = "t")]
    token: i128,
    #[serde(rename = "r")]
    per_ms: i128,
    #[serde(rename = "e")]
    epoch: Generation,
    #[serde(rename = "p", default, skip_serializing_if = "unset")]
    earlier: Vec<(Generation, Generation)>,
    #[serde(rename = "o", default, skip_serializing_if = "unset")]
    soft: bool,
    #[serde(rename = "q", default, skip_serializing_if = "unset")]
    quota: Option<QuotaTerms>,
}

impl From<StoredLimit> for LimitTerms {
    fn from(stored: StoredLimit) -> Self {
        let StoredLimit {
            name,
            unit,
            capacity,
            token,
            per_ms,
            epoch,
            earlier,
            soft,
            quota,
        } = stored;
        let kind = KindTerms::from_fields(KindFields { per_ms, quota });
        Self {
            name,
            unit,
            size: Size { capacity, token },
            epoch,
            earlier,
            soft,
            kind,
        }
    }
}

impl From<LimitTerms> for StoredLimit {
    fn from(limit: LimitTerms) -> Self {
        let LimitTerms {
            name,
            unit,
            size: Size { capacity, token },
            epoch,
            earlier,
            soft,
            kind,
        } = limit;
        let KindFields { per_ms, quota } = kind.into_fields();
        Self {
            name,
            unit,
            capacity,
            token,
            per_ms,
            epoch,
            earlier,
            soft,
            quota,
        }
    }
}
