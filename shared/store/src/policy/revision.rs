//! Every document that was applied, by its number, and the write that puts a new one in force.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use weir_rules::{Decimals, Document, Id, Namespace, Policy};

use super::head::POLICY;
use super::namespaces::LISTING;
use super::text::encode;
use crate::expression::Update;
use crate::item::{Attributes, Key, join, json, number, text};
use crate::{Audit, Blob, Gate, Head, INDEX, Read, Store, StoreError};

/// What only administrators read: an item for each revision, and the whole documents.
pub(super) const REVISION: &str = "revision";

/// What an apply puts in force.
pub struct Publication<'a> {
    pub document: &'a Document,
    /// The policy before it, if the apply changes both that and some entities. Until those are written, their records
    /// belong with this one.
    pub replaced: Option<&'a Policy>,
    /// The places of every unit that has any, in this document or an earlier one.
    pub decimals: &'a Decimals,
}

fn revision_key(namespace: &Namespace, revision: u64) -> Key {
    Key::new(
        REVISION,
        &[namespace],
        join(&["number", &format!("{revision:020}")]),
    )
}

impl Store {
    /// The whole document that was applied as this revision.
    pub async fn document(
        &self,
        namespace: &Namespace,
        revision: u64,
    ) -> Result<Option<Document>, StoreError> {
        let Some(blob) = self.revision(namespace, revision).await? else {
            return Ok(None);
        };
        self.read_document(namespace, &blob).await.map(Some)
    }

    /// Where a revision's document is.
    pub async fn revision(
        &self,
        namespace: &Namespace,
        revision: u64,
    ) -> Result<Option<Blob>, StoreError> {
        let Some(item) = self
            .get(&revision_key(namespace, revision), Read::Consistent)
            .await?
        else {
            return Ok(None);
        };
        item.check_format()?;
        item.required_json("document").map(Some)
    }

    pub async fn read_document(
        &self,
        namespace: &Namespace,
        blob: &Blob,
    ) -> Result<Document, StoreError> {
        self.read_blob(REVISION, namespace, blob).await
    }

    /// A document without its entities, left as JSON, which takes far less memory.
    pub async fn read_policy_of(
        &self,
        namespace: &Namespace,
        blob: &Blob,
    ) -> Result<Box<RawValue>, StoreError> {
        let mut keys: BTreeMap<String, Box<RawValue>> =
            self.read_blob(REVISION, namespace, blob).await?;
        keys.remove("entities");
        to_raw_value(&keys).map_err(|error| StoreError::Corrupt(error.to_string()))
    }

    /// The records that a revision declared, left as JSON. A revision that does not exist declared none.
    pub async fn declared_by(
        &self,
        namespace: &Namespace,
        revision: u64,
    ) -> Result<BTreeMap<Id, Box<RawValue>>, StoreError> {
        #[derive(Deserialize)]
        struct Declared {
            #[serde(default)]
            entities: BTreeMap<Id, Box<RawValue>>,
        }
        let Some(blob) = self.revision(namespace, revision).await? else {
            return Ok(BTreeMap::new());
        };
        let declared: Declared = self.read_blob(REVISION, namespace, &blob).await?;
        Ok(declared.entities)
    }

    /// Stores a document's text, which nothing points at yet. It retries by itself.
    pub async fn write_document(
        &self,
        namespace: &Namespace,
        document: &Document,
    ) -> Result<Blob, StoreError> {
        let text = encode(document, document.uses_new_keys());
        self.write_blob(REVISION, namespace, text).await
    }

    /// Puts the gate's apply in force: as the revision after `current`, which is 0 for none, or as `current` itself
    /// if that holds the same document. Gives the gate as it then is, or none if the gate or the head has moved on.
    /// It retries by itself, and leaves the entities' own items to the caller.
    pub async fn publish(
        &self,
        namespace: &Namespace,
        gate: &Gate,
        current: u64,
        revision: u64,
        publication: Publication<'_>,
        audit: &Audit,
    ) -> Result<Option<Gate>, StoreError> {
        let Publication {
            document,
            replaced,
            decimals,
        } = publication;
        let mut published = gate.clone();
        let Some(pending) = &mut published.pending else {
            return Ok(None);
        };
        pending.published = Some(revision);
        let mut gate_update = gate.same_turn(namespace);
        gate_update.set("published", number(revision));
        let mut updates = vec![gate_update];

        if !document.entities.is_empty() {
            self.expect_entities(namespace).await?;
        }
        let mut head = Update::new(Head::key(namespace));
        match current {
            0 => head.require_absent("revision"),
            _ => head.require("revision", "=", number(current)),
        }
        head.set(INDEX, text(LISTING));
        if revision > current {
            head.set("revision", number(revision));
            let mut policy = document.shared_policy();
            if let Some(replaced) = replaced {
                policy.remember_plans_of(replaced);
            }
            let text = encode(&policy, policy.uses_new_keys());
            head.set(
                "policy",
                json(&self.write_blob(POLICY, namespace, text).await?),
            );
            if !decimals.is_empty() {
                head.set("decimals", json(decimals));
            }
            head.set_or_remove("applying", replaced.map(|_| number(revision)));
            let mut entry = Update::new(revision_key(namespace, revision));
            entry.set("document", json(&pending.document));
            updates.push(entry);
        }
        updates.push(head);
        Ok(self.audited(updates, audit).await?.then_some(published))
    }
}
