//! Bucket items: where they are, and how they are read.

use std::sync::Arc;

use weir_rules::{BucketId, Closing, Count, Counts, MAX_LIMITS, State, Terms, Time};

use super::lapses;
use crate::entity::{self, EntityItem};
use crate::item::{Attributes, Item, Key, SEPARATOR};
use crate::{Read, Store, StoreError};

/// The sort key of every bucket item, which is what the stream is filtered on.
const SORT_KEY: &str = "bucket";

pub(super) const MARKS: [&str; MAX_LIMITS] = ["m0", "m1", "m2", "m3", "m4", "m5", "m6", "m7"];
pub(super) const CONSUMED: &str = "total_consumed:";
pub(super) const RETURNED: &str = "total_returned:";
pub(super) const INDIRECT: &str = "indirect:";

/// One item of a bucket: its root, or a shard. Each has a partition of its own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BucketItemId {
    pub bucket: BucketId,
    pub shard: Option<u8>,
}

impl BucketItemId {
    pub(crate) fn key(&self) -> Key {
        let BucketId {
            namespace,
            entity,
            resource,
        } = &self.bucket;
        match self.shard {
            None => Key::new("bucket", &[namespace, entity, resource], SORT_KEY),
            Some(shard) => Key::new(
                "bucket",
                &[namespace, entity, resource, &shard.to_string()],
                SORT_KEY,
            ),
        }
    }

    /// Where an item is, by its keys, if it is a bucket item.
    pub fn of(item: &Item) -> Result<Option<Self>, StoreError> {
        let key = Key::of(item)?;
        let Some(path) = key
            .pk
            .strip_prefix("bucket#")
            .filter(|_| key.sk == SORT_KEY)
        else {
            return Ok(None);
        };
        let parse = || {
            let mut parts = path.splitn(4, SEPARATOR);
            let namespace = parts.next()?.parse().ok()?;
            let entity = parts.next()?.parse().ok()?;
            let bucket = BucketId {
                namespace,
                entity,
                resource: parts.next()?.parse().ok()?,
            };
            Some(Self {
                bucket,
                shard: parts.next().map(str::parse).transpose().ok()?,
            })
        };
        parse()
            .map(Some)
            .ok_or_else(|| StoreError::Corrupt(format!("{:?} is not a bucket's key", key.pk)))
    }
}

/// A bucket item as a limiter sees it.
#[derive(Clone, Debug, PartialEq)]
pub struct BucketItem {
    pub state: State,
    /// Rises by 1 with every write.
    pub version: u64,
    /// The id of the last write.
    pub writer: u64,
    /// Charges and refunds in this generation.
    pub writes: u64,
    /// On a root, the regroup that is under way. On a shard, its seal. Either way the item takes no more charges.
    pub closing: Option<Closing>,
}

impl BucketItem {
    /// The `writer` of an item that an import inserted. Its next write replaces that.
    pub(crate) const IMPORTER: u64 = u64::MAX;

    /// Whether this image is an import's, which charged nothing: its usage and alerts came with it.
    pub fn is_imported(item: &Item) -> bool {
        item.optional("writer") == Ok(Some(Self::IMPORTER))
    }

    /// When DynamoDB may delete the item.
    pub fn expiry(item: &Item) -> Option<Time> {
        let seconds: i64 = item.optional("ttl").ok()??;
        Some(Time::from_millis(seconds.saturating_mul(Time::SECOND)))
    }

    /// False if the item has no thresholds, which is quicker to tell than to decode it.
    pub fn may_alert(item: &Item) -> bool {
        let terms = item.get("terms").and_then(|terms| terms.as_s().ok());
        terms.is_some_and(|json| Terms::may_alert(json))
    }

    pub fn decode(item: &Item) -> Result<Self, StoreError> {
        item.check_format()?;
        let mut terms: Terms = item.required_json("terms")?;
        // Limiters keep thousands of these.
        terms.limits.shrink_to_fit();
        let mut marks = [0; MAX_LIMITS];
        for (mark, name) in marks.iter_mut().zip(MARKS).take(terms.limits.len()) {
            *mark = item.required(name)?;
        }
        let state = State {
            lapses: lapses::decode(item, terms.generation)?,
            terms: Arc::new(terms),
            marks,
            updated_at: Time::from_millis(item.required("updated_at")?),
        };
        if !state.is_sound() {
            return Err(StoreError::Corrupt(
                "a bucket's terms are out of range".into(),
            ));
        }
        Ok(Self {
            state,
            version: item.required("version")?,
            writer: item.required("writer")?,
            writes: item.required("writes")?,
            closing: item.json("closing")?,
        })
    }
}

/// A bucket item as the aggregator sees it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counters {
    pub version: u64,
    pub updated_at: Time,
    pub counts: Counts,
}

impl Counters {
    pub fn decode(item: &Item) -> Result<Self, StoreError> {
        item.check_format()?;
        let mut counts = Counts::new();
        for name in item.keys() {
            let Some((_, unit)) = name.split_once(':') else {
                continue;
            };
            let counter: fn(&mut Count) -> &mut i128 = match &name[..name.len() - unit.len()] {
                CONSUMED => |count| &mut count.consumed,
                RETURNED => |count| &mut count.returned,
                INDIRECT => |count| &mut count.indirect,
                _ => continue,
            };
            let unit = unit
                .parse()
                .map_err(|invalid| StoreError::Corrupt(format!("a counter's unit: {invalid}")))?;
            *counter(counts.entry(unit).or_default()) = item.required(name)?;
        }
        Ok(Self {
            version: item.required("version")?,
            updated_at: Time::from_millis(item.required("updated_at")?),
            counts,
        })
    }
}

impl Store {
    /// Reads distinct items in one round trip.
    pub async fn buckets(
        &self,
        ids: &[BucketItemId],
        read: Read,
    ) -> Result<Vec<Option<BucketItem>>, StoreError> {
        let items = self
            .get_all(&ids.iter().map(BucketItemId::key).collect::<Vec<_>>(), read)
            .await?;
        items
            .iter()
            .map(|item| item.as_ref().map(BucketItem::decode).transpose())
            .collect()
    }

    /// All that a decision needs about a key that it has not seen, in one round trip.
    pub async fn entity_and_root(
        &self,
        bucket: &BucketId,
        read: Read,
    ) -> Result<(EntityItem, Option<BucketItem>), StoreError> {
        let keys = [
            entity::key(&bucket.namespace, &bucket.entity),
            BucketItemId {
                bucket: bucket.clone(),
                shard: None,
            }
            .key(),
        ];
        let items = self.get_all(&keys, read).await?;
        Ok((
            EntityItem::decode(items[0].as_ref())?,
            items[1].as_ref().map(BucketItem::decode).transpose()?,
        ))
    }
}
