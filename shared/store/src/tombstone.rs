//! Tombstones. Each says up to when the past of an entity, or of a whole namespace, was erased.
//!
//! An erasure raises the tombstone and then sweeps. Whoever turns a stream record into an item writes it and then reads
//! the tombstone. So one of the two sees the other's write, and removes the item.

use std::collections::{BTreeMap, BTreeSet};

use weir_rules::{BucketId, Id, Namespace, Time};

use crate::expression::Update;
use crate::item::{Attributes, Item, Key, expiry, number};

use crate::{Audit, Read, Store, StoreError, digest, persisting, retrying};

/// A record can be a day in the stream, and then 400 days in the failure bucket.
const LIFE: i64 = 410 * Time::DAY;

/// The time of the last write that is erased.
const THROUGH: &str = "through";

/// On a namespace's tombstone, the latest `through` of its entities'. Later records need no look at those.
const ENTITIES_THROUGH: &str = "entities_through";

const UNFINISHED: &str = "unfinished";

/// Stands for an erased entity, or a namespace, wherever its name must not. Part of the stored format.
pub fn erased_name(namespace: &Namespace, entity: Option<&Id>) -> String {
    digest(&(&**namespace, entity))
}

fn key(namespace: &Namespace, entity: Option<&Id>) -> Key {
    Key::new("erased", &[&erased_name(namespace, entity)], "erased")
}

fn time(item: Option<&Item>, name: &str) -> Result<Option<Time>, StoreError> {
    let Some(item) = item else { return Ok(None) };
    item.check_format()?;
    Ok(item.optional(name)?.map(Time::from_millis))
}

/// Up to when some entities are erased, by their own tombstones or their namespaces'.
#[derive(Debug, Default)]
pub struct Tombstones(BTreeMap<Key, Time>);

impl Tombstones {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether what happened to a bucket at this time is erased.
    pub fn cover(&self, bucket: &BucketId, at: Time) -> bool {
        let covers = |entity| self.0.get(&key(&bucket.namespace, entity)) >= Some(&at);
        !self.is_empty() && (covers(None) || covers(Some(&bucket.entity)))
    }
}

/// These retry by themselves.
impl Store {
    /// The tombstones that can cover these buckets from these times on. As a rule it is one read for each namespace.
    pub async fn tombstones(
        &self,
        buckets: &[(&BucketId, Time)],
        read: Read,
    ) -> Result<Tombstones, StoreError> {
        let namespaces = BTreeSet::from_iter(buckets.iter().map(|(bucket, _)| &bucket.namespace));
        let keys = Vec::from_iter(namespaces.iter().map(|namespace| key(namespace, None)));
        let items = retrying(|| self.get_all(&keys, read)).await?;
        let mut latest = BTreeMap::new();
        for (namespace, item) in namespaces.into_iter().zip(&items) {
            latest.insert(namespace, time(item.as_ref(), ENTITIES_THROUGH)?);
        }
        let mut own_keys = BTreeSet::new();
        for (bucket, from) in buckets {
            if latest[&bucket.namespace] >= Some(*from) {
                own_keys.insert(key(&bucket.namespace, Some(&bucket.entity)));
            }
        }
        let own_keys = Vec::from_iter(own_keys);
        let own_items = retrying(|| self.get_all(&own_keys, read)).await?;
        let mut found = BTreeMap::new();
        let all_items = items.into_iter().chain(own_items);
        for (key, item) in keys.into_iter().chain(own_keys).zip(all_items) {
            found.extend(time(item.as_ref(), THROUGH)?.map(|through| (key, through)));
        }
        Ok(Tombstones(found))
    }

    /// Whether an erasure of this entity, or of the namespace, has begun and not ended.
    pub async fn is_erasing(
        &self,
        namespace: &Namespace,
        entity: Option<&Id>,
    ) -> Result<bool, StoreError> {
        let key = key(namespace, entity);
        let item = persisting(|| self.get(&key, Read::Consistent)).await?;
        Ok(item.is_some_and(|item| item.contains_key(UNFINISHED)))
    }

    /// The entry is written once, however often the erasure is resumed.
    pub async fn begin_erasing(
        &self,
        namespace: &Namespace,
        entity: Option<&Id>,
        audit: Option<&Audit>,
    ) -> Result<(), StoreError> {
        let mut update = Update::new(key(namespace, entity));
        update.require_absent(UNFINISHED);
        update.set(UNFINISHED, number(1));
        let entry = audit.into_iter().flat_map(Audit::updates);
        let updates = Vec::from_iter(entry.chain([update]));
        persisting(|| self.transact(updates.clone()))
            .await
            .map(drop)
    }

    pub async fn end_erasing(
        &self,
        namespace: &Namespace,
        entity: Option<&Id>,
    ) -> Result<(), StoreError> {
        let mut update = Update::new(key(namespace, entity));
        update.remove(UNFINISHED);
        persisting(|| self.update(update.clone())).await.map(drop)
    }

    /// Comes before the tombstones of a namespace's entities are raised to this time.
    pub(crate) async fn expect_tombstones(
        &self,
        namespace: &Namespace,
        through: Time,
    ) -> Result<(), StoreError> {
        self.raise(key(namespace, None), ENTITIES_THROUGH, through)
            .await
    }

    pub(crate) async fn raise_tombstone(
        &self,
        namespace: &Namespace,
        entity: Option<&Id>,
        through: Time,
    ) -> Result<(), StoreError> {
        self.raise(key(namespace, entity), THROUGH, through).await
    }

    async fn raise(&self, key: Key, name: &str, through: Time) -> Result<(), StoreError> {
        let mut update = Update::new(key);
        update.require_absent_or(name, "<", number(through.millis()));
        update.set(name, number(through.millis()));
        update.set("ttl", expiry(through + LIFE));
        persisting(|| self.update(update.clone())).await.map(drop)
    }
}
