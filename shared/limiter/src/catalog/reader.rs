//! Reads the catalog from its caches, or from the table.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use futures_util::future::{BoxFuture, FutureExt, Shared};
use quick_cache::sync::Cache;
use weir_rules::{BucketId, Id, Name, Namespace, Policy, Time};
use weir_store::{Blob, BucketItem, EntityItem, Head, Read, SigningKeys, StoreError};

use super::cache::{Cached, ReadCache};
use super::chain::{Chain, InForce, Link};
use crate::context::Context;
use crate::error::Error;
use crate::sync::lock;

/// How soon a head is read again while an apply is writing its entities.
const LIFETIME_WHILE_APPLYING: i64 = Time::SECOND;

/// How often a chain is read again because applies keep overtaking the reads.
const REREADS: usize = 2;

/// A revision's policy, with the units that it names.
type Text = (Arc<Policy>, Arc<BTreeSet<Name>>);

/// It goes on where it was if the call that began it runs out of time, so a large policy is fetched only once.
type Fetch = Shared<BoxFuture<'static, Result<Text, StoreError>>>;

/// Is given the root of a bucket whenever that comes along with its entity's record, which saves a round trip.
pub(crate) type OnRoot<'a> = &'a (dyn Fn(&BucketId, Option<BucketItem>) + Sync);

pub(crate) struct Catalog {
    policies: ReadCache<Namespace, InForce>,
    /// With the text that each is for.
    texts: Mutex<Cache<Namespace, (Option<Blob>, Fetch)>>,
    entities: ReadCache<(Namespace, Id), EntityItem>,
    keys: ReadCache<Namespace, SigningKeys>,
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

    pub fn forget(&self, namespace: &Namespace) {
        self.policies.forget(|of| of == namespace);
        self.keys.forget(|of| of == namespace);
        self.entities.forget(|(of, _)| of == namespace);
    }

    /// The last policy read, however long ago.
    pub fn last_policy(&self, namespace: &Namespace) -> Option<Arc<InForce>> {
        self.policies.last(namespace).map(|cached| cached.value)
    }

    pub async fn policy(
        &self,
        cx: &Context,
        namespace: &Namespace,
        read: Read,
    ) -> Result<Cached<InForce>, Error> {
        let still_good = |cached: &Cached<InForce>| {
            !cached.value.applying || cx.now - cached.read_at < LIFETIME_WHILE_APPLYING
        };
        let fetch = || self.read_policy(cx, namespace);
        self.policies
            .get(cx, namespace, read, still_good, fetch)
            .await
    }

    async fn read_policy(&self, cx: &Context, namespace: &Namespace) -> Result<InForce, Error> {
        let head = cx
            .retry(|| cx.instance.store.head(namespace, Read::Consistent))
            .await?;
        let (policy, units) = cx.retry(|| self.text(cx, namespace, &head)).await?;
        let since = match self.last_policy(namespace) {
            // An instance's first policy and its first record are read side by side.
            None => cx.number,
            Some(last) if last.revision == head.revision && last.applying == head.applying => {
                last.since
            }
            Some(_) => cx.instance.next_number(),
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
    fn text(&self, cx: &Context, namespace: &Namespace, head: &Head) -> Fetch {
        let texts = lock(&self.texts);
        if let Some((text, fetch)) = texts.get(namespace)
            && text == head.policy
            && !matches!(fetch.peek(), Some(Err(_)))
        {
            return fetch;
        }
        let fetch = fetch_text(cx, namespace.clone(), head.clone());
        texts.insert(namespace.clone(), (head.policy.clone(), fetch.clone()));
        fetch
    }

    /// The record of a bucket's entity, from a read that began after the number `since`.
    pub async fn entity(
        &self,
        cx: &Context,
        bucket: &BucketId,
        since: u64,
        read: Read,
        on_root: OnRoot<'_>,
    ) -> Result<Cached<EntityItem>, Error> {
        let key = (bucket.namespace.clone(), bucket.entity.clone());
        let fetch = || async {
            let (entity, root) = cx
                .retry(|| cx.instance.store.entity_and_root(bucket, read))
                .await?;
            on_root(bucket, root);
            Ok(entity)
        };
        self.entities
            .get(cx, &key, read, |cached| cached.number > since, fetch)
            .await
    }

    /// The rules of a bucket's entity, read again if they look like a mixture of two revisions.
    pub async fn chain(
        &self,
        cx: &Context,
        bucket: &BucketId,
        read: Read,
        on_root: OnRoot<'_>,
    ) -> Result<Chain, Error> {
        let mut chain = self.read_chain(cx, bucket, read, on_root).await?;
        for _ in 0..REREADS {
            if chain.is_worth_another_read() {
                chain = Box::pin(self.read_chain(cx, bucket, Read::Consistent, on_root)).await?;
            }
        }
        Ok(chain)
    }

    async fn read_chain(
        &self,
        cx: &Context,
        bucket: &BucketId,
        read: Read,
        on_root: OnRoot<'_>,
    ) -> Result<Chain, Error> {
        let policy = self.policy(cx, &bucket.namespace, read).await?;
        let mut chain = Chain {
            in_force: policy.value,
            links: vec![],
            verified_at: Some(policy.read_at),
        };
        while let Some(id) = chain.next_entity(&bucket.entity) {
            let mut item = Arc::default();
            if chain.in_force.has_entities {
                let own = BucketId {
                    entity: id.clone(),
                    ..bucket.clone()
                };
                let cached = self
                    .entity(cx, &own, chain.in_force.since, read, on_root)
                    .await?;
                let verified_at = chain
                    .verified_at
                    .filter(|_| cached.read == Read::Consistent);
                chain.verified_at = verified_at.map(|at| at.min(cached.read_at));
                item = cached.value;
            }
            chain.links.push(Link {
                id,
                item,
                known: true,
            });
        }
        Ok(chain)
    }

    /// An entity's rules as last read, however long ago, for when the table is down.
    pub fn last_chain(&self, in_force: Arc<InForce>, namespace: &Namespace, entity: &Id) -> Chain {
        let mut chain = Chain {
            in_force,
            links: vec![],
            verified_at: None,
        };
        while let Some(id) = chain.next_entity(entity) {
            let item = self
                .entities
                .last(&(namespace.clone(), id.clone()))
                .map(|cached| cached.value);
            let known = item.is_some() || !chain.in_force.has_entities;
            chain.links.push(Link {
                id,
                item: item.unwrap_or_default(),
                known,
            });
        }
        chain
    }

    /// Empty until a key is made.
    pub async fn signing_keys(
        &self,
        cx: &Context,
        namespace: &Namespace,
        read: Read,
    ) -> Result<Arc<SigningKeys>, Error> {
        let fetch = || cx.retry(|| cx.instance.store.signing_keys(namespace));
        Ok(self
            .keys
            .get(cx, namespace, read, |_| true, fetch)
            .await?
            .value)
    }

    /// Stores a namespace's first key, and gives the keys that it then has: another's, if that came first.
    pub async fn add_first_key(
        &self,
        cx: &Context,
        namespace: &Namespace,
        first: &SigningKeys,
    ) -> Result<Arc<SigningKeys>, Error> {
        let add = || cx.retry(|| cx.instance.store.add_signing_key(namespace, first));
        let has_one = |cached: &Cached<SigningKeys>| cached.value.newest() > 0;
        Ok(self
            .keys
            .get(cx, namespace, Read::Eventual, has_one, add)
            .await?
            .value)
    }
}

fn fetch_text(cx: &Context, namespace: Namespace, head: Head) -> Fetch {
    let store = cx.instance.store.clone();
    let default = cx.instance.settings.policy_before_any(&namespace);
    let fetch = async move {
        let policy = store
            .policy(&namespace, &head)
            .await?
            .or(default)
            .unwrap_or_default();
        let units = Arc::new(policy.named_units());
        Ok((Arc::new(policy), units))
    };
    fetch.boxed().shared()
}
