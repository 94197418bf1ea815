//! Policies and entity records, cached briefly. Nothing is ever copied from them to buckets.

use std::{collections::BTreeSet, sync::Arc};

use quick_cache::{Weighter, sync::Cache};
use weir_rules::{Block, BucketId, Id, Name, Namespace, Policy, Time};
use weir_store::{EntityItem, Read, SigningKeys};

use crate::{Error, call::Call};

/// A change must arrive within 10 s, and an eventually consistent read can be a little behind.
const LIFETIME: i64 = 9 * Time::SECOND;

pub(crate) struct Catalog {
    policies: Cache<Namespace, Cached<InForce>>,
    entities: Cache<(Namespace, Id), Cached<EntityItem>, BySize>,
    pub keys: Cache<Namespace, Cached<SigningKeys>>,
}

#[derive(Clone)]
struct BySize;

impl<K> Weighter<K, Cached<EntityItem>> for BySize {
    fn weight(&self, _: &K, entity: &Cached<EntityItem>) -> u64 {
        entity.value.weight() as u64
    }
}

/// A namespace's policy as last read.
pub(crate) struct InForce {
    pub revision: u64,
    /// Those that cover every entity.
    pub blocks: Vec<Block>,
    pub has_entities: bool,
    pub policy: Arc<Policy>,
    pub units: Arc<BTreeSet<Name>>,
}

pub(crate) struct Cached<T> {
    pub value: Arc<T>,
    pub read_at: Time,
}

impl<T> Clone for Cached<T> {
    fn clone(&self) -> Self {
        Self { value: self.value.clone(), read_at: self.read_at }
    }
}

impl<T> Cached<T> {
    /// A consistent read is never answered from the cache, and nor is one after the clock stepped back.
    pub fn serves(&self, now: Time, read: Read) -> bool {
        read == Read::Eventual && (now - self.read_at).abs() < LIFETIME
    }
}

impl Catalog {
    pub fn new() -> Self {
        Self {
            policies: Cache::new(1_000),
            entities: Cache::with_weighter(7_000, 7_000_000, BySize),
            keys: Cache::new(1_000),
        }
    }

    /// The last policy read, however long ago.
    pub fn last_policy(&self, namespace: &Namespace) -> Option<Arc<InForce>> {
        self.policies.peek(namespace).map(|cached| cached.value)
    }

    pub fn forget(&self, namespace: &Namespace) {
        self.policies.remove(namespace);
        self.keys.remove(namespace);
        self.entities.retain(|(of, _), _| of != namespace);
    }
}

impl Call<'_> {
    pub async fn policy(&self, namespace: &Namespace, read: Read) -> Result<Cached<InForce>, Error> {
        let (cache, store) = (&self.limiter.catalog.policies, self.limiter.store());
        let last = cache.get(namespace);
        if let Some(cached) = last.as_ref().filter(|cached| self.offline || cached.serves(self.now, read)) {
            return Ok(cached.clone());
        }
        let head = self.retry(|| store.head(namespace, Read::Consistent)).await?;
        let revision = head.revision;
        let (policy, units) = match last.filter(|last| last.value.revision == revision) {
            Some(same) => (same.value.policy.clone(), same.value.units.clone()),
            None => {
                let stored = self.retry(|| store.policy(namespace, &head)).await?;
                let policy =
                    stored.or_else(|| self.limiter.settings().policy_before_any(namespace)).unwrap_or_default();
                let units = Arc::new(policy.named_units());
                (Arc::new(policy), units)
            }
        };
        let cached = Cached {
            value: Arc::new(InForce {
                revision,
                blocks: head.blocks.list,
                has_entities: head.has_entities,
                policy,
                units,
            }),
            read_at: self.now,
        };
        cache.insert(namespace.clone(), cached.clone());
        Ok(cached)
    }

    /// The record of a bucket's entity. When that takes a read, the bucket's root comes along.
    pub async fn entity(&self, bucket: &BucketId, read: Read) -> Result<Cached<EntityItem>, Error> {
        let (cache, key) = (&self.limiter.catalog.entities, (bucket.namespace.clone(), bucket.entity.clone()));
        if let Some(cached) = cache.get(&key).filter(|cached| self.offline || cached.serves(self.now, read)) {
            return Ok(cached);
        }
        if self.offline {
            return Ok(Cached { value: Arc::default(), read_at: self.now });
        }
        let (entity, root) = self.retry(|| self.limiter.store().entity_and_root(bucket, read)).await?;
        self.limiter.views.of(bucket, 1).lock().see(None, root, self);
        let cached = Cached { value: Arc::new(entity), read_at: self.now };
        cache.insert(key, cached.clone());
        Ok(cached)
    }
}
