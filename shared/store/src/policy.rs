//! A namespace's policy: a small head that moves, and immutable text that it points at.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use sha2::{Digest, Sha256};
use weir_rules::{Document, Namespace, Policy};

use crate::expression::Update;
use crate::item::{Attributes, Item, Key, join, json, number, text};
use crate::marker::hex;
use crate::table::outlasting_conflicts;
use crate::{Audit, Blocks, Gate, Read, Store, StoreError, retrying};

/// What limiters read: the head, and the policy without its entities.
const POLICY: &str = "policy";
/// What only administrators read: an item for each revision, and the whole documents.
const REVISION: &str = "revision";

/// A policy this short costs a new instance no read of its own, and keeps the head within one read unit.
const INLINE_BYTES: usize = 2500;

/// An item holds at most 400 KB.
const CHUNK_BYTES: usize = 350_000;

/// Which policy is in force. Every limiter reads it every few seconds, so it stays small.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Head {
    /// 0 until a policy is applied.
    pub revision: u64,
    /// The revision changes both the policy and some entities, and those are not all written yet.
    pub applying: bool,
    /// The blocks that cover every entity.
    pub blocks: Blocks,
    /// Set before the first entity item is written, and for good. Until then limiters need read none.
    pub has_entities: bool,
    policy: Option<Blob>,
}

impl Head {
    pub(crate) fn key(namespace: &Namespace) -> Key {
        Key::new(POLICY, &[namespace], "head")
    }

    fn decode(item: &Item) -> Result<Self, StoreError> {
        item.check_format()?;
        let revision = item.optional("revision")?.unwrap_or(0);
        Ok(Self {
            revision,
            applying: item.optional("applying")? == Some(revision),
            blocks: Blocks::decode(item)?,
            has_entities: item.contains_key("has_entities"),
            policy: item.json("policy")?,
        })
    }
}

/// What an apply puts in force.
pub struct Publication<'a> {
    pub document: &'a Document,
    /// The policy before it, if the apply changes both that and some entities. Until those are written, their records
    /// belong with this one.
    pub replaced: Option<&'a Policy>,
}

/// JSON in chunks. They are addressed by its digest, so writers can only ever share a key to store the same text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blob {
    digest: String,
    chunks: usize,
    /// The text itself, in place of chunks, if it is short.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    inline: String,
}

impl Blob {
    pub fn holds(&self, document: &Document) -> bool {
        serde_json::to_vec(document).is_ok_and(|whole| hex(&Sha256::digest(whole)) == self.digest)
    }

    fn key(&self, kind: &str, namespace: &Namespace, chunk: usize) -> Key {
        Key::new(
            kind,
            &[namespace],
            join(&["text", &self.digest, &chunk.to_string()]),
        )
    }
}

fn revision_key(namespace: &Namespace, revision: u64) -> Key {
    Key::new(
        REVISION,
        &[namespace],
        join(&["number", &format!("{revision:020}")]),
    )
}

impl Store {
    pub async fn head(&self, namespace: &Namespace, read: Read) -> Result<Head, StoreError> {
        self.get(&Head::key(namespace), read)
            .await?
            .as_ref()
            .map_or(Ok(Head::default()), Head::decode)
    }

    /// Comes before any write to an entity item. It retries by itself.
    pub(crate) async fn expect_entities(&self, namespace: &Namespace) -> Result<(), StoreError> {
        if !retrying(|| self.head(namespace, Read::Consistent))
            .await?
            .has_entities
        {
            let mut update = Update::new(Head::key(namespace));
            update.set("has_entities", number(1));
            retrying(|| self.update(update.clone())).await?;
        }
        Ok(())
    }

    /// The [`Document::shared_policy`] that a head points at, if a policy was ever applied.
    pub async fn policy(
        &self,
        namespace: &Namespace,
        head: &Head,
    ) -> Result<Option<Policy>, StoreError> {
        let Some(blob) = &head.policy else {
            return Ok(None);
        };
        self.read_blob(POLICY, namespace, blob).await.map(Some)
    }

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

    /// Stores a document's text, which nothing points at yet. It retries by itself.
    pub async fn write_document(
        &self,
        namespace: &Namespace,
        document: &Document,
    ) -> Result<Blob, StoreError> {
        self.write_blob(REVISION, namespace, document).await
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
        let Publication { document, replaced } = publication;
        let mut published = gate.clone();
        let Some(pending) = &mut published.pending else {
            return Ok(None);
        };
        pending.published = Some(revision);
        let mut mark = gate.same_turn(namespace);
        mark.set("published", number(revision));
        let mut updates = vec![mark];

        if !document.entities.is_empty() {
            self.expect_entities(namespace).await?;
        }
        let mut head = Update::new(Head::key(namespace));
        match current {
            0 => head.require_absent("revision"),
            _ => head.require("revision", "=", number(current)),
        }
        if revision > current {
            head.set("revision", number(revision));
            let mut policy = document.shared_policy();
            if let Some(replaced) = replaced {
                policy.remember_plans_of(replaced);
            }
            head.set(
                "policy",
                json(&self.write_blob(POLICY, namespace, &policy).await?),
            );
            head.set_or_remove("applying", replaced.map(|_| number(revision)));
            let mut entry = Update::new(revision_key(namespace, revision));
            entry.set("document", json(&pending.document));
            updates.push(entry);
        }
        updates.push(head);
        Ok(self.audited(updates, audit).await?.then_some(published))
    }

    /// Tells limiters that a revision's entities are all written. It retries by itself.
    pub async fn mark_applied(
        &self,
        namespace: &Namespace,
        revision: u64,
    ) -> Result<(), StoreError> {
        let mut head = Update::new(Head::key(namespace));
        head.require("applying", "=", number(revision));
        head.remove("applying");
        outlasting_conflicts(|| self.update(head.clone()))
            .await
            .map(drop)
    }

    async fn write_blob(
        &self,
        kind: &str,
        namespace: &Namespace,
        value: &impl Serialize,
    ) -> Result<Blob, StoreError> {
        let whole = serde_json::to_string(value)
            .map_err(|error| StoreError::Rejected(error.to_string()))?;
        let (inline, mut rest) = if whole.len() <= INLINE_BYTES {
            (whole.clone(), "")
        } else {
            (String::new(), whole.as_str())
        };
        let mut chunks = vec![];
        while !rest.is_empty() {
            let (chunk, after) = rest.split_at(rest.floor_char_boundary(CHUNK_BYTES));
            chunks.push(chunk);
            rest = after;
        }
        let digest = hex(&Sha256::digest(&whole));
        let blob = Blob {
            digest,
            chunks: chunks.len(),
            inline,
        };
        // One at a time: they share a partition, and each takes a third of its write units for a second.
        for (position, chunk) in chunks.into_iter().enumerate() {
            let mut update = Update::new(blob.key(kind, namespace, position));
            update.set("text", text(chunk));
            retrying(|| self.update(update.clone())).await?;
        }
        Ok(blob)
    }

    async fn read_blob<T: DeserializeOwned>(
        &self,
        kind: &str,
        namespace: &Namespace,
        blob: &Blob,
    ) -> Result<T, StoreError> {
        let corrupt = |cause: &str| {
            StoreError::Corrupt(format!("{kind} {} of {namespace}: {cause}", blob.digest))
        };
        let keys: Vec<_> = (0..blob.chunks)
            .map(|chunk| blob.key(kind, namespace, chunk))
            .collect();
        let mut whole = blob.inline.clone();
        for item in try_join_all(keys.iter().map(|key| self.get(key, Read::Consistent))).await? {
            let item = item.ok_or_else(|| corrupt("a chunk is missing"))?;
            item.check_format()?;
            whole += &item.required::<String>("text")?;
        }
        serde_json::from_str(&whole).map_err(|error| corrupt(&error.to_string()))
    }
}
