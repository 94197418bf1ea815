//! One entity's item: where it is, and how it is read.

use weir_rules::{Entity, Id, Namespace};

use crate::item::{Attributes, Item, Key, lane};
use crate::policy::text;
use crate::{Blocks, Read, Store, StoreError};

/// Part of the stored format.
pub(super) const LANES: u32 = 16;

pub(crate) fn key(namespace: &Namespace, id: &Id) -> Key {
    in_lane(namespace, lane(id, LANES), id)
}

pub(super) fn in_lane(namespace: &Namespace, lane: u32, id: &str) -> Key {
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
    /// The paths in the record that held an edit when that revision wrote it, and that it left as they were.
    pub carried_edits: Vec<String>,
    /// The record's stored text, which a change to it is conditional on.
    pub(super) stored: Option<String>,
    /// Goes up whenever an edit moves an entity below this one, at any depth.
    pub(super) moves_below: u64,
}

impl EntityItem {
    pub(crate) fn decode(item: Option<&Item>) -> Result<Self, StoreError> {
        let Some(item) = item else {
            return Ok(Self::default());
        };
        item.check_format()?;
        let stored: Option<String> = item.optional("record")?;
        let record = stored.as_deref().map(text::decode).transpose();
        let record = record.map_err(|error| StoreError::Corrupt(format!("\"record\": {error}")))?;
        let moves_below = item.optional("moves_below")?.unwrap_or(0);
        let revision = item.optional("revision")?.unwrap_or(0);
        let carried_edits = match item.optional::<String>("carried_edits")? {
            Some(json) => serde_json::from_str(&json)
                .map_err(|error| StoreError::Corrupt(format!("\"carried_edits\": {error}")))?,
            None => vec![],
        };
        let declared = item.contains_key("declared");
        Ok(Self {
            record,
            declared,
            blocks: Blocks::decode(item)?,
            revision,
            carried_edits,
            stored,
            moves_below,
        })
    }

    pub fn parent(&self) -> Option<&Id> {
        self.record.as_ref()?.parent.as_ref()
    }

    pub fn moves_below(&self) -> u64 {
        self.moves_below
    }

    /// Roughly how much memory it takes.
    pub fn weight(&self) -> usize {
        1000 + 20 * self.stored.as_ref().map_or(0, String::len) + 1000 * self.blocks.list.len()
    }
}

/// The bytes of an item's record and blocks. Decoded, they can take twenty times as much.
pub(super) fn weigh(item: &Item) -> usize {
    ["record", "blocks"]
        .iter()
        .filter_map(|name| item.get(*name)?.as_s().ok())
        .map(String::len)
        .sum()
}

pub(super) fn identified(item: &Item) -> Result<(Id, EntityItem), StoreError> {
    Ok((item.required("sk")?, EntityItem::decode(Some(item))?))
}

impl Store {
    /// The items of distinct entities, in their order.
    pub async fn entities_named(
        &self,
        namespace: &Namespace,
        ids: &[Id],
    ) -> Result<Vec<EntityItem>, StoreError> {
        let keys = Vec::from_iter(ids.iter().map(|id| key(namespace, id)));
        let items = self.get_all(&keys, Read::Consistent).await?;
        let decoded = items.iter().map(|item| EntityItem::decode(item.as_ref()));
        decoded.collect()
    }

    pub async fn entity(&self, namespace: &Namespace, id: &Id) -> Result<EntityItem, StoreError> {
        EntityItem::decode(
            self.get(&key(namespace, id), Read::Consistent)
                .await?
                .as_ref(),
        )
    }
}
