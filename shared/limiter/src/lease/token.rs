//! A lease's contents, and its text.

use std::collections::{BTreeMap, BTreeSet};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use weir_rules::{Amounts, Generation, Id, Name, Namespace, Receipt, Time};
use weir_store::{MarkerId, SigningKey, SigningKeys};

use crate::pricing::Pricing;
use crate::resolve::Path;

pub const DEFAULT_LEASE_TTL: i64 = Time::HOUR;
pub const MAX_LEASE_TTL: i64 = 7 * Time::DAY;

/// A token has its version, its key's number, the lease, and then any extras. Version 0.1 of Weir opens version 1, and
/// does not look for extras. So a token whose extras change how it is settled has version 2.
const VERSION: u8 = 1;
const VERSION_WITH_NEEDED_EXTRAS: u8 = 2;
const TAG_BYTES: usize = 16;

/// Room for most tokens, so that signing one allocates once.
const USUAL_BYTES: usize = 256;

/// Encoded by position, so a change to these fields needs a new version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lease {
    pub id: [u8; 16],
    pub expires_at: i64,
    /// What each request was admitted with, before prices.
    pub requests: Vec<Amounts>,
    pub buckets: Vec<LeasedBucket>,
    #[serde(skip)]
    pub extras: Extras,
}

/// What most leases do without.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Extras {
    /// How long it lasts from each renewal, unless that is the default.
    pub ttl: Option<i64>,
    /// The writer of the marker that its last renewal left.
    pub renewal: Option<u64>,
    pub pricing: Pricing,
    /// By the position of each bucket that has any.
    pub receipts: BTreeMap<usize, BTreeMap<Name, Receipt>>,
    /// The positions of the buckets that left no usage, so that their settlement leaves none. If there are any, they
    /// follow the other extras.
    #[serde(skip)]
    pub unmetered: BTreeSet<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LeasedBucket {
    pub entity: Id,
    pub resource: Id,
    pub paths: Vec<Path>,
    /// `None` if the bucket was in `bypass`, so that its limits were not charged.
    pub charged_in: Option<Generation>,
    pub shard: Option<u8>,
}

/// A token whose signature is not yet checked.
pub(crate) struct Unverified {
    bytes: Vec<u8>,
    pub key: u32,
}

/// The namespace is signed but not carried, so a lease is worthless in any other.
fn mac(key: &SigningKey, namespace: &Namespace, signed: &[u8]) -> Option<Hmac<Sha256>> {
    let mac = Hmac::<Sha256>::new_from_slice(&key.secret).ok()?;
    Some(
        mac.chain_update(namespace.as_bytes())
            .chain_update([0])
            .chain_update(signed),
    )
}

impl Lease {
    pub fn sign(&self, namespace: &Namespace, keys: &SigningKeys) -> Option<String> {
        let key = keys.0.first()?;
        let version = if self.needs_its_extras() {
            VERSION_WITH_NEEDED_EXTRAS
        } else {
            VERSION
        };
        let buffer = Vec::with_capacity(USUAL_BYTES);
        let mut bytes = postcard::to_extend(&(version, key.number, self), buffer).ok()?;
        if self.extras != Extras::default() {
            bytes = postcard::to_extend(&self.extras, bytes).ok()?;
        }
        if !self.extras.unmetered.is_empty() {
            bytes = postcard::to_extend(&self.extras.unmetered, bytes).ok()?;
        }
        let tag = mac(key, namespace, &bytes)?.finalize().into_bytes();
        bytes.extend(&tag[..TAG_BYTES]);
        Some(URL_SAFE_NO_PAD.encode(bytes))
    }

    pub fn needs_its_extras(&self) -> bool {
        self.extras
            != Extras {
                ttl: self.extras.ttl,
                ..Extras::default()
            }
    }

    /// When the first of its holds ends.
    pub fn holds_end_at(&self) -> Option<Time> {
        let receipts = self.extras.receipts.values().flat_map(BTreeMap::values);
        receipts
            .filter(|receipt| receipt.held > 0)
            .filter_map(|receipt| receipt.lapses_at)
            .min()
    }

    /// The marker that its renewals and its settlement leave.
    pub fn marker(id: &[u8; 16], namespace: &Namespace) -> MarkerId {
        MarkerId::new(namespace, &[b"lease", id])
    }
}

impl Unverified {
    pub fn read(token: &str) -> Option<Self> {
        let bytes = URL_SAFE_NO_PAD.decode(token).ok()?;
        let ((version, key), _) = postcard::take_from_bytes::<(u8, u32)>(&bytes).ok()?;
        [VERSION, VERSION_WITH_NEEDED_EXTRAS]
            .contains(&version)
            .then_some(Self { bytes, key })
    }

    pub fn open(&self, namespace: &Namespace, keys: &SigningKeys) -> Option<Lease> {
        let (signed, tag) = self
            .bytes
            .split_at(self.bytes.len().checked_sub(TAG_BYTES)?);
        let key = keys.0.iter().find(|key| key.number == self.key)?;
        mac(key, namespace, signed)?
            .verify_truncated_left(tag)
            .ok()?;
        let ((_, _, mut lease), mut rest) =
            postcard::take_from_bytes::<(u8, u32, Lease)>(signed).ok()?;
        if !rest.is_empty() {
            (lease.extras, rest) = postcard::take_from_bytes(rest).ok()?;
        }
        if !rest.is_empty() {
            lease.extras.unmetered = postcard::from_bytes(rest).ok()?;
        }
        Some(lease)
    }
}

/// The entities that a token names, whoever signed it.
pub(crate) fn entities_in_token(token: &str) -> Vec<Id> {
    let read = |token: Unverified| postcard::from_bytes::<(u8, u32, Lease)>(&token.bytes).ok();
    let buckets = Unverified::read(token)
        .and_then(read)
        .map(|(_, _, lease)| lease.buckets);
    buckets
        .into_iter()
        .flatten()
        .map(|bucket| bucket.entity)
        .collect()
}

/// Fuzz target. The bytes are no token as they stand, and signing them reaches the decoder.
#[cfg(fuzzing)]
pub fn fuzz_lease(bytes: &[u8]) -> Option<()> {
    let (ours, theirs): (Namespace, Namespace) =
        ("ours".parse().unwrap(), "theirs".parse().unwrap());
    let keys = SigningKeys(vec![SigningKey {
        number: 1,
        secret: [7; 32],
        created_at: Time::default(),
    }]);
    let open = |token: &str, namespace| Unverified::read(token)?.open(namespace, &keys);
    open(&String::from_utf8_lossy(bytes), &ours);
    assert_eq!(open(&URL_SAFE_NO_PAD.encode(bytes), &ours), None);

    let tag = mac(&keys.0[0], &ours, bytes)
        .unwrap()
        .finalize()
        .into_bytes();
    let token = URL_SAFE_NO_PAD.encode([bytes, &tag[..TAG_BYTES]].concat());
    assert_eq!(open(&token, &theirs), None);
    let lease = open(&token, &ours)?;
    assert_eq!(open(&lease.sign(&ours, &keys).unwrap(), &ours), Some(lease));
    Some(())
}
