//! The passes over the table, in an order that can be stopped anywhere and begun again.

use std::collections::BTreeMap;

use futures_util::{StreamExt, TryStreamExt, stream};
use weir_rules::{Id, Namespace, Time};

use super::subject::{Remedy, Subject, Trace};
use crate::expression::Update;
use crate::item::{Attributes, Item, Key, json, number};
use crate::{BucketItemId, Gate, Head, Store, StoreError, Written, entity, persisting};

const CONCURRENT_WRITES: usize = 32;

/// How many items there are of each kind.
pub type Traces = BTreeMap<Trace, u64>;

/// Each tells `progress` of every item that it counts or removes, and waits out throttling.
impl Store {
    /// What an erasure would remove or rewrite. It changes nothing.
    pub async fn count_traces(
        &self,
        subject: Subject<'_>,
        progress: &dyn Fn(Trace),
    ) -> Result<(), StoreError> {
        let mut scan = self.scan(subject.namespace);
        while let Some(items) = scan.next_page().await? {
            for item in &items {
                let key = Key::of(item)?;
                if subject.remedy(&key, item)?.is_some() {
                    progress(Trace::of(&key));
                }
            }
        }
        Ok(())
    }

    /// Removes everything of the subject's, but for the items of single entities: see [`Store::erase_entity_item`].
    /// Gives the time of the last write that is erased.
    pub async fn erase(
        &self,
        subject: Subject<'_>,
        now: &dyn Fn() -> Time,
        progress: &dyn Fn(Trace),
    ) -> Result<Time, StoreError> {
        // The present millisecond is left to new traffic, unless a bucket shows that it had old traffic too.
        self.raise_tombstones(subject, now() - 1).await?;
        if subject.entities.is_none() {
            // These point at texts, so they must not outlast them.
            for key in [Head::key(subject.namespace), Gate::key(subject.namespace)] {
                if self.delete_for_good(&key).await?.is_some() {
                    progress(Trace::Policy);
                }
            }
        }
        let is_bucket = |trace| trace == Trace::Bucket;
        let last_write = self.sweep(subject, is_bucket, now, progress).await?;
        // Traffic went on writing to each bucket until it was deleted, and those records hold its whole past.
        let through = last_write.max(now() - 1);
        self.raise_tombstones(subject, through).await?;
        let is_rest = |trace| match trace {
            Trace::Bucket => false,
            Trace::Entity => subject.entities.is_none(),
            _ => true,
        };
        self.sweep(subject, is_rest, now, progress).await?;
        Ok(through)
    }

    /// Deletes an entity's record and blocks, and says whether it had an item.
    /// `None` if an edit has moved an entity below it since it had `moves_below`.
    pub async fn erase_entity_item(
        &self,
        namespace: &Namespace,
        id: &Id,
        moves_below: u64,
    ) -> Result<Option<bool>, StoreError> {
        let mut condition = Update::keeping_format(entity::key(namespace, id));
        condition.require_absent_or("moves_below", "=", number(moves_below));
        let deleted = persisting(|| self.delete(condition.clone())).await?;
        Ok(match deleted {
            Written::Applied(item) => Some(!item.is_empty()),
            Written::Refused(_) => None,
        })
    }

    async fn raise_tombstones(&self, subject: Subject<'_>, to: Time) -> Result<(), StoreError> {
        let Some(entities) = subject.entities else {
            return self.raise_tombstone(subject.namespace, None, to).await;
        };
        self.expect_tombstones(subject.namespace, to).await?;
        stream::iter(entities.ids)
            .map(|id| self.raise_tombstone(subject.namespace, Some(id), to))
            .buffer_unordered(CONCURRENT_WRITES)
            .try_collect()
            .await
    }

    /// Gives the time of the last write to any bucket that it deleted.
    async fn sweep(
        &self,
        subject: Subject<'_>,
        wanted: impl Fn(Trace) -> bool,
        now: &dyn Fn() -> Time,
        progress: &dyn Fn(Trace),
    ) -> Result<Time, StoreError> {
        let mut last_write = Time::default();
        let mut scan = self.scan(subject.namespace);
        while let Some(items) = scan.next_page().await? {
            let mut removals = vec![];
            for item in items {
                let key = Key::of(&item)?;
                if wanted(Trace::of(&key))
                    && let Some(remedy) = subject.remedy(&key, &item)?
                {
                    removals.push(async move {
                        self.cover_if_ahead(subject, &item, now()).await?;
                        let written_at = self.remove(subject, &key, item, remedy).await?;
                        Ok::<_, StoreError>((Trace::of(&key), written_at))
                    });
                }
            }
            let mut removals = stream::iter(removals).buffer_unordered(CONCURRENT_WRITES);
            while let Some((trace, written_at)) = removals.try_next().await? {
                last_write = last_write.max(written_at.unwrap_or_default());
                progress(trace);
            }
        }
        Ok(last_write)
    }

    /// A resumed erasure has only its own clock to go by, and that may be behind the one that stamped a bucket.
    async fn cover_if_ahead(
        &self,
        subject: Subject<'_>,
        item: &Item,
        now: Time,
    ) -> Result<(), StoreError> {
        let written_at = item.optional("updated_at")?.map(Time::from_millis);
        let Some((id, at)) = BucketItemId::of(item)?.zip(written_at.filter(|at| *at >= now)) else {
            return Ok(());
        };
        let entity = subject.entities.map(|_| &id.bucket.entity);
        if entity.is_some() {
            self.expect_tombstones(subject.namespace, at).await?;
        }
        self.raise_tombstone(subject.namespace, entity, at).await
    }

    /// Gives the time of a bucket item's last write.
    async fn remove(
        &self,
        subject: Subject<'_>,
        key: &Key,
        item: Item,
        remedy: Remedy,
    ) -> Result<Option<Time>, StoreError> {
        match remedy {
            Remedy::Delete => {
                let last = self.delete_for_good(key).await?.unwrap_or(item);
                return Ok(last.optional("updated_at")?.map(Time::from_millis));
            }
            Remedy::Rewrite(entry) => {
                let mut update = Update::keeping_format(key.clone());
                update.require_text("entry", item.optional::<String>("entry")?.as_deref());
                update.set("entry", json(&entry));
                if let Written::Refused(Some(stored)) =
                    persisting(|| self.update(update.clone())).await?
                    && let Some(remedy) = subject.remedy(key, &stored)?
                {
                    // Another erasure has rewritten it.
                    Box::pin(self.remove(subject, key, stored, remedy)).await?;
                }
            }
            Remedy::Strip => {
                if let Some(entities) = subject.entities {
                    self.strip_refusals(subject.namespace, item, entities.ids)
                        .await?;
                }
            }
        }
        Ok(None)
    }

    /// Gives the item as it last was.
    async fn delete_for_good(&self, key: &Key) -> Result<Option<Item>, StoreError> {
        persisting(|| self.delete_key(key.clone())).await
    }
}
