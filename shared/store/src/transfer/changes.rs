//! What administrators change while a scan runs. Each change has an audit entry, which says what to read again.

use std::collections::HashSet;

use weir_rules::{Block, BucketId, Id, Namespace, Time};

use super::portable::{Order, Portable};
use crate::item::{Attributes, Item, Key};
use crate::table::Partition;
use crate::{
    AuditEntry, BucketItemId, Head, Paging, Read, Store, StoreError, audit, block, entity,
    persisting,
};

/// An entry has the time at which its request began, by that function's clock.
const MARGIN: i64 = 2 * Time::MINUTE;

/// Follows a namespace's audit trail.
pub struct Changes<'a> {
    store: &'a Store,
    namespace: &'a Namespace,
    since: String,
    seen: HashSet<String>,
}

/// One change.
pub struct Changed {
    pub action: String,
    keys: Vec<Key>,
}

impl<'a> Changes<'a> {
    pub async fn from_now(
        store: &'a Store,
        namespace: &'a Namespace,
        now: Time,
    ) -> Result<Self, StoreError> {
        let mut changes = Self {
            store,
            namespace,
            since: (now - MARGIN).to_string(),
            seen: HashSet::new(),
        };
        changes.news().await?;
        Ok(changes)
    }

    /// Those since it was last asked.
    pub async fn news(&mut self) -> Result<Vec<Changed>, StoreError> {
        let trail = Partition::Ascending(audit::trail(self.namespace, None, "").pk);
        let mut news = vec![];
        let mut next = Some(self.since.clone());
        while let Some(after) = next {
            let paging = Paging {
                after: Some(&after),
                limit: 1000,
            };
            let page = persisting(|| self.store.page(trail.clone(), paging)).await?;
            for item in &page.items {
                if self.seen.insert(item.required("sk")?) {
                    news.push(self.changed(item)?);
                }
            }
            next = page.next;
        }
        Ok(news)
    }

    fn changed(&self, item: &Item) -> Result<Changed, StoreError> {
        let namespace = self.namespace;
        let own = Key::of(item)?;
        let entry: AuditEntry = item.required_json("entry")?;
        let resource = entry.details.get("resource");
        let resource: Option<Id> = resource.and_then(|id| id.as_str()?.parse().ok());
        let block = Block {
            entity: entry.entity.clone(),
            resource: resource.clone(),
            ..Block::default()
        };
        let mut keys = vec![Head::key(namespace), block::listing(namespace, &block)];
        if let Some(entity) = entry.entity {
            keys.push(entity::key(namespace, &entity));
            keys.push(audit::trail(namespace, Some(&entity), &own.sk));
            if let Some(resource) = resource {
                let bucket = BucketId {
                    namespace: namespace.clone(),
                    entity,
                    resource,
                };
                keys.push(
                    BucketItemId {
                        bucket,
                        shard: None,
                    }
                    .key(),
                );
            }
        }
        keys.push(own);
        Ok(Changed {
            action: entry.action,
            keys,
        })
    }

    /// The items that these changes may have written, as they are now. `None` is one that is not there.
    pub async fn read_again(
        &self,
        changes: &[Changed],
    ) -> Result<Vec<(Order, Option<Portable>)>, StoreError> {
        let keys: HashSet<_> = changes.iter().flat_map(|change| &change.keys).collect();
        let keys = Vec::from_iter(keys.into_iter().cloned());
        let items = persisting(|| self.store.get_all(&keys, Read::Consistent)).await?;
        let mut read = vec![];
        for (key, item) in keys.iter().zip(items) {
            let portable = item.as_ref().map(Portable::of).transpose()?;
            read.push((Order::of_key(key), portable.flatten()));
        }
        Ok(read)
    }
}
