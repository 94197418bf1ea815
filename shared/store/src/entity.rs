//! Entity records, one item each, spread over a few partitions so that a namespace can be listed.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;
use weir_rules::{Entity, Id, Namespace};

use crate::expression::Update;
use crate::item::{Attributes, Item, Key, json, lane, number, text};
use crate::{Store, StoreError, Written, retrying};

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
}

impl EntityItem {
    pub(crate) fn decode(item: Option<&Item>) -> Result<Self, StoreError> {
        let Some(item) = item else {
            return Ok(Self::default());
        };
        item.check_format()?;
        Ok(Self { record: item.json("record")?, declared: item.contains_key("declared") })
    }
}

impl Store {
    /// Every entity item of a namespace, read consistently. It retries by itself, page by page.
    pub async fn entities(&self, namespace: &Namespace) -> Result<BTreeMap<Id, EntityItem>, StoreError> {
        let lanes = try_join_all((0..LANES).map(|lane| self.entities_in(in_lane(namespace, lane, "").pk))).await?;
        Ok(lanes.into_iter().flatten().collect())
    }

    async fn entities_in(&self, partition: String) -> Result<Vec<(Id, EntityItem)>, StoreError> {
        let query = self
            .client
            .query()
            .table_name(&*self.table)
            .key_condition_expression("pk = :pk")
            .expression_attribute_values(":pk", text(partition))
            .consistent_read(true);
        let (mut found, mut start) = (vec![], None);
        loop {
            let query = query.clone().set_exclusive_start_key(start);
            let page = retrying(|| async { Ok(query.clone().send().await?) }).await?;
            for item in page.items() {
                found.push((item.required("sk")?, EntityItem::decode(Some(item))?));
            }
            start = page.last_evaluated_key;
            if start.is_none() {
                return Ok(found);
            }
        }
    }

    /// Stores the record that a revision declares, or removes it. False if a later revision has written here.
    pub async fn declare_entity(
        &self,
        namespace: &Namespace,
        id: &Id,
        record: Option<&Entity>,
        revision: u64,
    ) -> Result<bool, StoreError> {
        let mut update = Update::new(key(namespace, id));
        // The revision outlives a removed record, or a slow older apply could bring it back.
        update.require_absent_or("revision", "<=", number(revision));
        update.set("revision", number(revision));
        if let Some(record) = record {
            update.set("record", json(record));
            update.set("declared", number(1));
        } else {
            update.remove("record");
            update.remove("declared");
        }
        Ok(matches!(self.update(update).await?, Written::Applied(_)))
    }
}
