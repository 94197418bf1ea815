//! Alerts: the outbox, which has one item for each, and the lists that are written with it.

use serde::{Deserialize, Serialize};
use weir_rules::{BucketId, Crossing, Id, Namespace, Time, Trigger};

use crate::expression::Update;
use crate::item::{Attributes, Item, Key, expiry, json, number};
use crate::marker::digest;
use crate::retry::retrying_through_conflicts;
use crate::table::Partition;
use crate::{Committed, Page, Paging, Read, Store, StoreError, retrying};

/// As long as usage is kept.
const LIFE: i64 = 400 * Time::DAY;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredAlert {
    pub id: String,
    pub entity: Id,
    pub resource: Id,
    pub crossing: Crossing,
}

/// What the outbox had of an alert that was posted to it.
#[derive(Clone, Debug, PartialEq)]
pub enum Posted {
    New,
    /// As it was first posted. A sharded bucket's figures depend on when it is read.
    Unsent(Box<StoredAlert>),
    Sent,
    /// It is of an erased past, so it is neither stored nor to be sent.
    Erased,
}

impl StoredAlert {
    pub fn new(bucket: &BucketId, crossing: Crossing) -> Self {
        Self {
            id: Self::id_of(bucket, &crossing.trigger),
            entity: bucket.entity.clone(),
            resource: bucket.resource.clone(),
            crossing,
        }
    }

    /// Part of the stored format: another hash would fire every crossed threshold again.
    pub fn id_of(bucket: &BucketId, trigger: &Trigger) -> String {
        digest(&(
            &*bucket.namespace,
            &bucket.entity,
            &bucket.resource,
            trigger,
        ))
    }

    pub(crate) fn decode(item: &Item) -> Result<Self, StoreError> {
        item.check_format()?;
        let alert: Self = item.required_json("alert")?;
        if !alert.crossing.is_sound() {
            return Err(StoreError::Corrupt("an alert is out of range".into()));
        }
        Ok(alert)
    }

    fn update(&self, key: Key) -> Update {
        let mut update = Update::new(key);
        update.require_absent("alert");
        update.set("alert", json(self));
        update.set("ttl", expiry(self.crossing.at + LIFE));
        update
    }

    fn keys(&self, namespace: &Namespace) -> [Key; 3] {
        let sort_key = self.sort_key();
        [
            outbox(namespace, &self.id),
            list(namespace, None, &sort_key),
            list(namespace, Some(&self.entity), &sort_key),
        ]
    }

    /// What [`Store::post_alert`] would write at a key.
    pub(crate) fn item(&self, key: &Key) -> Item {
        let mut item = key.attributes();
        item.insert("format".into(), number(crate::FORMAT));
        item.insert("alert".into(), json(self));
        item.insert("ttl".into(), expiry(self.crossing.at + LIFE));
        item
    }

    pub(crate) fn sort_key(&self) -> String {
        let (generation, position) = self.crossing.order;
        let at = self.crossing.at.millis();
        format!("{at:012x}-{generation:012x}-{position:02x}-{}", self.id)
    }
}

pub(crate) fn outbox(namespace: &Namespace, id: &str) -> Key {
    Key::new("alert", &[namespace, "outbox", id], "outbox")
}

/// The namespace's list has every alert, and an entity's has a copy of its own.
pub(crate) fn list(namespace: &Namespace, entity: Option<&Id>, sort_key: &str) -> Key {
    match entity {
        Some(entity) => Key::new("alert", &[namespace, entity], sort_key),
        None => Key::new("alert", &[namespace], sort_key),
    }
}

impl Store {
    /// Stores and lists an alert, unless the outbox has one with its id. It retries by itself.
    pub async fn post_alert(
        &self,
        namespace: &Namespace,
        alert: &StoredAlert,
    ) -> Result<Posted, StoreError> {
        // A repeat costs a read, where a refused transaction would cost six writes.
        let posted = match self.posted(namespace, &alert.id).await? {
            Some(Posted::Sent) => return Ok(Posted::Sent),
            Some(unsent) => unsent,
            None if self.is_erased(namespace, alert).await? => return Ok(Posted::Erased),
            None => self.add_alert(namespace, alert).await?,
        };
        // An erasure may have swept just before the write.
        if !self.is_erased(namespace, alert).await? {
            return Ok(posted);
        }
        let stored = match &posted {
            Posted::Unsent(first) => first,
            _ => alert,
        };
        // The outbox item goes last: it is what brings a repeat here.
        for key in stored.keys(namespace).into_iter().rev() {
            retrying(|| self.delete_key(key.clone())).await?;
        }
        Ok(Posted::Erased)
    }

    async fn is_erased(
        &self,
        namespace: &Namespace,
        alert: &StoredAlert,
    ) -> Result<bool, StoreError> {
        let bucket = BucketId {
            namespace: namespace.clone(),
            entity: alert.entity.clone(),
            resource: alert.resource.clone(),
        };
        let at = alert.crossing.at;
        let tombstones = self.tombstones(&[(&bucket, at)], Read::Consistent).await?;
        Ok(tombstones.cover(&bucket, at))
    }

    async fn add_alert(
        &self,
        namespace: &Namespace,
        alert: &StoredAlert,
    ) -> Result<Posted, StoreError> {
        let updates = Vec::from(alert.keys(namespace).map(|key| alert.update(key)));
        match retrying_through_conflicts(|| self.transact(updates.clone())).await? {
            Committed::Applied => Ok(Posted::New),
            // With no outbox item, it is an old alert that TTL has yet to take off a list.
            Committed::Refused(_) => {
                let posted = self.posted(namespace, &alert.id).await?;
                Ok(posted.unwrap_or(Posted::Sent))
            }
        }
    }

    async fn posted(&self, namespace: &Namespace, id: &str) -> Result<Option<Posted>, StoreError> {
        let key = outbox(namespace, id);
        let Some(item) = retrying(|| self.get(&key, Read::Consistent)).await? else {
            return Ok(None);
        };
        if item.contains_key("sent_at") {
            return Ok(Some(Posted::Sent));
        }
        Ok(Some(Posted::Unsent(StoredAlert::decode(&item)?.into())))
    }

    /// It retries by itself.
    pub async fn mark_alert_sent(
        &self,
        namespace: &Namespace,
        id: &str,
        at: Time,
    ) -> Result<(), StoreError> {
        let mut update = Update::keeping_format(outbox(namespace, id));
        update.require_present("alert");
        update.set("sent_at", number(at.millis()));
        retrying(|| self.update(update.clone())).await.map(drop)
    }

    /// Newest first.
    pub async fn alerts(
        &self,
        namespace: &Namespace,
        entity: Option<&Id>,
        paging: Paging<'_>,
    ) -> Result<Page<StoredAlert>, StoreError> {
        let partition = Partition::Descending(list(namespace, entity, "").pk);
        self.page(partition, paging)
            .await?
            .try_map(StoredAlert::decode)
    }
}
