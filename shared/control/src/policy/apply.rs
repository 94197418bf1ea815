//! Applying a policy document.
//!
//! An apply announces its document on the gate, checks it against the stored entities, moves the head, writes the
//! entities and ends. Edits check themselves against an announced document, so the check still holds for the writes.
//! Once the head has moved, whoever needs the apply to be over finishes it.

use weir_api::{Action, AuditDetails, PolicyWarning};
use weir_rules::{Document, Namespace, Policy};
use weir_store::{Audit, Blob, Publication, StoreError, retrying};

use super::entity_diff::EntityDiff;
use super::finish::{finish_apply, write_entities};
use super::places::Places;
use super::revisions::{current_revision, policy_json};
use super::warnings::warnings;
use crate::audit::audit_entry;
use crate::change::{Changes, to_json};
use crate::context::Context;
use crate::error::Error;
use crate::retry::{MAX_ATTEMPTS, back_off, contended};

/// How many changed paths an audit entry lists. The revisions themselves have the rest.
const AUDITED_PATHS: usize = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Apply<'a> {
    /// Only list the changes.
    pub dry_run: bool,
    /// Remove the entities that an earlier document declared and this one omits.
    pub prune: bool,
    /// Apply only while the policy is at this revision. It is 0 before the first.
    pub if_revision: Option<u64>,
    /// Apply only if the changes have this digest, or there are none left to make.
    pub if_changes: Option<&'a str>,
}

#[derive(Clone, Debug)]
pub struct Applied {
    /// The revision that holds the document. After a dry run, the one still in force.
    pub revision: u64,
    pub changes: Changes,
    /// Stands for all the changes, listed or not.
    pub changes_digest: String,
    pub warnings: Vec<PolicyWarning>,
}

pub(crate) async fn apply(
    context: &Context,
    namespace: &Namespace,
    document: &Document,
    options: Apply<'_>,
) -> Result<Applied, Error> {
    for attempt in 0..MAX_ATTEMPTS {
        back_off(attempt).await;
        if let Some(applied) = try_apply(context, namespace, document, options).await? {
            return Ok(applied);
        }
    }
    Err(contended())
}

/// None if another change came first.
async fn try_apply(
    context: &Context,
    namespace: &Namespace,
    document: &Document,
    options: Apply<'_>,
) -> Result<Option<Applied>, Error> {
    let gate = context.store.gate(namespace).await?;
    let current = current_revision(context, namespace).await?;
    if options
        .if_revision
        .is_some_and(|expected| expected != current)
    {
        return Err(Error::RevisionMismatch { current });
    }
    let in_force = retrying(|| context.store.revision(namespace, current)).await?;
    let unchanged = in_force.clone().filter(|blob| blob.holds(document));
    let unfinished = gate
        .pending
        .as_ref()
        .filter(|pending| pending.published.is_some() && !options.dry_run);
    if let Some(other) = unfinished
        && (unchanged.as_ref() != Some(&other.document) || other.prune != options.prune)
    {
        let document = retrying(|| context.store.read_document(namespace, &other.document)).await?;
        finish_apply(context, namespace, &gate, &document).await?;
        return Ok(None);
    }

    // A document that is refused, or that changes nothing, is never announced.
    let mut diff = EntityDiff::read(context, namespace, document, options.prune).await?;
    diff.check()?;
    let places = Places::read(context, namespace, &document.policy, current).await?;
    places.check(context, namespace, &diff).await?;
    diff.find_edits(context, namespace, current).await?;
    let effects = Effects::of(context, namespace, in_force.as_ref(), &diff).await?;
    if options.dry_run {
        effects.require(options.if_changes)?;
        return Ok(Some(effects.at(current)));
    }
    if unfinished.is_some() {
        // It is in force already, so what is left to do needs no consent.
        if effects.changes.count > 0 {
            let audit = audit_apply(context, namespace, current, &effects.changes);
            context.store.record_audit(&audit).await?;
        }
        write_entities(context, namespace, &gate, &diff).await?;
        return Ok(Some(effects.at(current)));
    }
    effects.require(options.if_changes)?;
    let needs_no_revision = match unchanged {
        Some(_) => diff.is_empty(),
        // What `GET /policy` gives differs from the revision's own document by the edits since.
        None if current > 0 && effects.changes.count == 0 => {
            let declared = retrying(|| context.store.declared_by(namespace, current)).await?;
            diff.declares_what_is_left_of(&declared)
        }
        None => false,
    };
    if needs_no_revision {
        return Ok(Some(effects.at(current)));
    }
    drop(effects);
    drop(diff);

    let (revision, blob) = match unchanged {
        Some(blob) => (current, blob),
        None => (
            current + 1,
            context.store.write_document(namespace, document).await?,
        ),
    };
    let Some(gate) = context
        .store
        .announce(namespace, &gate, blob, options.prune, &context.principal)
        .await?
    else {
        return Ok(None);
    };
    let mut diff = EntityDiff::read(context, namespace, document, options.prune).await?;
    let checked = async {
        diff.check()?;
        places.check(context, namespace, &diff).await?;
        diff.find_edits(context, namespace, current).await?;
        let effects = Effects::of(context, namespace, in_force.as_ref(), &diff).await?;
        effects.require(options.if_changes)?;
        Ok::<_, Error>(effects)
    };
    let effects = match checked.await {
        Ok(effects) => effects,
        Err(error) => {
            context.store.end_apply(namespace, &gate).await?;
            return Err(error);
        }
    };
    let publication = Publication {
        document,
        replaced: Some(&effects.old_policy)
            .filter(|old| !diff.is_empty() && **old != document.policy),
        decimals: &places.all,
    };
    let audit = audit_apply(context, namespace, revision, &effects.changes);
    let Some(gate) = context
        .store
        .publish(namespace, &gate, current, revision, publication, &audit)
        .await?
    else {
        return Ok(None);
    };
    write_entities(context, namespace, &gate, &diff).await?;
    Ok(Some(effects.at(revision)))
}

/// What a document does to the one in force.
struct Effects {
    old_policy: Policy,
    changes: Changes,
    digest: String,
    warnings: Vec<PolicyWarning>,
}

impl Effects {
    async fn of(
        context: &Context,
        namespace: &Namespace,
        in_force: Option<&Blob>,
        diff: &EntityDiff<'_>,
    ) -> Result<Self, StoreError> {
        let old = policy_json(context, namespace, in_force).await?;
        let mut changes = diff.changes(&old);
        let old_policy = serde_json::from_str(old.get())
            .map_err(|cause| StoreError::Corrupt(format!("the policy in force: {cause}")))?;
        // In a first policy, it is no surprise that every limit is new.
        let warnings = in_force.map_or(vec![], |_| warnings(&old_policy, diff));
        changes.make_room(to_json(&warnings).get().len());
        Ok(Self {
            old_policy,
            changes,
            digest: diff.digest(&old),
            warnings,
        })
    }

    /// With nothing left to change any digest will do, so that a call whose reply was lost can be repeated.
    fn require(&self, digest: Option<&str>) -> Result<(), Error> {
        if self.changes.count > 0 && digest.is_some_and(|digest| digest != self.digest) {
            return Err(Error::OtherChanges);
        }
        Ok(())
    }

    fn at(self, revision: u64) -> Applied {
        Applied {
            revision,
            changes: self.changes,
            changes_digest: self.digest,
            warnings: self.warnings,
        }
    }
}

fn audit_apply(
    context: &Context,
    namespace: &Namespace,
    revision: u64,
    changes: &Changes,
) -> Audit {
    let paths: Vec<_> = changes
        .listed
        .iter()
        .take(AUDITED_PATHS)
        .map(|change| change.path.clone())
        .collect();
    let details = AuditDetails {
        revision: Some(revision),
        change_count: Some(changes.count),
        paths: Some(paths),
        ..AuditDetails::default()
    };
    audit_entry(context, namespace, Action::ApplyPolicy, None, details)
}
