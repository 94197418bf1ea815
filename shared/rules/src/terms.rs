//! A bucket's terms: its limits as they stand for one generation, in the numbers that its marks are counted in.
//!
//! They are stored as JSON, with short keys because a write costs double above 1 KB.

use serde::{Deserialize, Serialize};

use crate::alerts::{Alerts, Crossing};
use crate::kind::{
    Counting, Generation, KindFields, KindTerms, Lapse, LapsingTerms, QuotaTerms, Size,
};
use crate::value::ticks::MAX_MARK;
use crate::value::{Amounts, Name, Time, millis, unset};

/// The most limits that one bucket holds.
pub const MAX_LIMITS: usize = 8;

pub const MAX_SHARDS: u8 = 128;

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
    /// What the shards of the last generation had crossed together. A late stream can no longer read them.
    #[serde(rename = "z", default, skip_serializing_if = "unset")]
    pub(crate) crossed: Vec<Crossing>,
}

impl Terms {
    /// Whether version 0.1 would misread them.
    pub fn is_new(&self) -> bool {
        let is_new = |limit: &LimitTerms| {
            limit.shadow
                || limit.alerts.is_some()
                || limit.locked_until.is_some()
                || limit.counting().is_new()
        };
        self.limits
            .iter()
            .chain(self.retired.iter().map(|left| &left.limit))
            .any(is_new)
    }

    /// Whether terms that are stored as this JSON could fire an alert. It spares the parsing of most.
    pub fn may_alert(json: &str) -> bool {
        json.contains(r#""z":"#)
    }

    /// Whether a charge that is split over shards must apply all at once. A regroup between its parts would round.
    pub fn is_exact(&self) -> bool {
        self.limits.iter().any(|limit| limit.counting().is_exact())
    }

    pub fn has_credit(&self) -> bool {
        self.limits.iter().any(|limit| {
            limit
                .kind
                .quota()
                .is_some_and(|quota| quota.credit.is_some())
        })
    }

    /// Whether any limit's charges lapse.
    pub fn lapses(&self) -> bool {
        self.limits
            .iter()
            .any(|limit| limit.counting().lapses_at(self.since).is_some())
    }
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
    pub(crate) shadow: bool,
    /// While it is locked out, when that ends.
    pub(crate) locked_until: Option<Time>,
    pub(crate) kind: KindTerms,
    pub(crate) alerts: Option<Box<Alerts>>,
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
    /// These go only from one generation to the next: a limit that lapses is not remembered.
    #[serde(skip)]
    pub lapses: Vec<Lapse>,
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

    /// When these terms change by themselves, apart from any window.
    pub(crate) fn next_edge(&self) -> Time {
        self.counting()
            .ends()
            .into_iter()
            .chain(self.locked_until)
            .min()
            .unwrap_or(Time::END)
    }

    /// Takes note of a change other than a charge, which left the whole bucket at `mark`. If the quota was given more,
    /// `arm_in` is the generation.
    pub(crate) fn review_alerts(&mut self, mark: i128, arm_in: Option<Generation>) {
        if let (Some(alerts), Some(quota)) = (&mut self.alerts, self.kind.quota()) {
            alerts.note(quota.standing(self.size, mark));
            if let Some(generation) = arm_in {
                alerts.arm(generation);
            }
        }
    }

    /// Whether it can refuse a request.
    pub(crate) fn is_enforced(&self) -> bool {
        !self.soft && !self.shadow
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

    /// Whether this generation is the first of one of its absences from the policy.
    pub(crate) fn left_in(&self, generation: Generation) -> bool {
        self.earlier.iter().any(|(_, to)| *to == generation)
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
    #[serde(rename = "a", default, skip_serializing_if = "unset")]
    lapsing: Option<LapsingTerms>,
    #[serde(rename = "w", default, skip_serializing_if = "unset")]
    shadow: bool,
    #[serde(
        rename = "k",
        with = "millis::optional",
        default,
        skip_serializing_if = "unset"
    )]
    locked_until: Option<Time>,
    #[serde(rename = "z", default, skip_serializing_if = "unset")]
    alerts: Option<Box<Alerts>>,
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
            lapsing,
            shadow,
            locked_until,
            alerts,
        } = stored;
        let kind = KindTerms::from_fields(KindFields {
            per_ms,
            quota,
            lapsing,
        });
        Self {
            name,
            unit,
            size: Size { capacity, token },
            epoch,
            earlier,
            soft,
            shadow,
            locked_until,
            alerts,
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
            shadow,
            locked_until,
            alerts,
            kind,
        } = limit;
        let KindFields {
            per_ms,
            quota,
            lapsing,
        } = kind.into_fields();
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
            lapsing,
            shadow,
            locked_until,
            alerts,
        }
    }
}
