//! Applying a policy document, and reading it back.
//!
//! The head moves first, which orders concurrent applies. The entities follow, each write stamped with that revision.

use std::collections::BTreeMap;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde_json::json;
use weir_document::{check_entities, lineage, path_to};
use weir_rules::{Document, Entity, Id, Namespace, Policy};
use weir_store::{EntityItem, Read, StoreError, retrying};

use crate::{Change, Control, Error, MAX_RACES, change, contended};

const CONCURRENT_WRITES: usize = 32;

/// How many changed paths an audit entry lists. The revisions themselves have the rest.
const AUDITED_PATHS: usize = 20;

type Stored = BTreeMap<Id, EntityItem>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Apply {
    /// Only list the changes.
    pub dry_run: bool,
    /// Remove the entities that an earlier document declared and this one omits.
    pub prune: bool,
    /// Apply only while the policy is at this revision. It is 0 before the first.
    pub if_revision: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Applied {
    /// The revision that holds the document. After a dry run, the one still in force.
    pub revision: u64,
    pub changes: Vec<Change>,
}

impl Control {
    /// The document of a revision, by default the one in force. Revision 0 is the deployment's default.
    pub async fn policy(&self, namespace: &Namespace, revision: Option<u64>) -> Result<Option<(u64, Document)>, Error> {
        let revision = match revision {
            Some(revision) => revision,
            None => self.revision(namespace).await?,
        };
        Ok(self.document(namespace, revision).await?.map(|document| (revision, document)))
    }

    /// Makes a document the namespace's policy. If this fails midway, the same call again finishes the job.
    pub async fn apply(&self, namespace: &Namespace, document: Document, options: Apply) -> Result<Applied, Error> {
        for _ in 0..MAX_RACES {
            let current = self.revision(namespace).await?;
            if options.if_revision.is_some_and(|expected| expected != current) {
                return Err(Error::RevisionMismatch { current });
            }
            let old = self.document(namespace, current).await?.unwrap_or_default();
            let stored = self.store.entities(namespace).await?;
            check_kept(&document, &stored, options.prune)?;
            let changes = changes(&old, &document, &stored, options.prune);
            if options.dry_run {
                return Ok(Applied { revision: current, changes });
            }

            let paths: Vec<_> = changes.iter().take(AUDITED_PATHS).map(|change| &change.path).collect();
            let audit = |revision: u64| {
                self.audit(
                    namespace,
                    "apply-policy",
                    None,
                    json!({"revision": revision, "change_count": changes.len(), "paths": paths}),
                )
            };
            let (revision, stored) = if current > 0 && old == document {
                if !changes.is_empty() {
                    self.store.record_audit(&audit(current)).await?;
                }
                (current, stored)
            } else if self.store.publish(namespace, current, &document, &audit(current + 1)).await? {
                // An older apply may have written entities until the head moved.
                (current + 1, self.store.entities(namespace).await?)
            } else {
                continue;
            };
            let written = self.write_entities(namespace, revision, &document, &stored, options.prune).await;
            self.limiter.forget(namespace);
            written?;
            self.catch_up(namespace, revision).await?;
            return Ok(Applied { revision, changes });
        }
        Err(contended())
    }

    async fn revision(&self, namespace: &Namespace) -> Result<u64, StoreError> {
        Ok(retrying(|| self.store.head(namespace, Read::Consistent)).await?.revision)
    }

    /// The policy in force, without its entities.
    pub(crate) async fn shared_policy(&self, namespace: &Namespace) -> Result<Policy, StoreError> {
        let head = retrying(|| self.store.head(namespace, Read::Consistent)).await?;
        let stored = retrying(|| self.store.policy(namespace, &head)).await?;
        Ok(stored.or_else(|| self.limiter.settings().policy_before_any(namespace)).unwrap_or_default())
    }

    async fn document(&self, namespace: &Namespace, revision: u64) -> Result<Option<Document>, StoreError> {
        if revision > 0 {
            return retrying(|| self.store.document(namespace, revision)).await;
        }
        Ok(self
            .limiter
            .settings()
            .policy_before_any(namespace)
            .map(|policy| Document { policy, ..Document::default() }))
    }

    async fn write_entities(
        &self,
        namespace: &Namespace,
        revision: u64,
        document: &Document,
        stored: &Stored,
        prune: bool,
    ) -> Result<(), StoreError> {
        // Parents go before their children, and removals last.
        let mut waves = BTreeMap::<_, Vec<_>>::new();
        for (id, record) in differences(document, stored, prune) {
            let wave = waves.entry((record.is_none(), lineage(document, id).count())).or_default();
            wave.push(retrying(move || self.store.declare_entity(namespace, id, record, revision)));
        }
        for writes in waves.into_values() {
            stream::iter(writes).buffer_unordered(CONCURRENT_WRITES).try_collect::<Vec<_>>().await?;
        }
        Ok(())
    }

    /// A later apply skips an entity that looks right, leaving no stamp to stop this one's late write. Mend those.
    async fn catch_up(&self, namespace: &Namespace, mut revision: u64) -> Result<(), Error> {
        for _ in 0..MAX_RACES {
            let latest = self.revision(namespace).await?;
            if latest == revision {
                return Ok(());
            }
            revision = latest;
            let document = self.document(namespace, revision).await?.unwrap_or_default();
            let stored = self.store.entities(namespace).await?;
            self.write_entities(namespace, revision, &document, &stored, false).await?;
        }
        Err(contended())
    }
}

/// The stored records that a document does not mention, and whether an earlier one declared each.
fn omitted<'a>(document: &Document, stored: &'a Stored) -> impl Iterator<Item = (&'a Id, &'a Entity, bool)> {
    let omitted = stored.iter().filter(|(id, _)| !document.entities.contains_key(*id));
    omitted.filter_map(|(id, item)| Some((id, item.record.as_ref()?, item.declared)))
}

/// Entities that stay behind must suit the new policy too, and may be parents of its own.
fn check_kept(document: &Document, stored: &Stored, prune: bool) -> Result<(), Error> {
    let kept = omitted(document, stored).filter(|&(_, _, declared)| !(prune && declared));
    Ok(check_entities(&document.policy, document.entities.iter().chain(kept.map(|(id, record, _)| (id, record))))?)
}

/// The entities to write, each with its new record or with none.
fn differences<'a>(document: &'a Document, stored: &'a Stored, prune: bool) -> BTreeMap<&'a Id, Option<&'a Entity>> {
    let is_stored = |id, record| stored.get(id).is_some_and(|item| item.declared && item.record.as_ref() == record);
    let declared = document.entities.iter().map(|(id, record)| (id, Some(record)));
    let pruned = omitted(document, stored).filter(|&(_, _, declared)| prune && declared).map(|(id, ..)| (id, None));
    declared.filter(|&(id, record)| !is_stored(id, record)).chain(pruned).collect()
}

fn changes(old: &Document, new: &Document, stored: &Stored, prune: bool) -> Vec<Change> {
    let mut changes = change::between("", Some(&old.policy), Some(&new.policy));
    for (id, record) in differences(new, stored, prune) {
        let before = stored.get(id).and_then(|item| item.record.as_ref());
        changes.extend(change::between(&path_to("entities", id), before, record));
    }
    changes
}
