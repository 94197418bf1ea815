//! Entity records, one item each, spread over a few partitions so that a namespace can be listed.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;
use weir_rules::{Entity, Id, Namespace};

use crate::expression::Update;
use crate::item::{Attributes, Item, Key, json, lane, number, text};
use crate::page::Partition;
use crate::{Audit, Blocks, Page, Paging, Read, Store, StoreError, Written, retrying};

/// Part of the stored format.
const LANES: u32 = 16;

pub(crate) fn key(namespace: &Namespace, id: &Id) -> Key {
    in_lane(namespace, lane(id, LANES), id)
}

fn in_lane(namespace: &Namespace, lane: u32, id: &str) -> Key {
    Key::new("entity", &[namespace, &lane.to_string()], id)
}

/// The index partition that lists an entity's children.
fn children(namespace: &Namespace, parent: &Id) -> String {
    Key::new("entity", &[namespace, parent], "").pk
}

/// What is stored about an entity. The default stands for no item.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EntityItem {
    pub record: Option<Entity>,
    /// Whether the record came from a policy document, so that pruning may remove it.
    pub declared: bool,
    pub blocks: Blocks,
    /// The record's stored text, which a change to it is conditional on.
    stored: Option<String>,
}

impl EntityItem {
    pub(crate) fn decode(item: Option<&Item>) -> Result<Self, StoreError> {
        let Some(item) = item else {
            return Ok(Self::default());
        };
        item.check_format()?;
        let (record, stored) = (item.json("record")?, item.optional("record")?);
        Ok(Self { record, declared: item.contains_key("declared"), blocks: Blocks::decode(item)?, stored })
    }

    /// Roughly how much memory it takes.
    pub fn weight(&self) -> usize {
        1000 + 20 * self.stored.as_ref().map_or(0, String::len) + 1000 * self.blocks.list.len()
    }
}

fn with_record(namespace: &Namespace, id: &Id, record: Option<&Entity>) -> Update {
    let mut update = Update::new(key(namespace, id));
    update.set_or_remove("record", record.map(json));
    let parent = record.and_then(|record| record.parent.as_ref());
    update.set_or_remove("list", parent.map(|parent| text(children(namespace, parent))));
    if record.is_none() {
        update.remove("declared");
    }
    update
}

fn identified(item: &Item) -> Result<(Id, EntityItem), StoreError> {
    Ok((item.required("sk")?, EntityItem::decode(Some(item))?))
}

impl Store {
    pub async fn entity(&self, namespace: &Namespace, id: &Id) -> Result<EntityItem, StoreError> {
        EntityItem::decode(self.get(&key(namespace, id), Read::Consistent).await?.as_ref())
    }

    /// Every entity item of a namespace, read consistently. It retries by itself, page by page.
    pub async fn entities(&self, namespace: &Namespace) -> Result<BTreeMap<Id, EntityItem>, StoreError> {
        let whole_lane = |lane| async move {
            let (mut found, mut after) = (vec![], None);
            loop {
                let page = self.lane(namespace, lane, Paging { after: after.as_deref(), limit: usize::MAX }).await?;
                found.extend(page.items);
                after = page.next;
                if after.is_none() {
                    return Ok::<_, StoreError>(found);
                }
            }
        };
        Ok(try_join_all((0..LANES).map(whole_lane)).await?.into_iter().flatten().collect())
    }

    async fn lane(
        &self,
        namespace: &Namespace,
        lane: u32,
        paging: Paging<'_>,
    ) -> Result<Page<(Id, EntityItem)>, StoreError> {
        self.page(Partition::Ascending(in_lane(namespace, lane, "").pk), paging).await?.try_map(identified)
    }

    /// A namespace's entity items in order of id. It retries by itself.
    pub async fn list_entities(
        &self,
        namespace: &Namespace,
        paging: Paging<'_>,
    ) -> Result<Page<(Id, EntityItem)>, StoreError> {
        let each = Paging { limit: paging.limit.min(paging.limit / 8 + 8), ..paging };
        let pages = try_join_all((0..LANES).map(|lane| self.lane(namespace, lane, each))).await?;
        // Past the first id at which a lane was cut short, that lane may hold more.
        let mut next = pages.iter().filter_map(|page| page.next.clone()).min();
        let mut items: Vec<_> = pages.into_iter().flat_map(|page| page.items).collect();
        items.retain(|(id, _)| next.as_deref().is_none_or(|next| **id <= *next));
        items.sort_by(|(a, _), (b, _)| a.cmp(b));
        if items.len() > paging.limit {
            items.truncate(paging.limit);
            next = items.last().map(|(id, _)| id.to_string());
        }
        Ok(Page { items, next })
    }

    /// In order of id. One that was added a moment ago may be missing. It retries by itself.
    pub async fn list_children(
        &self,
        namespace: &Namespace,
        parent: &Id,
        paging: Paging<'_>,
    ) -> Result<Page<(Id, EntityItem)>, StoreError> {
        let keys = self.page(Partition::Listed(children(namespace, parent)), paging).await?.try_map(Key::of)?;
        let found = retrying(|| self.get_all(&keys.items, Read::Consistent)).await?;
        let mut page = Page { items: found.into_iter().flatten().collect(), next: keys.next }.try_map(identified)?;
        page.items
            .retain(|(_, item)| item.record.as_ref().is_some_and(|record| record.parent.as_ref() == Some(parent)));
        Ok(page)
    }

    /// Stores the record that a revision declares, or removes it. False if a later revision has written here.
    pub async fn declare_entity(
        &self,
        namespace: &Namespace,
        id: &Id,
        record: Option<&Entity>,
        revision: u64,
    ) -> Result<bool, StoreError> {
        let mut update = with_record(namespace, id, record);
        // The revision outlives a removed record, or a slow older apply could bring it back.
        update.require_absent_or("revision", "<=", number(revision));
        update.set("revision", number(revision));
        if record.is_some() {
            update.set("declared", number(1));
        }
        Ok(matches!(self.update(update).await?, Written::Applied(_)))
    }

    /// Stores or removes one record. False if it has changed since it was `seen`. It retries by itself.
    pub async fn set_entity(
        &self,
        namespace: &Namespace,
        id: &Id,
        seen: &EntityItem,
        record: Option<&Entity>,
        audit: &Audit,
    ) -> Result<bool, StoreError> {
        self.expect_entities(namespace).await?;
        let mut update = with_record(namespace, id, record);
        update.require_text("record", seen.stored.as_deref());
        self.audited(vec![update], audit).await
    }
}
