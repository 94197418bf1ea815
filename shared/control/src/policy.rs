//! Applying a policy document, and reading it back.
//!
//! An apply announces its document on the gate, checks it against the stored entities, moves the head, writes the
//! entities and ends. Edits check themselves against an announced document, so the check still holds for the writes.
//! Once the head has moved, whoever needs the apply to be over finishes it.

use futures_util::{TryStreamExt, stream::FuturesUnordered};
use serde::Serialize;
use serde_json::{json, value::RawValue};
use weir_rules::{Document, Namespace, Policy};
use weir_store::{Audit, Blob, Gate, Publication, Read, StoreError, retrying};

use crate::change::text;
use crate::survey::Survey;
use crate::{Changes, Control, Error, MAX_RACES, back_off, contended};

const CONCURRENT_WRITES: usize = 32;

/// How many changed paths an audit entry lists. The revisions themselves have the rest.
const AUDITED_PATHS: usize = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Apply {
    /// Only list the changes.
    pub dry_run: bool,
    /// Remove the entities that an earlier document declared and this one omits.
    pub prune: bool,
    /// Apply only while the policy is at this revision. It is 0 before the first.
    pub if_revision: Option<u64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Applied {
    /// The revision that holds the document. After a dry run, the one still in force.
    pub revision: u64,
    #[serde(flatten)]
    pub changes: Changes,
}

impl Control {
    /// The document of a revision, by default the one in force. Revision 0 is the deployment's default.
    pub async fn policy(
        &self,
        namespace: &Namespace,
        revision: Option<u64>,
    ) -> Result<Option<(u64, Document)>, Error> {
        let revision = match revision {
            Some(revision) => revision,
            None => self.revision(namespace).await?,
        };
        Ok(self
            .document(namespace, revision)
            .await?
            .map(|document| (revision, document)))
    }

    /// Makes a document the namespace's policy. If this fails midway, the same call again finishes the job.
    pub async fn apply(
        &self,
        namespace: &Namespace,
        document: Document,
        options: Apply,
    ) -> Result<Applied, Error> {
        for attempt in 0..MAX_RACES {
            back_off(attempt).await;
            if let Some(applied) = self.try_apply(namespace, &document, options).await? {
                return Ok(applied);
            }
        }
        Err(contended())
    }

    /// None if another change came first.
    async fn try_apply(
        &self,
        namespace: &Namespace,
        document: &Document,
        options: Apply,
    ) -> Result<Option<Applied>, Error> {
        let gate = self.store.gate(namespace).await?;
        let current = self.revision(namespace).await?;
        if options
            .if_revision
            .is_some_and(|expected| expected != current)
        {
            return Err(Error::RevisionMismatch { current });
        }
        let in_force = retrying(|| self.store.revision(namespace, current)).await?;
        let unchanged = in_force.clone().filter(|blob| blob.holds(document));
        let unfinished = gate
            .pending
            .as_ref()
            .filter(|pending| pending.published.is_some() && !options.dry_run);
        if let Some(other) = unfinished
            && (unchanged.as_ref() != Some(&other.document) || other.prune != options.prune)
        {
            let document =
                retrying(|| self.store.read_document(namespace, &other.document)).await?;
            self.finish(namespace, &gate, &document).await?;
            return Ok(None);
        }

        // A document that is refused, or that changes nothing, is never announced.
        let survey = self.survey(namespace, document, options.prune).await?;
        survey.check()?;
        if options.dry_run || unfinished.is_some() || (unchanged.is_some() && survey.is_settled()) {
            let changes = survey.changes(&self.policy_in(namespace, in_force.as_ref()).await?);
            if unfinished.is_some() {
                if changes.count > 0 {
                    self.store
                        .record_audit(&self.audit_apply(namespace, current, &changes))
                        .await?;
                }
                self.write_entities(namespace, &gate, &survey).await?;
            }
            return Ok(Some(Applied {
                revision: current,
                changes,
            }));
        }
        drop(survey);

        let (revision, blob) = match unchanged {
            Some(blob) => (current, blob),
            None => (
                current + 1,
                self.store.write_document(namespace, document).await?,
            ),
        };
        let Some(gate) = self
            .store
            .announce(namespace, &gate, blob, options.prune)
            .await?
        else {
            return Ok(None);
        };
        let survey = self.survey(namespace, document, options.prune).await?;
        if let Err(mistakes) = survey.check() {
            self.store.end_apply(namespace, &gate).await?;
            return Err(mistakes.into());
        }
        let old = self.policy_in(namespace, in_force.as_ref()).await?;
        let changes = survey.changes(&old);
        let replaced = (!survey.is_settled())
            .then(|| serde_json::from_str::<Policy>(old.get()))
            .transpose();
        let replaced = replaced
            .map_err(|cause| StoreError::Corrupt(format!("revision {current}: {cause}")))?;
        let publication = Publication {
            document,
            replaced: replaced.as_ref().filter(|old| **old != document.policy),
        };
        let audit = self.audit_apply(namespace, revision, &changes);
        let Some(gate) = self
            .store
            .publish(namespace, &gate, current, revision, publication, &audit)
            .await?
        else {
            return Ok(None);
        };
        self.write_entities(namespace, &gate, &survey).await?;
        Ok(Some(Applied { revision, changes }))
    }

    fn audit_apply(&self, namespace: &Namespace, revision: u64, changes: &Changes) -> Audit {
        let paths: Vec<_> = changes
            .listed
            .iter()
            .take(AUDITED_PATHS)
            .map(|change| &change.path)
            .collect();
        let details = json!({"revision": revision, "change_count": changes.count, "paths": paths});
        self.audit(namespace, "apply-policy", None, details)
    }

    /// Writes what the gate's published apply has left. Its own caller may be gone, or still at work.
    pub(crate) async fn finish(
        &self,
        namespace: &Namespace,
        gate: &Gate,
        document: &Document,
    ) -> Result<(), Error> {
        let prune = gate.pending.as_ref().is_some_and(|pending| pending.prune);
        self.write_entities(
            namespace,
            gate,
            &self.survey(namespace, document, prune).await?,
        )
        .await
    }

    /// Makes the survey's writes for the gate's published apply, and ends it.
    async fn write_entities(
        &self,
        namespace: &Namespace,
        gate: &Gate,
        survey: &Survey<'_>,
    ) -> Result<(), Error> {
        let written = async {
            // A survey that ran past the apply's end would take later changes for work left to do.
            // And version 0.1 moves the head without the gate.
            if self.store.gate(namespace).await? == *gate
                && Some(self.revision(namespace).await?) == gate.published()
            {
                for wave in survey.waves() {
                    let mut writes = FuturesUnordered::new();
                    for id in wave {
                        if writes.len() == CONCURRENT_WRITES {
                            writes.try_next().await?;
                        }
                        let record = survey.document.entities.get(id);
                        writes.push(self.store.declare_entity(
                            namespace,
                            id,
                            survey.old_parent(id),
                            record,
                            gate,
                        ));
                    }
                    while writes.try_next().await?.is_some() {}
                }
                self.store
                    .mark_applied(namespace, gate.published().unwrap_or_default())
                    .await?;
            }
            self.store.end_apply(namespace, gate).await
        };
        let written = written.await;
        self.limiter.forget(namespace);
        Ok(written?)
    }

    /// The policy of a stored document or, with none, the one before any.
    async fn policy_in(
        &self,
        namespace: &Namespace,
        document: Option<&Blob>,
    ) -> Result<Box<RawValue>, StoreError> {
        match document {
            Some(blob) => retrying(|| self.store.read_policy_of(namespace, blob)).await,
            None => Ok(text(
                &self
                    .limiter
                    .settings()
                    .policy_before_any(namespace)
                    .unwrap_or_default(),
            )),
        }
    }

    async fn revision(&self, namespace: &Namespace) -> Result<u64, StoreError> {
        Ok(retrying(|| self.store.head(namespace, Read::Consistent))
            .await?
            .revision)
    }

    /// The policy in force, without its entities.
    pub(crate) async fn shared_policy(&self, namespace: &Namespace) -> Result<Policy, StoreError> {
        let head = retrying(|| self.store.head(namespace, Read::Consistent)).await?;
        let stored = retrying(|| self.store.policy(namespace, &head)).await?;
        Ok(stored
            .or_else(|| self.limiter.settings().policy_before_any(namespace))
            .unwrap_or_default())
    }

    async fn document(
        &self,
        namespace: &Namespace,
        revision: u64,
    ) -> Result<Option<Document>, StoreError> {
        if revision > 0 {
            return retrying(|| self.store.document(namespace, revision)).await;
        }
        Ok(self
            .limiter
            .settings()
            .policy_before_any(namespace)
            .map(|policy| Document {
                policy,
                ..Document::default()
            }))
    }
}
