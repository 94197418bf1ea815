//! Entity records, one item each, spread over a few partitions so that a namespace can be listed.

use std::collections::BTreeMap;

use futures_util::{TryStreamExt, future::try_join_all, stream::FuturesUnordered};
use weir_rules::{Entity, Id, Namespace};

use crate::children::{listing, relink};
use crate::expression::Update;
use crate::item::{Attributes, Item, Key, json, lane, number, text};
use crate::page::Partition;
use crate::{Audit, Blocks, Gate, Page, Paging, Read, Store, StoreError, retrying};

/// How many items of each lane are in memory at once while a whole namespace is read.
const VISITED_AT_ONCE: usize = 1000;

/// Part of the stored format.
const LANES: u32 = 16;

pub(crate) fn key(namespace: &Namespace, id: &Id) -> Key {
    in_lane(namespace, lane(id, LANES), id)
}

fn in_lane(namespace: &Namespace, lane: u32, id: &str) -> Key {
    Key::new("entity", &[namespace, &lane.to_string()], id)
}

/// What is stored about an entity. The default stands for no item.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EntityItem {
    pub record: Option<Entity>,
    /// Whether the record came from a policy document, so that pruning may remove it.
    pub declared: bool,
    pub blocks: Blocks,
    /// The last revision that wrote the record, or 0.
    pub revision: u64,
    /// The record's stored text, which a change to it is conditional on.
    stored: Option<String>,
    /// Goes up whenever an edit moves an entity below this one, at any depth.
    moves_below: u64,
}

/// What an edit was checked against. It is written only if all of that still holds.
pub struct Premises<'a> {
    pub gate: &'a Gate,
    /// Whether the edit cancels the apply that the gate names, which then checks its document again.
    pub cancels_apply: bool,
    /// The entity itself, read before its descendants were.
    pub seen: &'a EntityItem,
    /// If the parent changes, its ancestors before and after. Each must still have a record, with the same parent.
    pub ancestors: &'a BTreeMap<Id, EntityItem>,
    /// Whether it must have gained no descendant.
    pub same_descendants: bool,
}

impl EntityItem {
    pub(crate) fn decode(item: Option<&Item>) -> Result<Self, StoreError> {
        let Some(item) = item else {
            return Ok(Self::default());
        };
        item.check_format()?;
        let (record, stored) = (item.json("record")?, item.optional("record")?);
        let moves_below = item.optional("moves_below")?.unwrap_or(0);
        let revision = item.optional("revision")?.unwrap_or(0);
        let declared = item.contains_key("declared");
        Ok(Self {
            record,
            declared,
            blocks: Blocks::decode(item)?,
            revision,
            stored,
            moves_below,
        })
    }

    pub fn parent(&self) -> Option<&Id> {
        self.record.as_ref()?.parent.as_ref()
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
    update.set_or_remove(
        "list",
        parent.map(|parent| text(listing(namespace, parent))),
    );
    if record.is_none() {
        update.remove("declared");
    }
    update
}

/// The bytes of an item's record and blocks. Decoded, they can take twenty times as much.
pub(crate) fn weigh(item: &Item) -> usize {
    ["record", "blocks"]
        .iter()
        .filter_map(|name| item.get(*name)?.as_s().ok())
        .map(String::len)
        .sum()
}

pub(crate) fn identified(item: &Item) -> Result<(Id, EntityItem), StoreError> {
    Ok((item.required("sk")?, EntityItem::decode(Some(item))?))
}

impl Store {
    pub async fn entity(&self, namespace: &Namespace, id: &Id) -> Result<EntityItem, StoreError> {
        EntityItem::decode(
            self.get(&key(namespace, id), Read::Consistent)
                .await?
                .as_ref(),
        )
    }

    /// Every entity item of a namespace, read consistently. It retries by itself, page by page.
    pub async fn entities(
        &self,
        namespace: &Namespace,
    ) -> Result<BTreeMap<Id, EntityItem>, StoreError> {
        let mut all = BTreeMap::new();
        self.visit_entities(namespace, |id, item| _ = all.insert(id, item))
            .await?;
        Ok(all)
    }

    /// The same, in no order, for a caller that keeps only a part of each.
    pub async fn visit_entities(
        &self,
        namespace: &Namespace,
        mut visit: impl FnMut(Id, EntityItem),
    ) -> Result<(), StoreError> {
        let read = |lane: u32, after: Option<String>| async move {
            let page = self
                .lane(
                    namespace,
                    lane,
                    Paging {
                        after: after.as_deref(),
                        limit: VISITED_AT_ONCE,
                    },
                )
                .await?;
            Ok::<_, StoreError>((lane, page))
        };
        let mut reads: FuturesUnordered<_> = (0..LANES).map(|lane| read(lane, None)).collect();
        while let Some((lane, page)) = reads.try_next().await? {
            for item in &page.items {
                let (id, item) = identified(item)?;
                visit(id, item);
            }
            if page.next.is_some() {
                reads.push(read(lane, page.next));
            }
        }
        Ok(())
    }

    async fn lane(
        &self,
        namespace: &Namespace,
        lane: u32,
        paging: Paging<'_>,
    ) -> Result<Page<Item>, StoreError> {
        self.page(
            Partition::Ascending(in_lane(namespace, lane, "").pk),
            paging,
        )
        .await
    }

    /// A namespace's entity items in order of id. It retries by itself.
    pub async fn list_entities(
        &self,
        namespace: &Namespace,
        paging: Paging<'_>,
    ) -> Result<Page<(Id, EntityItem)>, StoreError> {
        let each = Paging {
            limit: paging.limit.min(paging.limit / 8 + 8),
            ..paging
        };
        let pages = try_join_all((0..LANES).map(|lane| self.lane(namespace, lane, each))).await?;
        // Past the first id at which a lane was cut short, that lane may hold more.
        let mut next = pages.iter().filter_map(|page| page.next.clone()).min();
        let mut items = BTreeMap::new();
        for item in pages.into_iter().flat_map(|page| page.items) {
            items.insert(item.required::<String>("sk")?, item);
        }
        items.retain(|id, _| next.as_ref().is_none_or(|next| id <= next));
        if items.len() > paging.limit {
            next = items.keys().take(paging.limit).next_back().cloned();
        }
        let mut page = Page {
            items: items.into_values().take(paging.limit).collect(),
            next,
        };
        page.cut_by_bytes(weigh)?;
        page.try_map(identified)
    }

    /// Stores the record that the gate's published apply declares, or removes it. It retries by itself.
    ///
    /// Each apply writes an entity once, so a late write cannot undo what has happened since the apply ended.
    pub async fn declare_entity(
        &self,
        namespace: &Namespace,
        id: &Id,
        old_parent: Option<&Id>,
        record: Option<&Entity>,
        gate: &Gate,
    ) -> Result<(), StoreError> {
        let mut update = with_record(namespace, id, record);
        // These outlive a removed record, or a slow older apply could bring it back. Version 0.1 knows only `revision`.
        let revision = gate.published().unwrap_or_default();
        update.require_absent_or("revision", "<=", number(revision));
        update.set("revision", number(revision));
        update.require_absent_or("turn", "<", number(gate.turn));
        update.set("turn", number(gate.turn));
        if record.is_some() {
            update.set("declared", number(1));
        }
        let mut updates = relink(
            namespace,
            id,
            old_parent,
            record.and_then(|record| record.parent.as_ref()),
        );
        if updates.is_empty() {
            return retrying(|| self.update(update.clone())).await.map(drop);
        }
        updates.push(update);
        retrying(|| self.transact(updates.clone())).await.map(drop)
    }

    /// Stores or removes one record. False if a premise no longer holds. It retries by itself.
    pub async fn set_entity(
        &self,
        namespace: &Namespace,
        id: &Id,
        record: Option<&Entity>,
        premises: Premises<'_>,
        audit: &Audit,
    ) -> Result<bool, StoreError> {
        self.expect_entities(namespace).await?;
        let Premises {
            gate,
            cancels_apply,
            seen,
            ancestors,
            same_descendants,
        } = premises;
        let mut own = with_record(namespace, id, record);
        own.require_text("record", seen.stored.as_deref());
        if let Some(revision) = gate.published() {
            // The unfinished apply will not rewrite this record, so limiters need not wait for it.
            own.set("revision", number(revision));
        }
        if same_descendants {
            own.require_absent_or("moves_below", "=", number(seen.moves_below));
        }
        let gate = if cancels_apply {
            gate.next_turn(namespace, None)
        } else {
            gate.same_turn(namespace)
        };
        let mut updates = vec![own, gate];
        updates.extend(relink(
            namespace,
            id,
            seen.parent(),
            record.and_then(|record| record.parent.as_ref()),
        ));
        for (ancestor, item) in ancestors.iter().filter(|(_, item)| item.record.is_some()) {
            let mut update = Update::new(key(namespace, ancestor));
            update.require_present("record");
            update.require_text(
                "list",
                item.parent()
                    .map(|parent| listing(namespace, parent))
                    .as_deref(),
            );
            update.add("moves_below", 1);
            updates.push(update);
        }
        self.audited(updates, audit).await
    }
}
