//! A namespace's policy. Its JSON form is the document's own, less whatever was left unsaid.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::limits::{Limits, NamedLimit};
use super::modes::{Mode, OnUnavailable};
use crate::calendar::Billing;
use crate::decision::Source;
use crate::limit::Limit;
use crate::spec::LimitSpec;
use crate::terms::{MAX_LIMITS, MAX_SHARDS};
use crate::value::{Decimals, Id, Invalid, Name, Price, PriceList, Rate, places_of, unset};

/// The most entities in a chain of parents, its first child included.
pub const MAX_CHAIN: usize = 4;

/// The most prices that one call pays. Its lease carries them.
pub const MAX_PRICES: usize = 128;

/// The most units that ever have decimal places in one namespace. The policy's head lists them.
pub const MAX_DECIMAL_UNITS: usize = 64;

/// A namespace's policy, as a file has it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schema", schemars(rename = "Policy"))]
pub struct Document {
    #[serde(flatten)]
    pub policy: Policy,
    /// Entity records, by id. An entity needs no record to acquire.
    #[serde(default, skip_serializing_if = "unset")]
    pub entities: BTreeMap<Id, Entity>,
}

/// A policy without its entities, which are stored apart, one item each.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Policy {
    /// The answer while the table cannot be reached. By default, the deployment's setting.
    #[serde(skip_serializing_if = "unset")]
    pub on_unavailable: Option<OnUnavailable>,
    /// How many bits of an IPv6 address make one visitor. By default 64.
    #[serde(skip_serializing_if = "unset")]
    #[cfg_attr(feature = "schema", schemars(range(min = 32, max = 128)))]
    pub ipv6_prefix: Option<u8>,
    /// Units that are metered though no limit names them.
    #[serde(skip_serializing_if = "unset")]
    #[cfg_attr(feature = "schema", schemars(with = "Vec<Name>"))]
    pub units: BTreeSet<Name>,
    /// How many decimal places a unit has, if any.
    #[serde(skip_serializing_if = "unset")]
    pub decimals: Decimals,
    #[serde(flatten)]
    pub scope: Scope,
    /// Sets of rules that many entities use, by name.
    #[serde(skip_serializing_if = "unset")]
    pub plans: BTreeMap<Name, Scope>,
    /// Only in what limiters read: the plans that this revision removed, for the records that it has yet to rewrite.
    #[serde(skip_serializing_if = "unset")]
    #[cfg_attr(feature = "schema", schemars(skip))]
    pub removed_plans: BTreeMap<Name, Scope>,
    /// The plan of entities that name none, by how their id starts. The longest prefix wins.
    #[serde(skip_serializing_if = "unset")]
    pub prefixes: BTreeMap<Id, Name>,
}

/// A customer, an API key, an address: whatever spends.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Entity {
    /// Its plan's name. By default the `child_plan` of its parent's plan, or else that of its prefix.
    #[serde(skip_serializing_if = "unset")]
    pub plan: Option<Name>,
    /// The entity that is charged too. It needs a record.
    #[serde(skip_serializing_if = "unset")]
    pub parent: Option<Id>,
    /// When its `reset: billing` quotas reset. By default its nearest ancestor's, or else the 1st, in UTC.
    #[serde(skip_serializing_if = "unset")]
    pub billing: Option<Billing>,
    /// Text for your own use.
    #[serde(skip_serializing_if = "unset")]
    pub name: Option<String>,
    /// A map of text, for your own use.
    #[serde(skip_serializing_if = "unset")]
    pub metadata: BTreeMap<String, String>,
    #[serde(flatten)]
    pub scope: Scope,
}

/// Rules for every resource, and rules for single ones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[cfg_attr(feature = "schema", schemars(rename = "Plan"))]
pub struct Scope {
    #[serde(flatten)]
    pub rules: Rules,
    /// Rules for single resources, by id.
    #[serde(skip_serializing_if = "unset")]
    pub resources: BTreeMap<Id, Rules>,
    /// On a plan: the plan of a child that names none.
    #[serde(skip_serializing_if = "unset")]
    pub child_plan: Option<Name>,
}

/// What one level says. Whatever it leaves out is decided by the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Rules {
    /// Limits by name. `null` removes one that a wider level sets.
    #[serde(skip_serializing_if = "unset")]
    pub limits: BTreeMap<Name, Option<Arc<Limit>>>,
    /// By default `enforce`.
    #[serde(skip_serializing_if = "unset")]
    pub mode: Option<Mode>,
    /// If false, the entity's parent is not charged. By default true.
    #[serde(skip_serializing_if = "unset")]
    pub cascade: Option<bool>,
    /// If false, the bucket is limited but leaves no usage. By default true.
    #[serde(skip_serializing_if = "unset")]
    pub metered: Option<bool>,
    /// If true, a long-running process may take a busy bucket's tokens in batches and decide from memory. By default false.
    #[serde(skip_serializing_if = "unset")]
    pub prefetch: Option<bool>,
    /// The entity's other resources that are charged too, where they have limits.
    #[serde(skip_serializing_if = "unset")]
    #[cfg_attr(feature = "schema", schemars(length(max = 15)))]
    pub counts_toward: Option<Vec<Id>>,
    /// The least number of shards, for a key that is hot from its first request. By default 1.
    #[serde(skip_serializing_if = "unset")]
    #[cfg_attr(feature = "schema", schemars(range(min = 1, max = MAX_SHARDS)))]
    pub shards: Option<u8>,
    /// Whether end users reach the resource through `/me/acquire`. Plans and entities cannot set it.
    #[serde(skip_serializing_if = "unset")]
    pub public: Option<bool>,
    /// Prices, by the unit that is paid in and then by the unit that is paid for. `null` removes what a wider level sets.
    #[serde(skip_serializing_if = "unset")]
    pub prices: BTreeMap<Name, Option<BTreeMap<Name, Option<Price>>>>,
}

/// What an entity takes from its ancestors.
#[derive(Clone, Copy, Debug, Default)]
pub struct Inherited<'a> {
    /// Its own, or else that of its nearest ancestor.
    pub billing: Option<&'a Billing>,
    pub parent_plan: Option<&'a Name>,
}

impl Policy {
    /// What namespace `default` has until a policy is applied: one public limit on every resource.
    pub fn deployment_default(rate: Rate, capacity: u64) -> Result<Self, Invalid> {
        let limit = Limit::try_from(LimitSpec {
            rate: Some(rate),
            capacity: Some(capacity.into()),
            ..LimitSpec::default()
        })?;
        let mut policy = Self::default();
        policy
            .scope
            .rules
            .limits
            .insert(Name::default_limit(), Some(Arc::new(limit)));
        policy.scope.rules.public = Some(true);
        Ok(policy)
    }

    pub fn is_public(&self, resource: &Id) -> bool {
        let own = self
            .scope
            .resources
            .get(resource)
            .and_then(|rules| rules.public);
        own.or(self.scope.rules.public).unwrap_or(false)
    }

    /// The plan that an entity's record names.
    pub fn plan(&self, name: &Name) -> Option<&Scope> {
        self.plans
            .get(name)
            .or_else(|| self.removed_plans.get(name))
    }

    pub fn remember_plans_of(&mut self, earlier: &Self) {
        let removed = earlier
            .plans
            .iter()
            .filter(|(name, _)| !self.plans.contains_key(*name));
        self.removed_plans = removed
            .map(|(name, plan)| (name.clone(), plan.clone()))
            .collect();
    }

    /// The top level, then each plan.
    pub fn scopes(&self) -> impl Iterator<Item = &Scope> {
        [&self.scope].into_iter().chain(self.plans.values())
    }

    /// Every unit that the policy names, `requests` among them.
    pub fn named_units(&self) -> BTreeSet<Name> {
        let listed = self
            .units
            .iter()
            .chain(self.decimals.keys())
            .cloned()
            .chain([Name::requests()]);
        listed.chain(self.scopes().flat_map(Scope::units)).collect()
    }

    /// Whether version 0.1 would misread it.
    pub fn uses_new_keys(&self) -> bool {
        !self.decimals.is_empty()
            || self.ipv6_prefix.is_some()
            || self.scopes().any(Scope::uses_new_keys)
    }

    /// The plan that an entity names, or else the `child_plan` of its parent's, or else that of the longest prefix of its id.
    pub fn plan_of<'a>(
        &'a self,
        id: &str,
        entity: Option<&'a Entity>,
        parent_plan: Option<&Name>,
    ) -> Option<&'a Name> {
        let mut prefixes = (1..=id.len()).rev().filter_map(|length| id.get(..length));
        entity
            .and_then(|entity| entity.plan.as_ref())
            .or_else(|| self.plan(parent_plan?)?.child_plan.as_ref())
            .or_else(|| prefixes.find_map(|prefix| self.prefixes.get(prefix)))
    }

    /// An entity's plan, which may come down from its ancestors. `record_of` finds their records.
    pub fn plan_among<'a>(
        &'a self,
        id: &Id,
        record_of: impl Fn(&Id) -> Option<&'a Entity>,
    ) -> Option<&'a Name> {
        let chain = std::iter::successors(Some(id), |id| record_of(id)?.parent.as_ref());
        let chain = Vec::from_iter(chain.take(MAX_CHAIN));
        chain.into_iter().rev().fold(None, |parent_plan, id| {
            self.plan_of(id, record_of(id), parent_plan)
        })
    }

    /// The plans that are some plan's `child_plan`.
    pub fn child_plans(&self) -> BTreeSet<&Name> {
        let named = self
            .plans
            .values()
            .filter_map(|plan| plan.child_plan.as_ref());
        named.collect()
    }

    /// The rules for one bucket: each by itself, from the narrowest level that sets it.
    pub fn resolve(
        &self,
        id: &Id,
        entity: Option<&Entity>,
        resource: &Id,
        inherited: Inherited,
    ) -> Resolved {
        let plan = self.plan_of(id, entity, inherited.parent_plan);
        let scopes = [
            (
                entity.map(|entity| &entity.scope),
                Source::EntityResource,
                Source::Entity,
            ),
            (
                plan.and_then(|plan| self.plan(plan)),
                Source::PlanResource,
                Source::Plan,
            ),
            (Some(&self.scope), Source::Resource, Source::Top),
        ];
        let mut levels: Vec<(Source, &Rules)> = vec![];
        for (scope, narrow, wide) in scopes {
            levels.extend(
                scope
                    .and_then(|scope| scope.resources.get(resource))
                    .map(|rules| (narrow, rules)),
            );
            levels.extend(scope.map(|scope| (wide, &scope.rules)));
        }
        let mut found = BTreeMap::new();
        for (source, rules) in &levels {
            for (name, limit) in &rules.limits {
                found.entry(name).or_insert((*source, limit));
            }
        }
        let set = found.into_iter().filter_map(|(name, (source, limit))| {
            let limit = limit.as_ref()?;
            // A policy is checked before it is stored, so its limits fit their units.
            let in_steps = limit.in_steps(places_of(&self.decimals, &limit.unit()));
            Some(NamedLimit {
                name: name.clone(),
                source,
                limit: in_steps.unwrap_or_else(|_| limit.clone()),
            })
        });
        let rules = || levels.iter().map(|(_, rules)| *rules);
        let shards = rules()
            .find_map(|rules| rules.shards)
            .unwrap_or(1)
            .clamp(1, MAX_SHARDS);
        Resolved {
            plan: plan.cloned(),
            limits: Limits::new(
                set.take(MAX_LIMITS).collect(),
                inherited.billing.cloned().unwrap_or_default(),
                shards,
            ),
            prices: price_list(rules().rev()),
            mode: rules().find_map(|rules| rules.mode).unwrap_or_default(),
            cascade: rules().find_map(|rules| rules.cascade).unwrap_or(true),
            metered: rules().find_map(|rules| rules.metered).unwrap_or(true),
            prefetch: rules().find_map(|rules| rules.prefetch).unwrap_or(false),
            counts_toward: rules()
                .find_map(|rules| rules.counts_toward.clone())
                .unwrap_or_default(),
        }
    }
}

/// The rules in force for one bucket.
#[derive(Clone, Debug, PartialEq)]
pub struct Resolved {
    pub plan: Option<Name>,
    pub limits: Limits,
    pub mode: Mode,
    pub cascade: bool,
    pub metered: bool,
    pub prefetch: bool,
    pub counts_toward: Vec<Id>,
    pub prices: PriceList,
}

/// Lays each level's prices over those before it.
pub fn price_list<'a>(widest_first: impl Iterator<Item = &'a Rules>) -> PriceList {
    let mut list = BTreeMap::<Name, BTreeMap<Name, Price>>::new();
    for (money, prices) in widest_first.flat_map(|rules| &rules.prices) {
        let Some(prices) = prices else {
            list.remove(money);
            continue;
        };
        let listed = list.entry(money.clone()).or_default();
        for (unit, price) in prices {
            match price {
                Some(price) => listed.insert(unit.clone(), *price),
                None => listed.remove(unit),
            };
        }
    }
    list.retain(|_, prices| !prices.is_empty());
    PriceList(list)
}

impl Document {
    /// An entity's plan, as far as the document tells.
    pub fn plan_of(&self, id: &Id) -> Option<&Name> {
        self.policy.plan_among(id, |id| self.entities.get(id))
    }

    /// Whether version 0.1 would misread it.
    pub fn uses_new_keys(&self) -> bool {
        self.policy.uses_new_keys()
            || self
                .entities
                .values()
                .any(|entity| entity.scope.uses_new_keys())
    }

    /// The policy as limiters read it. They never see all entities, so it lists their units too.
    pub fn shared_policy(&self) -> Policy {
        let mut policy = self.policy.clone();
        policy.units.extend(
            self.entities
                .values()
                .flat_map(|entity| entity.scope.units()),
        );
        policy
    }
}

impl Scope {
    /// The rules for every resource, and those for single ones.
    pub fn all_rules(&self) -> impl Iterator<Item = &Rules> {
        self.resources.values().chain([&self.rules])
    }

    /// Each unit that a limit or a price here names.
    pub fn units(&self) -> impl Iterator<Item = Name> {
        let limited = self
            .all_rules()
            .flat_map(|rules| rules.limits.values().flatten())
            .map(|limit| limit.unit());
        let prices = self.all_rules().flat_map(|rules| &rules.prices);
        let priced = prices
            .flat_map(|(money, prices)| prices.iter().flat_map(BTreeMap::keys).chain([money]));
        limited.chain(priced.cloned())
    }

    /// Whether version 0.1 would misread it.
    pub fn uses_new_keys(&self) -> bool {
        let is_new = |rules: &Rules| {
            !rules.prices.is_empty()
                || rules.metered.is_some()
                || rules.prefetch.is_some()
                || rules
                    .limits
                    .values()
                    .flatten()
                    .any(|limit| limit.uses_new_keys())
        };
        self.child_plan.is_some() || self.all_rules().any(is_new)
    }
}
