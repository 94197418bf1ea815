//! Markers: each stands for a change that must apply exactly once, and is written in one transaction with it.

use sha2::{Digest, Sha256};
use weir_rules::{Namespace, Time};

use crate::expression::Update;
use crate::item::{Attributes, Item, Key, NEW_FORMAT, expiry, hex, number, text};
use crate::table::UpdateStatus;
use crate::{Audit, BucketItem, Read, Store, StoreError, Write};

#[derive(Clone, Debug, PartialEq)]
pub struct MarkerId(Key);

impl MarkerId {
    /// `parts` say what the change is. They are hashed, so they can be any bytes.
    pub fn new(namespace: &Namespace, parts: &[&[u8]]) -> Self {
        let mut hash = Sha256::new();
        for part in parts {
            hash.update((part.len() as u64).to_be_bytes());
            hash.update(part);
        }
        Self(Key::new(
            "marker",
            &[namespace, &hex(&hash.finalize())],
            "marker",
        ))
    }
}

/// Tells one request from another that reuses its marker.
pub fn digest(request: &impl serde::Serialize) -> String {
    hex(&Sha256::digest(serde_json::to_vec(request).unwrap_or_default())[..16])
}

#[derive(Clone, Debug, PartialEq)]
pub struct Marker {
    pub digest: String,
    /// Tells the call that wrote it from one that repeats it.
    pub writer: u64,
    /// What a repeat is answered with.
    pub reply: String,
    /// DynamoDB deletes items late, so this is checked as well.
    pub expires_at: Time,
    /// Version 0.1 would misread it.
    pub is_new: bool,
    /// The writer of an earlier marker that this one may take the place of. It is not stored.
    pub replaces: Option<u64>,
}

impl Marker {
    fn decode(item: &Item) -> Result<Self, StoreError> {
        item.check_format()?;
        let expires_at = Time::from_millis(item.required("expires_at")?);
        Ok(Self {
            digest: item.required("digest")?,
            writer: item.required("writer")?,
            reply: item.required("reply")?,
            expires_at,
            is_new: item.required::<u32>("format")? == NEW_FORMAT,
            replaces: None,
        })
    }
}

/// What came of a transaction with a marker.
#[derive(Debug)]
pub enum Marked {
    Applied,
    /// Nothing was applied now, because this marker was there.
    Already(Marker),
    /// Another transaction is writing the marker.
    Contended,
    /// Nothing was applied. For each write in order: the item that its condition failed on, what blocked it, or nothing.
    Failed(Vec<Option<Result<Option<BucketItem>, StoreError>>>),
}

impl Store {
    pub async fn marker(&self, id: &MarkerId, now: Time) -> Result<Option<Marker>, StoreError> {
        let marker = self
            .get(&id.0, Read::Consistent)
            .await?
            .as_ref()
            .map(Marker::decode)
            .transpose()?;
        Ok(marker.filter(|marker| marker.expires_at > now))
    }

    /// Applies the writes and the marker together, unless the marker is there. It is safe to send again.
    pub async fn commit(
        &self,
        id: &MarkerId,
        marker: &Marker,
        writes: &[&Write],
        audit: Option<&Audit>,
        now: Time,
    ) -> Result<Marked, StoreError> {
        let mut marker_update = Update::in_format(id.0.clone(), marker.is_new);
        match marker.replaces {
            Some(writer) => marker_update.require_absent_or("writer", "=", number(writer)),
            None => marker_update.require_absent_or("expires_at", "<=", number(now.millis())),
        }
        marker_update.set("digest", text(&marker.digest));
        marker_update.set("writer", number(marker.writer));
        marker_update.set("reply", text(&marker.reply));
        marker_update.set("expires_at", number(marker.expires_at.millis()));
        marker_update.set("ttl", expiry(marker.expires_at));
        let updates = writes
            .iter()
            .map(|write| write.update())
            .chain([marker_update])
            .chain(audit.into_iter().flat_map(Audit::updates))
            .collect();
        let mut statuses = match self.transact_each(updates).await {
            Ok(None) => return Ok(Marked::Applied),
            Ok(Some(statuses)) => statuses,
            // Some partition is at its limit, and the error does not say whose.
            Err(StoreError::Throttled { hot_key: true }) if !writes.is_empty() => {
                return Ok(Marked::Failed(vec![
                    Some(Err(
                        StoreError::ThrottledInTransaction
                    ));
                    writes.len()
                ]));
            }
            Err(error) => return Err(error),
        };
        for (position, status) in statuses
            .split_off(writes.len().min(statuses.len()))
            .into_iter()
            .enumerate()
        {
            match status {
                UpdateStatus::Refused(Some(item)) if position == 0 => {
                    return Ok(Marked::Already(Marker::decode(&item)?));
                }
                UpdateStatus::Blocked(StoreError::Conflict) => return Ok(Marked::Contended),
                UpdateStatus::Blocked(error) => return Err(error),
                UpdateStatus::Refused(_) => {
                    return Err(StoreError::Corrupt(
                        "a transaction failed without saying on what".into(),
                    ));
                }
                UpdateStatus::Fine => {}
            }
        }
        let failure = |status| match status {
            UpdateStatus::Fine => Ok(None),
            UpdateStatus::Refused(item) => Ok(Some(Ok(Option::as_ref(&item)
                .map(BucketItem::decode)
                .transpose()?))),
            UpdateStatus::Blocked(StoreError::Throttled { .. }) => {
                Ok(Some(Err(StoreError::ThrottledInTransaction)))
            }
            UpdateStatus::Blocked(error) => Ok(Some(Err(error))),
        };
        statuses
            .into_iter()
            .map(failure)
            .collect::<Result<_, _>>()
            .map(Marked::Failed)
    }
}
