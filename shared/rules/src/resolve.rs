//! Finds the rules for one bucket: each by itself, from the narrowest level that sets it.

use std::{collections::BTreeMap, ops::Deref, sync::Arc};

use sha2::{Digest, Sha256};

use crate::{
    Billing, Entity, Id, Limit, MAX_LIMITS, MAX_SHARDS, Mode, Name, Policy, Reset, Rules, Source,
    Terms,
};

/// The rules in force for one bucket.
#[derive(Clone, Debug, PartialEq)]
pub struct Resolved {
    pub plan: Option<Name>,
    pub limits: Limits,
    pub mode: Mode,
    pub cascade: bool,
    pub counts_toward: Vec<Id>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NamedLimit {
    pub name: Name,
    pub source: Source,
    pub limit: Arc<Limit>,
}

/// A bucket's limits in order of name, with all else that its stored terms depend on.
#[derive(Clone, Debug, PartialEq)]
pub struct Limits {
    list: Vec<NamedLimit>,
    billing: Billing,
    shards: u8,
    fingerprint: u32,
    /// The fingerprint of the stored terms that these limits were taken from, if they are not the policy's.
    kept_from: Option<u32>,
}

impl Limits {
    fn new(list: Vec<NamedLimit>, billing: Billing, shards: u8) -> Self {
        let mut hash = Sha256::new_with_prefix([shards]);
        for named in &list {
            hash.update(named.name.as_bytes());
            hash.update([0]);
            hash.update(named.limit.digest);
            if named.limit.reset == Some(Reset::Billing) {
                hash.update(serde_json::to_vec(&billing).unwrap_or_default());
            }
        }
        let [a, b, c, d, ..] = hash.finalize().0;
        Self {
            list,
            billing,
            shards,
            fingerprint: u32::from_be_bytes([a, b, c, d]),
            kept_from: None,
        }
    }

    /// In place of these limits, which may be wrong, those that a bucket has stored.
    pub fn keeping(self, terms: &Terms) -> Self {
        if self.gave(terms) {
            return self;
        }
        let stored = terms.slots.iter().map(|slot| NamedLimit {
            name: slot.name.clone(),
            source: self
                .iter()
                .find(|named| named.name == slot.name)
                .map_or(Source::Plan, |named| named.source),
            limit: Arc::new(Limit::from_stored(slot)),
        });
        Self {
            kept_from: Some(terms.fingerprint),
            ..Self::new(stored.collect(), Billing::default(), terms.least)
        }
    }

    /// Whether stored terms were drawn from these limits.
    pub fn gave(&self, terms: &Terms) -> bool {
        terms.fingerprint == self.fingerprint || Some(terms.fingerprint) == self.kept_from
    }

    pub fn billing(&self) -> &Billing {
        &self.billing
    }

    pub fn has_session(&self) -> bool {
        self.iter().any(|named| named.limit.reset_after.is_some())
    }

    /// The least number of shards.
    pub fn shards(&self) -> u8 {
        self.shards
    }

    /// Differs between limits that differ, and is the same on every instance.
    pub fn fingerprint(&self) -> u32 {
        self.fingerprint
    }
}

impl Deref for Limits {
    type Target = [NamedLimit];

    fn deref(&self) -> &[NamedLimit] {
        &self.list
    }
}

impl Policy {
    /// The plan that an entity names, or else that of the longest prefix of its id.
    pub fn plan_of<'a>(&'a self, id: &str, entity: Option<&'a Entity>) -> Option<&'a Name> {
        let mut prefixes = (1..=id.len()).rev().filter_map(|length| id.get(..length));
        entity
            .and_then(|entity| entity.plan.as_ref())
            .or_else(|| prefixes.find_map(|prefix| self.prefixes.get(prefix)))
    }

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
