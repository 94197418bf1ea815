//! A namespace's keys for signing leases.

use serde::{Deserialize, Serialize};
use weir_rules::{Namespace, Time};

use crate::expression::Update;
use crate::item::{Attributes, Item, Key, json, number};
use crate::{Audit, Read, Store, StoreError, Written};

/// Newest first. The first signs, and all verify.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SigningKeys(pub Vec<SigningKey>);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SigningKey {
    /// Counts up from 1.
    pub number: u32,
    pub secret: [u8; 32],
    pub created_at: Time,
}

impl std::fmt::Debug for SigningKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "signing key {}", self.number)
    }
}

impl SigningKeys {
    pub fn newest(&self) -> u32 {
        self.0.first().map_or(0, |key| key.number)
    }

    fn decode(item: Option<Item>) -> Result<Self, StoreError> {
        let Some(item) = item else {
            return Ok(Self::default());
        };
        item.check_format()?;
        Ok(Self(item.json("keys")?.unwrap_or_default()))
    }

    /// The update that stores these keys, if the newest stored is the one before theirs.
    fn update(&self, namespace: &Namespace) -> Update {
        let mut update = Update::new(key(namespace));
        update.require_absent_or("newest", "=", number(self.newest().saturating_sub(1)));
        update.set("newest", number(self.newest()));
        update.set("keys", json(&self.0));
        update
    }
}

fn key(namespace: &Namespace) -> Key {
    Key::new("keys", &[namespace], "keys")
}

impl Store {
    pub async fn signing_keys(&self, namespace: &Namespace) -> Result<SigningKeys, StoreError> {
        SigningKeys::decode(self.get(&key(namespace), Read::Consistent).await?)
    }

    /// Stores keys that have one new. False if another got there first. It retries by itself.
    pub async fn rotate_signing_keys(
        &self,
        namespace: &Namespace,
        keys: &SigningKeys,
        audit: &Audit,
    ) -> Result<bool, StoreError> {
        self.audited(vec![keys.update(namespace)], audit).await
    }

    /// Stores a namespace's first key, and gives those now stored: another's, if it got there first.
    pub async fn add_signing_key(
        &self,
        namespace: &Namespace,
        keys: &SigningKeys,
    ) -> Result<SigningKeys, StoreError> {
        SigningKeys::decode(match self.update(keys.update(namespace)).await? {
            Written::Applied(item) => Some(item),
            Written::Refused(item) => item,
        })
    }
}
