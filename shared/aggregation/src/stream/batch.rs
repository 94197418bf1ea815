//! A batch of stream records, grouped by the bucket item that each one changed.

use std::collections::BTreeMap;

use aws_lambda_events::dynamodb::EventRecord;
use weir_rules::Time;
use weir_store::{BucketItem, BucketItemId, Item, StoreError};

use super::delivery::Delivery;

/// Which record something came from. It sorts in the order of the stream.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Origin {
    pub position: usize,
    pub sequence_number: Option<String>,
}

/// Why a record was not counted.
#[derive(Clone)]
pub(crate) struct RecordError {
    pub origin: Origin,
    pub cause: StoreError,
}

/// One write to a bucket item.
pub(crate) struct Write {
    pub origin: Origin,
    /// `None` if the write created the item.
    pub old: Option<Item>,
    pub new: Item,
}

/// The end of a bucket item.
pub(crate) struct Removal {
    pub id: BucketItemId,
    pub origin: Origin,
    pub last: Item,
    /// Its TTL ran out. Only such a record has a user's identity, which is DynamoDB's own.
    pub has_expired: bool,
}

#[derive(Default)]
pub(crate) struct Batch {
    /// Each item's writes, oldest first.
    pub writes: BTreeMap<BucketItemId, Vec<Write>>,
    pub removed: Vec<Removal>,
    pub unreadable: Vec<RecordError>,
    /// How many records there are, of any kind.
    pub records: usize,
    /// When the oldest record entered the stream.
    pub oldest: Option<Time>,
}

impl From<&Delivery> for Batch {
    fn from(delivery: &Delivery) -> Self {
        let mut batch = Self::default();
        for (position, record) in delivery.records().enumerate() {
            let sequence_number = record
                .as_ref()
                .ok()
                .and_then(|record| record.change.sequence_number.clone());
            let origin = Origin {
                position,
                sequence_number,
            };
            if let Err(cause) = record.and_then(|record| batch.add(origin.clone(), record)) {
                batch.unreadable.push(RecordError { origin, cause });
            }
            batch.records += 1;
        }
        batch
    }
}

impl Batch {
    fn add(&mut self, origin: Origin, record: EventRecord) -> Result<(), StoreError> {
        let created = record.change.approximate_creation_date_time;
        // A missing timestamp is read as 1970.
        if created.timestamp_millis() > 0 {
            let created = Time::from_millis(created.timestamp_millis());
            self.oldest = Some(self.oldest.map_or(created, |oldest| oldest.min(created)));
        }
        let Some(id) = BucketItemId::of(&record.change.keys.into())? else {
            return Ok(());
        };
        if record.event_name == "REMOVE" {
            self.removed.push(Removal {
                id,
                origin,
                last: record.change.old_image.into(),
                has_expired: record.user_identity.is_some(),
            });
            return Ok(());
        }
        let new = record.change.new_image.into();
        if BucketItem::is_imported(&new) {
            return Ok(());
        }
        // Going by the event's name keeps a MODIFY that lacks its old image from counting the item's whole life.
        let old = (record.event_name != "INSERT").then(|| record.change.old_image.into());
        self.writes
            .entry(id)
            .or_default()
            .push(Write { origin, old, new });
        Ok(())
    }
}
