//! The limits that a policy gives one bucket.

use std::{ops::Deref, sync::Arc};

use sha2::{Digest, Sha256};

use crate::calendar::{Billing, Reset};
use crate::decision::Source;
use crate::kind::{Kind, Quota};
use crate::limit::Limit;
use crate::terms::Terms;
use crate::value::{Decimals, Name, places_of};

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
    pub(super) fn new(list: Vec<NamedLimit>, billing: Billing, shards: u8) -> Self {
        let mut hash = Sha256::new_with_prefix([shards]);
        for named in &list {
            hash.update(named.name.as_bytes());
            hash.update([0]);
            hash.update(named.limit.digest);
            if *named.limit.kind() == Kind::Quota(Quota::Calendar(Reset::Billing)) {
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
    pub fn keeping(self, terms: &Terms, decimals: &Decimals) -> Self {
        if self.gave(terms) {
            return self;
        }
        let stored = terms.limits.iter().map(|limit| NamedLimit {
            name: limit.name.clone(),
            source: self
                .iter()
                .find(|named| named.name == limit.name)
                .map_or(Source::Plan, |named| named.source),
            limit: Arc::new(Limit::from_stored(limit, places_of(decimals, &limit.unit))),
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

    pub fn has_shadow(&self) -> bool {
        self.iter().any(|named| named.limit.shadow)
    }

    pub fn has_session(&self) -> bool {
        self.iter()
            .any(|named| matches!(named.limit.kind(), Kind::Quota(Quota::Session(_))))
    }

    /// A hold belongs to one lease, and a lockout must stop every process at once.
    pub fn can_be_prefetched(&self) -> bool {
        !self.iter().any(|named| {
            matches!(named.limit.kind(), Kind::Concurrent(_)) || named.limit.lockout.is_some()
        })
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
