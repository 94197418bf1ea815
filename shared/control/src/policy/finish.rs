//! The second half of an apply: writing the entities of a document that is already in force.

use futures_util::{TryStreamExt, stream::FuturesUnordered};
use weir_api::{Action, AuditDetails};
use weir_rules::{Document, Id, Namespace};
use weir_store::{Declaration, Gate, StoreError};

use super::entity_diff::EntityDiff;
use super::revisions::current_revision;
use crate::audit::audit_entry;
use crate::context::Context;
use crate::error::Error;

const CONCURRENT_TRANSACTIONS: usize = 8;

/// Writes what the gate's published apply has left. Its own caller may be gone, or still at work.
pub(crate) async fn finish_apply(
    context: &Context,
    namespace: &Namespace,
    gate: &Gate,
    document: &Document,
) -> Result<(), Error> {
    let prune = gate.pending.as_ref().is_some_and(|pending| pending.prune);
    let mut diff = EntityDiff::read(context, namespace, document, prune).await?;
    let previous = gate.published().unwrap_or_default().saturating_sub(1);
    diff.find_edits(context, namespace, previous).await?;
    write_entities(context, namespace, gate, &diff).await
}

/// Makes the diff's writes for the gate's published apply, and ends it.
pub(super) async fn write_entities(
    context: &Context,
    namespace: &Namespace,
    gate: &Gate,
    diff: &EntityDiff<'_>,
) -> Result<(), Error> {
    let written = write_and_end(context, namespace, gate, diff).await;
    // Even a failure can leave some of them written.
    context.limiter.forget(namespace);
    Ok(written?)
}

async fn write_and_end(
    context: &Context,
    namespace: &Namespace,
    gate: &Gate,
    diff: &EntityDiff<'_>,
) -> Result<(), StoreError> {
    let store = &context.store;
    // A diff that was read past the apply's end would take later changes for work left to do.
    // And version 0.1 moves the head without the gate.
    let is_current = store.gate(namespace).await? == *gate
        && Some(current_revision(context, namespace).await?) == gate.published();
    if is_current {
        let named = diff.units_after();
        let dropped = diff
            .stored_units
            .keys()
            .filter(|unit| !named.contains(*unit));
        let dropped = dropped.cloned().collect();
        store.remember_units(namespace, dropped).await?;
        let revision = gate.published().unwrap_or_default();
        let mut applier = context.clone();
        if let Some(pending) = &gate.pending {
            applier.principal.clone_from(&pending.principal);
        }
        for stage in diff.stages() {
            let mut writes = FuturesUnordered::new();
            for ids in stage.chunks(Declaration::AT_ONCE) {
                if writes.len() == CONCURRENT_TRANSACTIONS {
                    writes.try_next().await?;
                }
                let mut declarations = vec![];
                for id in ids {
                    declarations.push(declaration(&applier, namespace, revision, diff, id));
                }
                writes.push(store.declare_entities(namespace, declarations, gate));
            }
            while writes.try_next().await?.is_some() {}
        }
        store.mark_applied(namespace, revision).await?;
    }
    store.end_apply(namespace, gate).await
}

fn declaration<'a>(
    context: &Context,
    namespace: &Namespace,
    revision: u64,
    diff: &'a EntityDiff<'_>,
    id: &'a Id,
) -> Declaration<'a> {
    let changes = diff.changes_to(id);
    let audit = (changes.count > 0).then(|| {
        let details = AuditDetails {
            revision: Some(revision),
            change_count: Some(changes.count),
            changes: Some(changes.within(Declaration::AUDITED_BYTES).to_vec()),
            ..AuditDetails::default()
        };
        audit_entry(context, namespace, Action::ApplyPolicy, Some(id), details)
    });
    Declaration {
        id,
        old_parent: diff.old_parent(id),
        record: diff.document.entities.get(id),
        carried_edits: diff.edits_carried_by(id),
        audit,
    }
}
