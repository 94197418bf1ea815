//! The text of a policy or a document, which may be too long for one item.

use futures_util::future::try_join_all;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use weir_rules::{Document, Namespace};

use super::text::{decode, encode};
use crate::expression::Update;
use crate::item::{Attributes, Key, hex, join, text};
use crate::{Read, Store, StoreError, retrying};

/// A policy this short costs a new instance no read of its own, and keeps the head within one read unit.
const INLINE_BYTES: usize = 2500;

/// An item holds at most 400 KB.
const CHUNK_BYTES: usize = 350_000;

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
    /// In place of a policy while its namespace is imported. No release can read it, so none decides or charges there.
    pub(crate) fn importing() -> Self {
        Self {
            digest: "importing".into(),
            chunks: 0,
            inline: "the namespace is being imported".into(),
        }
    }

    pub fn holds(&self, document: &Document) -> bool {
        hex(&Sha256::digest(encode(document, document.uses_new_keys()))) == self.digest
    }

    fn key(&self, kind: &str, namespace: &Namespace, chunk: usize) -> Key {
        Key::new(
            kind,
            &[namespace],
            join(&["text", &self.digest, &chunk.to_string()]),
        )
    }
}

impl Store {
    pub(super) async fn write_blob(
        &self,
        kind: &str,
        namespace: &Namespace,
        whole: String,
    ) -> Result<Blob, StoreError> {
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

    pub(super) async fn read_blob<T: DeserializeOwned>(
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
        decode(&whole).map_err(|error| corrupt(&error.to_string()))
    }
}
