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
use crate::value::{Id, Invalid, Name, Rate, unset};

/// The most entities in a chain of parents, its first child included.
pub const MAX_CHAIN: usize = 4;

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
    /// Units that are metered though no limit names them.
    #[serde(skip_serializing_if = "unset")]
    #[cfg_attr(feature = "schema", schemars(with = "Vec<Name>"))]
    pub units: BTreeSet<Name>,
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
    /// Its plan's name. It does not inherit its parent's.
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
}

impl Policy {
    /// What namespace `default` has until a policy is applied: one public limit on every resource.
    pub fn deployment_default(rate: Rate, capacity: u64) -> Result<Self, Invalid> {
        let limit = Limit::try_from(LimitSpec {
            rate: Some(rate),
            capacity: Some(capacity),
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
        let listed = self.units.iter().cloned().chain([Name::requests()]);
        listed.chain(self.scopes().flat_map(Scope::units)).collect()
    }

    /// The plan that an entity names, or else that of the longest prefix of its id.
    pub fn plan_of<'a>(&'a self, id: &str, entity: Option<&'a Entity>) -> Option<&'a Name> {
        let mut prefixes = (1..=id.len()).rev().filter_map(|length| id.get(..length));
        entity
            .and_then(|entity| entity.plan.as_ref())
            .or_else(|| prefixes.find_map(|prefix| self.prefixes.get(prefix)))
    }

    /// The rules for one bucket: each by itself, from the narrowest level that sets it.
    /// `billing` is that of the entity or its nearest ancestor.
    pub fn resolve(
        &self,
        id: &Id,
        entity: Option<&Entity>,
        resource: &Id,
        billing: Option<&Billing>,
    ) -> Resolved {
        let plan = self.plan_of(id, entity);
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
            Some(NamedLimit {
                name: name.clone(),
                source,
                limit: limit.clone()?,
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
                billing.cloned().unwrap_or_default(),
                shards,
            ),
            mode: rules().find_map(|rules| rules.mode).unwrap_or_default(),
            cascade: rules().find_map(|rules| rules.cascade).unwrap_or(true),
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
    pub counts_toward: Vec<Id>,
}

impl Document {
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
    /// The unit of each limit here.
    pub fn units(&self) -> impl Iterator<Item = Name> {
        let rules = self.resources.values().chain([&self.rules]);
        rules
            .flat_map(|rules| rules.limits.values().flatten())
            .map(|limit| limit.unit())
    }
}
