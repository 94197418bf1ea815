//! Blocks. Each is kept on an item that limiters read anyway, its entity's or the policy's head, and has a copy in
//! one partition for listing.

use weir_rules::{Block, Id, Namespace};

use crate::expression::Update;
use crate::item::{Attributes, Key, expiry, join, json};
use crate::table::Partition;
use crate::{Audit, Blocks, Head, Page, Paging, Read, Store, StoreError, entity};

/// The most that a reason takes as JSON on the item that holds it, where 100 blocks and a record must fit in 400 KB.
/// Only control characters, which take 6 bytes each, make a reason longer.
const HELD_REASON_BYTES: usize = 2002;

/// A block as its holder keeps it. The copy for listing has the whole reason.
fn abridged(block: &Block) -> Block {
    let as_json = |reason: &str| serde_json::Value::from(reason).to_string().len();
    let mut block = block.clone();
    if let Some(reason) = block
        .reason
        .as_mut()
        .filter(|reason| as_json(reason) > HELD_REASON_BYTES)
    {
        reason.truncate(reason.floor_char_boundary(HELD_REASON_BYTES / 6 - 1));
        reason.push_str("...");
    }
    block
}

fn holder(namespace: &Namespace, entity: Option<&Id>) -> Key {
    entity.map_or_else(
        || Head::key(namespace),
        |entity| entity::key(namespace, entity),
    )
}

pub(crate) fn listing(namespace: &Namespace, block: &Block) -> Key {
    let [entity, resource] =
        [&block.entity, &block.resource].map(|id| id.as_deref().unwrap_or_default());
    Key::new("entity", &[namespace, "blocks"], join(&[entity, resource]))
}

impl Store {
    /// An entity's blocks, or those that cover every entity.
    pub async fn blocks_of(
        &self,
        namespace: &Namespace,
        entity: Option<&Id>,
    ) -> Result<Blocks, StoreError> {
        self.get(&holder(namespace, entity), Read::Consistent)
            .await?
            .as_ref()
            .map_or(Ok(Blocks::default()), Blocks::decode)
    }

    /// Stores `blocks.list`, in which `changed` was added or from which it was removed.
    /// False if the stored blocks have changed since they were read.
    pub async fn set_blocks(
        &self,
        namespace: &Namespace,
        blocks: &Blocks,
        changed: &Block,
        audit: &Audit,
    ) -> Result<bool, StoreError> {
        if changed.entity.is_some() {
            self.expect_entities(namespace).await?;
        }
        let mut held = Update::new(holder(namespace, changed.entity.as_ref()));
        held.require_text("blocks", blocks.stored.as_deref());
        held.set_or_remove(
            "blocks",
            (!blocks.list.is_empty())
                .then(|| json(&Vec::from_iter(blocks.list.iter().map(abridged)))),
        );
        let mut listed = Update::new(listing(namespace, changed));
        if blocks.list.contains(changed) {
            listed.set("block", json(changed));
            listed.set_or_remove("ttl", changed.until.map(expiry));
        } else {
            listed.delete();
        }
        self.audited(vec![held, listed], audit).await
    }

    /// By entity, then resource. Blocks that have ended stay until DynamoDB deletes them.
    pub async fn list_blocks(
        &self,
        namespace: &Namespace,
        paging: Paging<'_>,
    ) -> Result<Page<Block>, StoreError> {
        self.page(
            Partition::Ascending(listing(namespace, &Block::default()).pk),
            paging,
        )
        .await?
        .try_map(|item| {
            item.check_format()?;
            item.required_json("block")
        })
    }
}
