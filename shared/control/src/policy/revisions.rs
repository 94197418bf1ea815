//! Reading the stored revisions of a policy.

use serde_json::value::RawValue;
use weir_rules::{Decimals, Document, Namespace, Policy};
use weir_store::{Blob, Head, Read, StoreError, retrying};

use crate::change::to_json;
use crate::context::Context;

/// A revision's document, as it was applied.
pub(crate) async fn read_document(
    context: &Context,
    namespace: &Namespace,
    revision: u64,
) -> Result<Option<Document>, StoreError> {
    if revision > 0 {
        return retrying(|| context.store.document(namespace, revision)).await;
    }
    let default = context.limiter.settings().policy_before_any(namespace);
    Ok(default.map(|policy| Document {
        policy,
        ..Document::default()
    }))
}

/// The policy of a stored document or, with none, the one before any.
pub(super) async fn policy_json(
    context: &Context,
    namespace: &Namespace,
    document: Option<&Blob>,
) -> Result<Box<RawValue>, StoreError> {
    match document {
        Some(blob) => retrying(|| context.store.read_policy_of(namespace, blob)).await,
        None => Ok(to_json(
            &context
                .limiter
                .settings()
                .policy_before_any(namespace)
                .unwrap_or_default(),
        )),
    }
}

pub(crate) async fn current_revision(
    context: &Context,
    namespace: &Namespace,
) -> Result<u64, StoreError> {
    Ok(head(context, namespace).await?.revision)
}

/// A head that version 0.1 wrote joins the list of namespaces here. If that fails, the next read tries again.
async fn head(context: &Context, namespace: &Namespace) -> Result<Head, StoreError> {
    let head = retrying(|| context.store.head(namespace, Read::Consistent)).await?;
    let _ = context.store.list_head(namespace, &head).await;
    Ok(head)
}

pub(crate) struct InForce {
    /// Without its entities.
    pub policy: Policy,
    /// The places of every unit that has had any.
    pub decimals: Decimals,
}

pub(crate) async fn policy_in_force(
    context: &Context,
    namespace: &Namespace,
) -> Result<InForce, StoreError> {
    let head = head(context, namespace).await?;
    let stored = retrying(|| context.store.policy(namespace, &head)).await?;
    let policy = stored.or_else(|| context.limiter.settings().policy_before_any(namespace));
    Ok(InForce {
        policy: policy.unwrap_or_default(),
        decimals: head.decimals,
    })
}
