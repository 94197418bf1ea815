//! Blocking and unblocking.

use weir_api::{Action, AuditDetails};
use weir_rules::{Block, Invalid, Namespace};
use weir_store::{Page, Paging, retrying};

use crate::audit::audit_entry;
use crate::context::Context;
use crate::error::Error;
use crate::retry::{MAX_ATTEMPTS, back_off, contended};

/// For one entity, or for all at once. Limiters read them with every refresh.
const MAX_BLOCKS: usize = 100;
const MAX_REASON_BYTES: usize = 1000;

pub(crate) async fn add(
    context: &Context,
    namespace: &Namespace,
    block: &Block,
) -> Result<(), Error> {
    if !block.is_in_force(context.limiter.now()) {
        return Err(Invalid(format!(
            "until: must be after now, which is {}",
            context.limiter.now()
        ))
        .into());
    }
    change_blocks(context, namespace, block, Action::Block)
        .await
        .map(drop)
}

pub(crate) async fn lift(
    context: &Context,
    namespace: &Namespace,
    block: &Block,
) -> Result<bool, Error> {
    change_blocks(context, namespace, block, Action::Unblock).await
}

pub(crate) async fn list(
    context: &Context,
    namespace: &Namespace,
    paging: Paging<'_>,
) -> Result<Page<Block>, Error> {
    let mut page = context.store.list_blocks(namespace, paging).await?;
    page.items
        .retain(|block| block.is_in_force(context.limiter.now()));
    Ok(page)
}

/// False if there was nothing to change.
async fn change_blocks(
    context: &Context,
    namespace: &Namespace,
    block: &Block,
    action: Action,
) -> Result<bool, Error> {
    if block
        .reason
        .as_ref()
        .is_some_and(|reason| reason.len() > MAX_REASON_BYTES)
    {
        return Err(Invalid(format!("reason: is over {MAX_REASON_BYTES} bytes")).into());
    }
    for attempt in 0..MAX_ATTEMPTS {
        back_off(attempt).await;
        let mut blocks =
            retrying(|| context.store.blocks_of(namespace, block.entity.as_ref())).await?;
        blocks
            .list
            .retain(|other| other.is_in_force(context.limiter.now()));
        let replaced = blocks
            .list
            .extract_if(.., |other| other.resource == block.resource)
            .count()
            > 0;
        if action == Action::Unblock && !replaced {
            return Ok(false);
        }
        if action == Action::Block && blocks.list.len() >= MAX_BLOCKS {
            return Err(Invalid(format!(
                "{MAX_BLOCKS} resources are blocked already: block without a resource instead"
            ))
            .into());
        }
        if action == Action::Block {
            blocks.list.push(block.clone());
        }
        let details = AuditDetails {
            resource: block.resource.clone(),
            until: block.until,
            reason: block.reason.clone(),
            ..AuditDetails::default()
        };
        let audit = audit_entry(context, namespace, action, block.entity.as_ref(), details);
        if context
            .store
            .set_blocks(namespace, &blocks, block, &audit)
            .await?
        {
            context.limiter.forget(namespace);
            return Ok(true);
        }
    }
    Err(contended())
}
