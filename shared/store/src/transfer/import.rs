//! An import's writes. It shuts the namespace, adds items that are not there yet, and opens it with its policy.

use aws_sdk_dynamodb::operation::put_item::PutItemError;
use aws_sdk_dynamodb::types::ReturnValuesOnConditionCheckFailure;
use weir_rules::{Block, Namespace};

use super::kind::ItemKind;
use super::portable::Portable;
use crate::expression::Update;
use crate::item::{Attributes, Item, Key, json, number, text};
use crate::policy::LISTING;
use crate::table::traced;
use crate::{Audit, Blob, Head, INDEX, Read, Store, StoreError, persisting};

/// The import that a namespace came from, or is coming from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Import {
    /// Of the file.
    pub digest: String,
    /// How many of its items are known to be written.
    pub written: u64,
    pub is_finished: bool,
}

/// Whether a namespace can take an import.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occupancy {
    Empty,
    /// It has an item of this kind, and perhaps others.
    Has(ItemKind),
}

fn record(namespace: &Namespace) -> Key {
    Key::new("revision", &[namespace, "import"], "import")
}

/// An update that requires this import to be under way.
fn while_importing(namespace: &Namespace, digest: &str) -> Update {
    let mut update = Update::new(record(namespace));
    update.require("digest", "=", text(digest));
    update.require_absent("finished");
    update
}

/// These wait out throttling.
impl Store {
    pub async fn import(&self, namespace: &Namespace) -> Result<Option<Import>, StoreError> {
        let key = record(namespace);
        let Some(item) = persisting(|| self.get(&key, Read::Consistent)).await? else {
            return Ok(None);
        };
        item.check_format()?;
        Ok(Some(Import {
            digest: item.required("digest")?,
            written: item.required("written")?,
            is_finished: item.contains_key("finished"),
        }))
    }

    /// It scans the table, unless the namespace has a policy.
    pub async fn occupancy(&self, namespace: &Namespace) -> Result<Occupancy, StoreError> {
        if persisting(|| self.head(namespace, Read::Consistent))
            .await?
            .revision
            > 0
        {
            return Ok(Occupancy::Has(ItemKind::Head));
        }
        let mut scan = self.scan(namespace);
        while let Some(page) = scan.next_page().await? {
            for item in page {
                if let Some(kind) = ItemKind::of(&Key::of(&item)?)? {
                    return Ok(Occupancy::Has(kind));
                }
            }
        }
        Ok(Occupancy::Empty)
    }

    /// Shuts the namespace, unless it has a head or an import already.
    /// [`Store::import`] then says whose it is.
    pub async fn begin_import(
        &self,
        namespace: &Namespace,
        digest: &str,
    ) -> Result<(), StoreError> {
        let mut own = Update::new(record(namespace));
        own.require_absent("digest");
        own.set("digest", text(digest));
        own.set("written", number(0));
        let block = Block {
            reason: Some("the namespace is being imported".into()),
            ..Block::default()
        };
        let mut head = Update::new(Head::key(namespace));
        head.require_absent("pk");
        // A block alone would let `/record` roll imported buckets to the default limits. But version 0.1 may keep the
        // text that it has for revision 0, and then sees only the block.
        head.set("policy", json(&Blob::importing()));
        head.set("blocks", json(&[block]));
        let updates = vec![own, head];
        persisting(|| self.transact(updates.clone()))
            .await
            .map(drop)
    }

    /// Writes any item but the head, and never overwrites. False if something else is in its place.
    pub async fn import_item(
        &self,
        namespace: &Namespace,
        portable: &Portable,
    ) -> Result<bool, StoreError> {
        for item in portable.placed_in(namespace)? {
            let met = persisting(|| self.put_new(&item)).await?;
            // The stream ends a snapshot when its bucket expires. Traffic would show on the bucket too.
            if met.is_some_and(|met| met != item) && portable.kind() != ItemKind::Snapshot {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Gives the item that was there, if one was.
    async fn put_new(&self, item: &Item) -> Result<Option<Item>, StoreError> {
        let call = self
            .client
            .put_item()
            .table_name(&*self.table)
            .set_item(Some(item.clone()))
            .condition_expression("attribute_not_exists(pk)")
            .return_values_on_condition_check_failure(ReturnValuesOnConditionCheckFailure::AllOld);
        let Err(error) = traced("PutItem", call.send()).await else {
            return Ok(None);
        };
        match error.as_service_error() {
            Some(PutItemError::ConditionalCheckFailedException(failed)) => {
                Ok(Some(failed.item.clone().unwrap_or_default()))
            }
            _ => Err(error.into()),
        }
    }

    /// Notes where to go on from. False if the import is no longer under way.
    pub async fn note_imported(
        &self,
        namespace: &Namespace,
        digest: &str,
        written: u64,
    ) -> Result<bool, StoreError> {
        let mut update = while_importing(namespace, digest);
        update.set("written", number(written));
        let outcome = persisting(|| self.update(update.clone())).await?;
        Ok(matches!(outcome, crate::Written::Applied(_)))
    }

    /// Puts the exported head in place of the one that shuts the namespace. False if a policy was applied meanwhile, or the import is no
    /// longer under way.
    pub async fn finish_import(
        &self,
        namespace: &Namespace,
        digest: &str,
        exported: Option<&Portable>,
        audit: &Audit,
    ) -> Result<bool, StoreError> {
        let mut own = while_importing(namespace, digest);
        own.set("finished", number(1));
        let mut attributes = exported.map_or(Ok(Item::new()), |head| head.keyed(namespace))?;
        let mut head = Update::new(Head::key(namespace));
        head.require_absent("revision");
        for name in ["policy", "blocks"] {
            head.set_or_remove(name, attributes.remove(name));
        }
        if attributes.contains_key("revision") {
            head.set(INDEX, text(LISTING));
        }
        for (name, value) in attributes {
            if !["pk", "sk", "format"].contains(&&*name) {
                head.set(&name, value);
            }
        }
        let updates = vec![own, head];
        persisting(|| self.audited(updates.clone(), audit)).await
    }
}
