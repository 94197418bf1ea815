//! Keeps an erased past out of the snapshots: the tombstones are read before a batch's writes, and again after.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;
use weir_store::{BucketItemId, Read, Store, StoreError, Tombstones};

use super::records::ItemRecords;
use crate::deadline::{late, run_until};

/// How long past its deadline a batch may take over the second look. Without it, nothing that it wrote is done.
const GRACE: Duration = Duration::from_millis(500);

pub(super) async fn tombstones(
    store: &Store,
    items: &[(&BucketItemId, &ItemRecords)],
    read: Read,
    deadline: Instant,
) -> Result<Tombstones, StoreError> {
    let times = items
        .iter()
        .filter_map(|(id, item)| Some((&id.bucket, item.earliest?)));
    let found = run_until(deadline, store.tombstones(&Vec::from_iter(times), read)).await;
    found.unwrap_or_else(|| Err(late()))
}

/// Deletes the snapshots that an erasure overtook. Gives the items whose records must come again, and why.
pub(super) async fn take_back<'a>(
    store: &Store,
    stored: &[(&'a BucketItemId, &ItemRecords)],
    deadline: Instant,
) -> BTreeMap<&'a BucketItemId, StoreError> {
    let deadline = deadline + GRACE;
    let tombstones = match tombstones(store, stored, Read::Consistent, deadline).await {
        Ok(tombstones) => tombstones,
        Err(cause) => return stored.iter().map(|(id, _)| (*id, cause.clone())).collect(),
    };
    let mut undone = BTreeMap::new();
    for (id, item) in stored {
        if item
            .earliest
            .is_some_and(|at| tombstones.cover(&id.bucket, at))
        {
            let deleted = run_until(deadline, delete(store, id, item)).await;
            let cause = match deleted.unwrap_or_else(|| Err(late())) {
                // Some of its records may be from after the erasure.
                Ok(()) => StoreError::Unknown("it was erased while it was being counted".into()),
                Err(cause) => cause,
            };
            undone.insert(*id, cause);
        }
    }
    undone
}

async fn delete(store: &Store, id: &BucketItemId, item: &ItemRecords) -> Result<(), StoreError> {
    for day in item.days.keys() {
        store.delete_usage(id, *day).await?;
    }
    Ok(())
}
