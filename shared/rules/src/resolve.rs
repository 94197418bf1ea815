//! Finds the rules for one bucket: each by itself, from the narrowest level that sets it.

use std::{collections::BTreeMap, ops::Deref, sync::Arc};

use sha2::{Digest, Sha256};

use crate::{Billing, Entity, Id, Limit, MAX_LIMITS, MAX_SHARDS, Name, Policy, Reset, Rules, Scope, Source};

#[derive(Clone, Debug, PartialEq)]
pub struct NamedLimit {
    pub name: Name,
    pub source: Source,
    pub limit: Arc<Limit>,
}

/// A bucket's limits, in order of name.
#[derive(Clone, Debug, PartialEq)]
pub struct Limits {
    list: Vec<NamedLimit>,
    billing: Billing,
    shards: u8,
    fingerprint: u32,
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
        Self { list, billing, shards, fingerprint: u32::from_be_bytes([a, b, c, d]) }
    }

    pub fn billing(&self) -> &Billing {
        &self.billing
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
    pub fn limits(&self, entity: Option<&Entity>, resource: &Id) -> Limits {
        let scopes = [
            (entity.map(|entity| &entity.scope), Source::EntityResource, Source::Entity),
            (Some(&self.scope), Source::Resource, Source::Top),
        ];
        let (mut found, mut shards) = (BTreeMap::new(), None);
        for (source, rules) in
            scopes.into_iter().flat_map(|(scope, narrow, wide)| levels(scope, resource, narrow, wide))
        {
            shards = shards.or(rules.shards);
            for (name, limit) in &rules.limits {
                found.entry(name).or_insert((source, limit));
            }
        }
        let set = found.into_iter().filter_map(|(name, (source, limit))| {
            Some(NamedLimit { name: name.clone(), source, limit: limit.clone()? })
        });
        Limits::new(
            set.take(MAX_LIMITS).collect(),
            entity.and_then(|entity| entity.billing.clone()).unwrap_or_default(),
            shards.unwrap_or(1).clamp(1, MAX_SHARDS),
        )
    }
}

fn levels<'a>(
    scope: Option<&'a Scope>,
    resource: &Id,
    narrow: Source,
    wide: Source,
) -> impl Iterator<Item = (Source, &'a Rules)> {
    let for_resource = scope.and_then(|scope| scope.resources.get(resource)).map(|rules| (narrow, rules));
    for_resource.into_iter().chain(scope.map(|scope| (wide, &scope.rules)))
}
