//! Blocking and unblocking.

use serde_json::json;
use weir_rules::{Block, Invalid, Namespace};
use weir_store::{Page, Paging, retrying};

use crate::{Control, Error, MAX_RACES, back_off, contended};

/// For one entity, or for all at once. Limiters read them with every refresh.
const MAX_BLOCKS: usize = 100;
const MAX_REASON_BYTES: usize = 1000;

impl Control {
    /// Replaces any block on the same entity and resource.
    pub async fn block(&self, namespace: &Namespace, block: &Block) -> Result<(), Error> {
        if !block.is_in_force(self.limiter.now()) {
            return Err(Invalid(format!(
                "until: must be after now, which is {}",
                self.limiter.now()
            ))
            .into());
        }
        self.change_blocks(namespace, block, true).await.map(drop)
    }

    /// Lifts the block on exactly this entity and resource. False if there was none.
    pub async fn unblock(&self, namespace: &Namespace, block: &Block) -> Result<bool, Error> {
        self.change_blocks(namespace, block, false).await
    }

    /// The blocks in force.
    pub async fn blocks(
        &self,
        namespace: &Namespace,
        paging: Paging<'_>,
    ) -> Result<Page<Block>, Error> {
        let mut page = self.store.list_blocks(namespace, paging).await?;
        page.items
            .retain(|block| block.is_in_force(self.limiter.now()));
        Ok(page)
    }

    async fn change_blocks(
        &self,
        namespace: &Namespace,
        block: &Block,
        add: bool,
    ) -> Result<bool, Error> {
        if block
            .reason
            .as_ref()
            .is_some_and(|reason| reason.len() > MAX_REASON_BYTES)
        {
            return Err(Invalid(format!("reason: is over {MAX_REASON_BYTES} bytes")).into());
        }
        for attempt in 0..MAX_RACES {
            back_off(attempt).await;
            let mut blocks =
                retrying(|| self.store.blocks_of(namespace, block.entity.as_ref())).await?;
            blocks
                .list
                .retain(|other| other.is_in_force(self.limiter.now()));
            let replaced = blocks
                .list
                .extract_if(.., |other| other.resource == block.resource)
                .count()
                > 0;
            if !add && !replaced {
                return Ok(false);
            }
            if add && blocks.list.len() >= MAX_BLOCKS {
                return Err(Invalid(format!(
                    "{MAX_BLOCKS} resources are blocked already: block without a resource instead"
                ))
                .into());
            }
            blocks.list.extend(add.then(|| block.clone()));
            let details = json!(Block {
                entity: None,
                ..block.clone()
            });
            let audit = self.audit(
                namespace,
                if add { "block" } else { "unblock" },
                block.entity.as_ref(),
                details,
            );
            if self
                .store
                .set_blocks(namespace, &blocks, block, &audit)
                .await?
            {
                self.limiter.forget(namespace);
                return Ok(true);
            }
        }
        Err(contended())
    }
}
