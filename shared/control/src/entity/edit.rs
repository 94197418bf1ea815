//! Changing one entity record.

use std::collections::BTreeSet;

use weir_api::{Action, AuditDetails};
use weir_document::read_entity;
use weir_rules::{Entity, Id, Name, Namespace, Policy};
use weir_store::{Premises, retrying};

use super::family::Family;
use super::patch::patched;
use super::precondition::{Precondition, record_digest};
use crate::audit::audit_entry;
use crate::change::{Changes, to_json};
use crate::context::Context;
use crate::error::Error;
use crate::policy::{InForce, check_record_places, finish_apply, policy_in_force};
use crate::retry::{MAX_ATTEMPTS, back_off, contended};

/// The most that an audit entry's changes take. An item holds at most 400 KB.
const AUDITED_BYTES: usize = 350_000;

pub enum EntityEdit<'a> {
    /// A whole record, in YAML or JSON.
    Put(&'a [u8]),
    /// A JSON merge patch.
    Patch(&'a [u8]),
    Delete,
}

#[derive(Clone, Debug)]
pub struct Edited {
    pub changes: Changes,
    /// That of the record as the edit left it, unless it was deleted.
    pub digest: Option<String>,
}

pub(crate) async fn edit_entity(
    context: &Context,
    namespace: &Namespace,
    id: &Id,
    edit: EntityEdit<'_>,
    precondition: &Precondition,
) -> Result<Edited, Error> {
    for attempt in 0..MAX_ATTEMPTS {
        back_off(attempt).await;
        // The gate is read first, so any apply that starts after the other reads fails this edit's write.
        let gate = context.store.gate(namespace).await?;
        let seen = retrying(|| context.store.entity(namespace, id)).await?;
        if !precondition.holds(seen.record.as_ref()) {
            return Err(Error::OtherRecord(id.clone()));
        }
        let InForce { policy, decimals } = policy_in_force(context, namespace).await?;
        let (action, record) = match edit {
            EntityEdit::Put(text) => (Action::PutEntity, Some(read_entity(id, text, &decimals)?)),
            EntityEdit::Patch(patch) => (
                Action::PatchEntity,
                Some(patched(id, seen.record.as_ref(), patch, &decimals)?),
            ),
            EntityEdit::Delete => (Action::DeleteEntity, None),
        };
        let record = record.as_ref();
        let digest = record.map(record_digest);
        if let Some(record) = record {
            check_record_places(id, record, &policy, &decimals)?;
        }
        let family = Family::read(context, namespace, id, &seen, record).await?;

        let mut cancels_apply = false;
        if let Some(pending) = &gate.pending {
            let document =
                retrying(|| context.store.read_document(namespace, &pending.document)).await?;
            cancels_apply = family.bears_on(&document, pending.prune, &policy);
            if cancels_apply && pending.published.is_some() {
                finish_apply(context, namespace, &gate, &document).await?;
                continue;
            }
        }
        let same_descendants = family.check(context, namespace, &policy).await?;
        if record == seen.record.as_ref() {
            return Ok(Edited {
                changes: Changes::default(),
                digest,
            });
        }

        let dropped = dropped_units(seen.record.as_ref(), record, &policy);
        context.store.remember_units(namespace, dropped).await?;

        let mut changes = Changes::default();
        changes.add(
            "",
            seen.record.as_ref().map(to_json).as_deref(),
            record.map(to_json).as_deref(),
        );
        let details = AuditDetails {
            change_count: Some(changes.count),
            changes: Some(changes.within(AUDITED_BYTES).to_vec()),
            ..AuditDetails::default()
        };
        let audit = audit_entry(context, namespace, action, Some(id), details);
        let premises = Premises {
            gate: &gate,
            cancels_apply,
            seen: &seen,
            ancestors: &family.ancestors,
            same_descendants,
        };
        if context
            .store
            .set_entity(namespace, id, record, premises, &audit)
            .await?
        {
            context.limiter.forget(namespace);
            return Ok(Edited { changes, digest });
        }
    }
    Err(contended())
}

/// The units that the old record names, and that neither the new one nor the policy does.
fn dropped_units(old: Option<&Entity>, new: Option<&Entity>, policy: &Policy) -> BTreeSet<Name> {
    let units = |record: Option<&Entity>| {
        BTreeSet::from_iter(record.into_iter().flat_map(|record| record.scope.units()))
    };
    &(&units(old) - &units(new)) - &policy.named_units()
}
