//! Policies and entity records, cached briefly. Nothing is ever copied from them to buckets.

use std::{collections::BTreeSet, sync::Arc, sync::Mutex};

use futures_util::future::{BoxFuture, FutureExt, Shared};
use quick_cache::sync::Cache;
use weir_rules::{Block, BucketId, Id, Name, Namespace, Policy, Time};
use weir_store::{EntityItem, Head, Read, SigningKeys, StoreError};

use crate::cache::{Cached, ReadCache};
use crate::{Error, call::Call, lock};

/// How soon a head is read again while an apply is writing its entities.
const LIFETIME_WHILE_APPLYING: i64 = Time::SECOND;

/// A revision's policy, with the units that it names.
type Text = (Arc<Policy>, Arc<BTreeSet<Name>>);

/// It goes on where it was if the call that began it runs out of time, so a large policy is fetched only once.
type Fetch = Shared<BoxFuture<'static, Result<Text, StoreError>>>;

pub(crate) struct Catalog {
    policies: ReadCache<Namespace, InForce>,
    /// By the revision that each is for.
    texts: Mutex<Cache<Namespace, (u64, Fetch)>>,
    entities: ReadCache<(Namespace, Id), EntityItem>,
    pub keys: ReadCache<Namespace, SigningKeys>,
}

/// A namespace's policy as last read.
pub(crate) struct InForce {
    pub revision: u64,
    /// The revision's entities are not all written yet.
    pub applying: bool,
    /// An entity record whose read began before this number may belong to an earlier revision.
    since: u64,
    /// Those that cover every entity.
    pub blocks: Vec<Block>,
    pub has_entities: bool,
    pub policy: Arc<Policy>,
    pub units: Arc<BTreeSet<Name>>,
}

impl Catalog {
    pub fn new() -> Self {
        Self {
            policies: ReadCache::new(1_000, 1_000, |_| 1),
            texts: Mutex::new(Cache::new(1_000)),
            entities: ReadCache::new(7_000, 7_000_000, |entity| entity.weight() as u64),
            keys: ReadCache::new(1_000, 1_000, |_| 1),
        }
    }

    /// The last policy read, however long ago.
    pub fn last_policy(&self, namespace: &Namespace) -> Option<Arc<InForce>> {
        self.policies.last(namespace).map(|cached| cached.value)
    }

    pub fn forget(&self, namespace: &Namespace) {
        self.policies.forget(|of| of == namespace);
        self.keys.forget(|of| of == namespace);
        self.entities.forget(|(of, _)| of == namespace);
    }
}

impl Call<'_> {
    pub async fn policy(
        &self,
        namespace: &Namespace,
        read: Read,
    ) -> Result<Cached<InForce>, Error> {
        let cache = &self.limiter.catalog.policies;
        if self.offline
            && let Some(last) = cache.last(namespace)
        {
            return Ok(last);
        }
        let still_good = |cached: &Cached<InForce>| {
            !cached.value.applying || self.now - cached.read_at < LIFETIME_WHILE_APPLYING
        };
        cache
            .get(self, namespace, read, still_good, async {
                Box::pin(self.read_policy(namespace)).await
            })
            .await
    }

    async fn read_policy(&self, namespace: &Namespace) -> Result<InForce, Error> {
        let head = self
            .retry(|| self.limiter.store().head(namespace, Read::Consistent))
            .await?;
        let (policy, units) = self.retry(|| self.text(namespace, &head)).await?;
        let since = match self.limiter.catalog.last_policy(namespace) {
            // An instance's first policy and its first record are read side by side.
            None => self.number,
            Some(last) if (last.revision, last.applying) == (head.revision, head.applying) => {
                last.since
            }
            Some(_) => self.limiter.next_number(),
        };
        let Head {
            revision,
            applying,
            has_entities,
            blocks,
            ..
        } = head;
        Ok(InForce {
            revision,
            applying,
            since,
            blocks: blocks.list,
            has_entities,
            policy,
            units,
        })
    }

    /// The fetch of a head's policy: the one that is under way or done, or else a new one.
    fn text(&self, namespace: &Namespace, head: &Head) -> Fetch {
        let texts = lock(&self.limiter.catalog.texts);
        if let Some((revision, fetch)) = texts.get(namespace)
            && revision == head.revision
            && !matches!(fetch.peek(), Some(Err(_)))
        {
            return fetch;
        }
        let store = self.limiter.store().clone();
        let default = self.limiter.settings().policy_before_any(namespace);
        let wanted = (namespace.clone(), head.clone());
        let fetch = async move {
            let policy = store
                .policy(&wanted.0, &wanted.1)
                .await?
                .or(default)
                .unwrap_or_default();
            let units = Arc::new(policy.named_units());
            Ok((Arc::new(policy), units))
        };
        let fetch = fetch.boxed().shared();
        texts.insert(namespace.clone(), (head.revision, fetch.clone()));
        fetch
    }

    /// The record of a bucket's entity, read since the policy came into force. When that takes a read, the bucket's
    /// root comes along. `None` if the table is down and the record was never read.
    pub async fn entity(
        &self,
        bucket: &BucketId,
        under: Option<&InForce>,
        read: Read,
    ) -> Result<Option<Cached<EntityItem>>, Error> {
        let cache = &self.limiter.catalog.entities;
        let key = (bucket.namespace.clone(), bucket.entity.clone());
        if self.offline {
            return Ok(cache.last(&key));
        }
        let fetch = async {
            let (entity, root) = self
                .retry(|| self.limiter.store().entity_and_root(bucket, read))
                .await?;
            self.limiter
                .views
                .of(bucket, 1)
                .lock()
                .see(None, root, self);
            Ok(entity)
        };
        let still_good =
            |cached: &Cached<EntityItem>| under.is_none_or(|policy| cached.number > policy.since);
        cache
            .get(self, &key, read, still_good, fetch)
            .await
            .map(Some)
    }
}
