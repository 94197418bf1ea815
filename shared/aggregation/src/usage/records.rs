//! A batch's records, sorted into the snapshots that they bear on.

use std::collections::BTreeMap;

use weir_rules::Time;
use weir_store::{
    BucketItem, BucketItemId, Counters, DayRecords, Delta, StoreError, Tombstones, day_of,
};

use crate::stream::{Batch, Origin, RecordError, Write};

/// What a batch says of one bucket item.
#[derive(Default)]
pub(super) struct ItemRecords {
    pub origins: Vec<Origin>,
    /// When the first of them happened.
    pub earliest: Option<Time>,
    pub days: BTreeMap<Time, Day>,
}

#[derive(Default)]
pub(super) struct Day {
    pub records: DayRecords,
    /// Where in the batch each of the writes is.
    pub positions: Vec<usize>,
}

/// Items that have never counted anything, such as those of an unmetered bucket, are left out. So is all that
/// the tombstones cover.
pub(super) fn by_item<'a>(
    batch: &'a Batch,
    tombstones: &Tombstones,
    skipped: &mut Vec<RecordError>,
) -> BTreeMap<&'a BucketItemId, ItemRecords> {
    let mut items = BTreeMap::<_, ItemRecords>::new();
    let mut skip = |origin: &Origin, cause| {
        skipped.push(RecordError {
            origin: origin.clone(),
            cause,
        })
    };
    for (id, writes) in &batch.writes {
        for write in writes {
            match delta_of(write) {
                Ok(delta) if delta.new.counts.is_empty() => {}
                Ok(delta) if tombstones.cover(&id.bucket, delta.new.updated_at) => {}
                Ok(delta) => items.entry(id).or_default().add_write(&write.origin, delta),
                Err(cause) => skip(&write.origin, cause),
            }
        }
    }
    for removal in &batch.removed {
        let (id, origin) = (&removal.id, &removal.origin);
        match Counters::decode(&removal.last) {
            Ok(last) if last.counts.is_empty() => {}
            Ok(last) => {
                // An item that expires after an erasure was imported since, however old its last write is.
                let expiry = BucketItem::expiry(&removal.last).filter(|_| removal.has_expired);
                let at = expiry.unwrap_or_default().max(last.updated_at);
                if tombstones.cover(&id.bucket, at) {
                    continue;
                }
                let item = items.entry(id).or_default();
                item.note(at);
                item.origins.push(origin.clone());
                item.origins.sort();
                item.add_leaving(last);
            }
            Err(cause) => skip(origin, cause),
        }
    }
    items
}

impl ItemRecords {
    fn note(&mut self, at: Time) {
        self.earliest = Some(self.earliest.map_or(at, |earliest| earliest.min(at)));
    }

    fn add_write(&mut self, origin: &Origin, delta: Delta) {
        self.origins.push(origin.clone());
        self.note(delta.new.updated_at);
        if delta.enters_day() && !delta.old.counts.is_empty() {
            self.add_leaving(delta.old.clone());
        }
        let day = self.days.entry(day_of(delta.new.updated_at)).or_default();
        day.positions.push(origin.position);
        day.records.writes.push(delta);
    }

    fn add_leaving(&mut self, last: Counters) {
        let day = self.days.entry(day_of(last.updated_at)).or_default();
        day.records.leavings.push(last);
    }
}

fn delta_of(write: &Write) -> Result<Delta, StoreError> {
    let old = write.old.as_ref().map(Counters::decode).transpose()?;
    Delta::between(old.unwrap_or_default(), Counters::decode(&write.new)?)
}
