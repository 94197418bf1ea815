//! The answer that an acquire with an `Idempotency-Key` stores in its marker, for its repeats.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use weir_rules::{Decision, Invalid, Namespace};
use weir_store::Marker;

use super::open_lease;
use super::transaction::{Transaction, read_marker};
use crate::context::Context;
use crate::error::Error;
use crate::lease::Lease;

/// What a repeat is answered from.
#[derive(Serialize, Deserialize)]
pub(crate) struct Admission {
    pub decision: Decision,
    pub lease_id: [u8; 16],
    /// Version 0.1 would misread it.
    #[serde(skip)]
    pub is_new: bool,
}

/// An item holds 400 KB.
const MAX_STORED_BYTES: usize = 400_000;

/// The fields that a bucket's limits all have alike.
const BUCKET_FIELDS: [&str; 2] = ["entity", "resource"];

impl Admission {
    /// JSON. Where that is too long, each bucket's ids stand only on the first of its limits.
    pub fn to_stored(&self) -> Result<String, Invalid> {
        let whole = serde_json::to_string(self).unwrap_or_default();
        if whole.len() <= MAX_STORED_BYTES {
            return Ok(whole);
        }
        let mut stored = json!(self);
        let mut last = Map::new();
        for row in rows(&mut stored) {
            for field in BUCKET_FIELDS {
                if last.insert(field.into(), row[field].clone()).as_ref() == Some(&row[field]) {
                    row.remove(field);
                }
            }
        }
        let stored = stored.to_string();
        if stored.len() > MAX_STORED_BYTES {
            return Err(Invalid(format!(
                "the answer takes {} bytes, and at most {MAX_STORED_BYTES} can be kept for a repeat: reach fewer buckets",
                stored.len()
            )));
        }
        Ok(stored)
    }

    pub fn from_stored(text: &str) -> serde_json::Result<Self> {
        let mut stored: Value = serde_json::from_str(text)?;
        let mut last = Map::new();
        for row in rows(&mut stored) {
            for field in BUCKET_FIELDS {
                let value = row
                    .entry(field)
                    .or_insert(last.remove(field).unwrap_or_default());
                last.insert(field.into(), value.clone());
            }
        }
        serde_json::from_value(stored)
    }
}

fn rows(stored: &mut Value) -> impl Iterator<Item = &mut Map<String, Value>> {
    let limits = stored
        .pointer_mut("/decision/limits")
        .and_then(Value::as_array_mut);
    limits
        .into_iter()
        .flatten()
        .filter_map(Value::as_object_mut)
}

/// Answers a repeat from the marker that the first request left.
pub(crate) async fn replay(
    cx: &Context,
    namespace: &Namespace,
    transaction: &Transaction,
    earlier: &Marker,
) -> Result<Decision, Error> {
    transaction.repeats(earlier)?;
    let Admission {
        decision, lease_id, ..
    } = Admission::from_stored(&earlier.reply).map_err(|cause| {
        Error::Internal(format!("a stored answer is unreadable: {cause}").into())
    })?;
    match read_marker(cx, &Lease::marker(&lease_id, namespace)).await? {
        Some(marker) if !open_lease::is_renewal(&marker) => Err(Error::AlreadySettled),
        _ => Ok(Decision {
            replayed: true,
            ..decision
        }),
    }
}
