//! Which units are money, and how many places each has.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde::de::IgnoredAny;
use weir_api::{Amount, ApiRequest, Route};
use weir_rules::{Decimals, Entity, Name, places_of};
use weir_words::grouped;

use crate::source::{Failure, Source, fetch};

#[derive(Clone)]
pub struct Units {
    decimals: Decimals,
    /// The units that some price is paid in.
    money: BTreeSet<Name>,
}

/// What matters here of any level of a policy. Its entities, which can be many, are skipped unread.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Level {
    decimals: Decimals,
    prices: BTreeMap<Name, IgnoredAny>,
    resources: BTreeMap<String, Level>,
    plans: BTreeMap<String, Level>,
}

impl Units {
    pub(crate) async fn of_policy(source: &dyn Source) -> Result<Self, Failure> {
        let top: Level = fetch(source, ApiRequest::new(Route::GetPolicy)).await?;
        let mut money = BTreeSet::new();
        let mut levels = vec![&top];
        while let Some(level) = levels.pop() {
            money.extend(level.prices.keys().cloned());
            levels.extend(level.resources.values().chain(level.plans.values()));
        }
        Ok(Self {
            decimals: top.decimals,
            money,
        })
    }

    /// A record can have prices of its own.
    pub(crate) fn learn(&mut self, record: &Entity) {
        let rules = record.scope.all_rules();
        let paid_in = rules.flat_map(|rules| rules.prices.keys());
        self.money.extend(paid_in.cloned());
    }

    pub fn is_money(&self, unit: &Name) -> bool {
        self.money.contains(unit)
    }

    /// With all the unit's places, so that a column of it lines up: `1,250.50`.
    pub fn show(&self, unit: &Name, amount: Amount) -> String {
        let has = amount.quantity().places();
        let missing = places_of(&self.decimals, unit).saturating_sub(has);
        let point = if has == 0 && missing > 0 { "." } else { "" };
        format!("{}{point}{}", grouped(amount), "0".repeat(missing.into()))
    }
}
