//! Adding stream records to a snapshot. It is safe to repeat, in any order.

use weir_rules::Time;

use super::delta::Delta;
use super::snapshot::{Contents, key};
use crate::{BucketItemId, Counters, Read, Store, StoreError, Written, retrying};

/// How many refusals in a row may teach a writer nothing but that it has a rival.
const MAX_REFUSALS: u32 = 8;

/// What some stream records say of one bucket item on one day.
#[derive(Clone, Debug, Default)]
pub struct DayRecords {
    pub writes: Vec<Delta>,
    /// The item as it was each time that it left the day.
    pub leavings: Vec<Counters>,
}

#[derive(Clone, Copy, Debug)]
pub struct Recorded {
    /// How many of the writes told the snapshot something. After a lost reply it is 0.
    pub writes: usize,
    /// The snapshot has checkpoints, so it needs no word of later writes that stay in their quarter.
    pub is_following: bool,
}

impl DayRecords {
    /// Whether the item entered a later quarter, or came or went.
    pub fn has_checkpoint(&self) -> bool {
        !self.leavings.is_empty() || self.writes.iter().any(Delta::enters_quarter)
    }
}

impl Store {
    /// Adds what the stream has just delivered. It writes only if that makes a checkpoint.
    pub async fn add_usage(
        &self,
        id: &BucketItemId,
        day: Time,
        records: &DayRecords,
    ) -> Result<Recorded, StoreError> {
        let key = key(id, day);
        let stored = match records.writes.first().is_some_and(Delta::enters_day) {
            true => None,
            false => retrying(|| self.get(&key, Read::Eventual)).await?,
        };
        self.merge_usage(id, day, records, Contents::decode(stored.as_ref())?, false)
            .await
    }

    /// Adds saved records. It does not read the snapshot first.
    pub async fn repair_usage(
        &self,
        id: &BucketItemId,
        day: Time,
        records: &DayRecords,
    ) -> Result<Recorded, StoreError> {
        self.merge_usage(id, day, records, Contents::default(), true)
            .await
    }

    /// Takes back a snapshot that was written while its entity was erased.
    pub async fn delete_usage(&self, id: &BucketItemId, day: Time) -> Result<(), StoreError> {
        retrying(|| self.delete_key(key(id, day))).await.map(drop)
    }

    /// `contents` is a guess at the snapshot. If it is wrong, the refused write gives the truth.
    async fn merge_usage(
        &self,
        id: &BucketItemId,
        day: Time,
        records: &DayRecords,
        mut contents: Contents,
        is_repair: bool,
    ) -> Result<Recorded, StoreError> {
        for _ in 0..MAX_REFUSALS {
            let mut writes = 0;
            for delta in &records.writes {
                let latest = contents.checkpoints.latest.version;
                let is_news = contents.add_write(delta);
                // No later record may come to end a repaired quarter, so its latest reading is worth a write.
                let goes_further = is_repair
                    && contents.checkpoints.open().is_some()
                    && contents.checkpoints.latest.version > latest;
                writes += usize::from(is_news || goes_further);
            }
            let mut has_changed = writes > 0;
            for last in &records.leavings {
                has_changed |= contents.add_leaving(last);
            }
            let recorded = Recorded {
                writes,
                is_following: !contents.checkpoints.is_empty(),
            };
            if !has_changed {
                return Ok(recorded);
            }
            contents.repaired |= is_repair;
            let update = contents.update(id, day);
            match retrying(|| self.update(update.clone())).await? {
                Written::Applied(_) => return Ok(recorded),
                Written::Refused(stored) => contents = Contents::decode(stored.as_ref())?,
            }
        }
        Err(StoreError::Unknown("a snapshot keeps changing".into()))
    }
}
