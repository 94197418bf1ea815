//! What a bucket stores: one mark for each limit, and the terms that the marks are counted in.
//!
//! A token is a whole number of ticks. A limit's balance is the ticks issued so far less its mark, and a rate
//! limit's is clamped to capacity. Time raises what is issued, so refill needs no write, and a charge is one
//! addition to the mark.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::charge::MAX_MARK;
use crate::limit::{MAX_PER_MS, MAX_TOKEN};
use crate::policy::unset;
use crate::{Amounts, Limits, MAX_LIMITS, MAX_SHARDS, Name, Time};

/// No balance goes below minus this, which keeps every mark inside DynamoDB's 38 digits and every sum inside i128.
pub(crate) const MAX_DEBT: i128 = 10i128.pow(35);

/// Names one set of terms. It rises with every roll and regroup, and is never below the time at which it began.
pub type Generation = i64;

#[derive(Clone, Debug, PartialEq)]
pub struct State {
    pub terms: Arc<Terms>,
    /// In the order of `terms.slots`.
    pub marks: [i128; MAX_LIMITS],
    /// Always within `terms.since..terms.until`.
    pub updated_at: Time,
}

/// Stored as JSON, with short keys because a write costs double above 1 KB.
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
    pub slots: Vec<Slot>,
    #[serde(rename = "x", default, skip_serializing_if = "unset")]
    pub retired: Vec<Retired>,
}

fn one() -> u8 {
    1
}

fn is_one(count: &u8) -> bool {
    *count == 1
}

/// One limit's terms.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    #[serde(rename = "n")]
    pub name: Name,
    #[serde(rename = "u")]
    pub unit: Name,
    #[serde(rename = "c")]
    pub capacity: u64,
    /// Ticks in a token.
    #[serde(rename = "t")]
    pub token: i128,
    /// Ticks issued each millisecond.
    #[serde(rename = "r")]
    pub per_ms: i128,
    /// The generation in which the limit last started full. What was charged before that is not refunded.
    #[serde(rename = "e")]
    pub epoch: Generation,
    /// For a quota that has been out of the policy, the earlier generations of this period in which it was charged:
    /// each from one generation up to, but not including, another.
    #[serde(rename = "p", default, skip_serializing_if = "unset")]
    pub earlier: Vec<(Generation, Generation)>,
    #[serde(rename = "o", default, skip_serializing_if = "unset")]
    pub soft: bool,
    #[serde(rename = "q", default, skip_serializing_if = "unset")]
    pub quota: Option<Quota>,
}

/// A quota's current period. Its capacity is issued all at once, and its mark is what the period has used.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quota {
    /// `None` for a session that no request has opened.
    #[serde(rename = "e", with = "millis::optional")]
    pub ends: Option<Time>,
    #[serde(rename = "l")]
    pub length: i64,
    #[serde(rename = "s", default, skip_serializing_if = "unset")]
    pub session: bool,
    /// Tokens topped up in this period.
    #[serde(rename = "x", default, skip_serializing_if = "unset")]
    pub extra: u64,
}

/// A limit as it was at its last write.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Retired {
    #[serde(rename = "l")]
    pub slot: Slot,
    /// A rate limit's balance, or what a quota had used.
    #[serde(rename = "m")]
    pub ticks: i128,
    #[serde(rename = "a", with = "millis")]
    pub at: Time,
}

pub(crate) mod millis {
    use serde::{Deserialize, Deserializer, Serializer};

    use crate::Time;

    pub fn serialize<S: Serializer>(time: &Time, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_i64(time.millis())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Time, D::Error> {
        i64::deserialize(deserializer).map(Time::from_millis)
    }

    pub mod optional {
        use serde::Serialize;

        use super::*;

        pub fn serialize<S: Serializer>(
            time: &Option<Time>,
            serializer: S,
        ) -> Result<S::Ok, S::Error> {
            time.map(Time::millis).serialize(serializer)
        }

        pub fn deserialize<'de, D: Deserializer<'de>>(
            deserializer: D,
        ) -> Result<Option<Time>, D::Error> {
            Ok(Option::deserialize(deserializer)?.map(Time::from_millis))
        }
    }
}

impl Slot {
    pub(crate) fn ticks(&self, tokens: u64) -> i128 {
        i128::from(tokens).saturating_mul(self.token)
    }

    pub(crate) fn part_of(&self, amounts: &Amounts) -> u64 {
        amounts.get(&self.unit).copied().unwrap_or(0)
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

    /// The balance when full.
    pub(crate) fn full(&self) -> i128 {
        self.ticks(
            self.capacity
                .saturating_add(self.quota.map_or(0, |quota| quota.extra)),
        )
    }
}

impl Terms {
    /// The ticks that a limit has been issued by `now`.
    pub(crate) fn issued(&self, slot: &Slot, now: Time) -> i128 {
        if slot.quota.is_some() {
            slot.full()
        } else {
            i128::from(now - self.since).saturating_mul(slot.per_ms)
        }
    }
}

impl State {
    /// Whether charges at `now` can count in these terms. If not, the bucket must roll first.
    pub fn is_current(&self, limits: &Limits, now: Time) -> bool {
        let mut pairs = self.terms.slots.iter().zip(limits.iter());
        limits.gave(&self.terms)
            && now < self.terms.until
            && self.terms.slots.len() == limits.len()
            && pairs.all(|(slot, limit)| slot.name == limit.name)
    }

    /// One limit's balance in ticks.
    pub(crate) fn balance(&self, index: usize, now: Time) -> i128 {
        let slot = &self.terms.slots[index];
        // One shard of a quota can be refunded more than it was charged.
        let most = if slot.quota.is_some() {
            MAX_DEBT
        } else {
            slot.full()
        };
        self.terms
            .issued(slot, now)
            .saturating_sub(self.marks[index])
            .clamp(-MAX_DEBT, most)
    }

    pub fn is_in_debt(&self, now: Time) -> bool {
        self.short_of(&Amounts::new(), now).is_some()
    }

    /// The tokens that this shard adds to each limit's balance.
    pub fn shares(&self, now: Time) -> BTreeMap<Name, f64> {
        let now = now.min(self.terms.until).max(self.updated_at);
        let share = |index, slot: &Slot| {
            self.balance(index, now) as f64 / slot.token as f64 / f64::from(self.terms.shards)
        };
        self.terms
            .slots
            .iter()
            .enumerate()
            .map(|(index, slot)| (slot.name.clone(), share(index, slot)))
            .collect()
    }

    /// Whether arithmetic on this state is safe. What Weir wrote always is.
    pub fn is_sound(&self) -> bool {
        let sound = |slot: &Slot| {
            (1..=MAX_TOKEN).contains(&slot.token)
                && (0..=MAX_PER_MS).contains(&slot.per_ms)
                && slot.full() <= MAX_DEBT
                && self.terms.issued(slot, self.updated_at) <= MAX_MARK
        };
        // A mark at its bound can take one more draw.
        let in_range = |ticks: &i128| (-2 * MAX_MARK..=2 * MAX_MARK).contains(ticks);
        self.terms.slots.len() <= MAX_LIMITS
            && (1..=MAX_SHARDS).contains(&self.terms.shards)
            && self
                .terms
                .slots
                .iter()
                .chain(self.terms.retired.iter().map(|left| &left.slot))
                .all(sound)
            && self.marks.iter().all(in_range)
            && self
                .terms
                .retired
                .iter()
                .all(|left| left.at <= self.updated_at && in_range(&left.ticks))
            && (self.terms.since..self.terms.until).contains(&self.updated_at)
    }
}
