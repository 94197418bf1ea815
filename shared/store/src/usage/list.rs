//! Finding usage snapshots. An entity's partition and an index lane are sorted alike.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use weir_rules::{BucketId, Id, Namespace, Time};

use super::snapshot::{LANES, date, key, list};
use crate::item::{Item, Key, SEPARATOR, join, text};
use crate::table::traced;
use crate::{BucketItemId, INDEX, Store, StoreError, retrying};

/// Whose usage a snapshot holds. It sorts as the keys of one day do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Series {
    pub resource: Id,
    pub entity: Id,
}

/// A snapshot that is known to exist. Each shard has its own.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub day: Time,
    pub series: Series,
    namespace: Namespace,
    shard: Option<u8>,
}

/// A partition that lists snapshots by day and then by series.
#[derive(Clone, Debug)]
pub struct UsageList {
    index: Option<&'static str>,
    partition: String,
}

/// Where in a day a listing starts.
#[derive(Clone, Copy, Debug)]
pub enum Seek<'a> {
    Start,
    Resource(&'a Id),
    Series(&'a Series),
    /// At whatever follows this resource.
    Past(&'a Id),
}

/// The first snapshots of a range.
#[derive(Clone, Debug, Default)]
pub struct Listed {
    /// Every shard of each day and series that it names.
    pub snapshots: Vec<Snapshot>,
    /// The first that was left out.
    pub next: Option<Snapshot>,
}

impl UsageList {
    pub(super) fn of_entity(namespace: &Namespace, entity: &Id) -> Self {
        Self {
            index: None,
            partition: Key::new("usage", &[namespace, entity], "").pk,
        }
    }

    /// The lists that hold an entity's snapshots, or the whole namespace's.
    pub fn covering(namespace: &Namespace, entity: Option<&Id>) -> Vec<Self> {
        match entity {
            Some(entity) => vec![Self::of_entity(namespace, entity)],
            None => (0..LANES)
                .map(|lane| Self {
                    index: Some(INDEX),
                    partition: list(namespace, lane),
                })
                .collect(),
        }
    }
}

impl Snapshot {
    fn of(item: &Item) -> Result<Self, StoreError> {
        let key = Key::of(item)?;
        let parse = || {
            let (namespace, _) = key.pk.strip_prefix("usage#")?.split_once(SEPARATOR)?;
            let mut parts = key.sk.split(SEPARATOR);
            Some(Self {
                day: format!("{}T00:00:00Z", parts.next()?).parse().ok()?,
                series: Series {
                    resource: parts.next()?.parse().ok()?,
                    entity: parts.next()?.parse().ok()?,
                },
                namespace: namespace.parse().ok()?,
                shard: parts.next()?.parse().ok(),
            })
        };
        parse().ok_or_else(|| StoreError::Corrupt(format!("{:?} is no usage key", key.sk)))
    }

    /// The bucket item whose usage it holds.
    pub fn item(&self) -> BucketItemId {
        BucketItemId {
            bucket: BucketId {
                namespace: self.namespace.clone(),
                entity: self.series.entity.clone(),
                resource: self.series.resource.clone(),
            },
            shard: self.shard,
        }
    }

    pub(super) fn key(&self) -> Key {
        key(&self.item(), self.day)
    }

    fn is_beside(&self, other: &Self) -> bool {
        self.day == other.day && self.series == other.series
    }
}

impl Store {
    /// The last snapshot of each of an entity's bucket items in these days, newest first. It makes one call, which
    /// looks at no more than `count` snapshots.
    pub async fn latest_usage(
        &self,
        namespace: &Namespace,
        entity: &Id,
        days: RangeInclusive<Time>,
        count: u16,
    ) -> Result<Vec<Snapshot>, StoreError> {
        let list = UsageList::of_entity(namespace, entity);
        let query = self
            .client
            .query()
            .table_name(&*self.table)
            .key_condition_expression("pk = :partition AND sk BETWEEN :low AND :high")
            .projection_expression("pk, sk")
            .expression_attribute_values(":partition", text(list.partition))
            .expression_attribute_values(":low", text(date(*days.start())))
            .expression_attribute_values(":high", text(date(*days.end()) + "~"))
            .scan_index_forward(false)
            .limit(count.into());
        let reply = traced("Query", query.send()).await?;
        let listed = reply.items().iter().map(Snapshot::of);
        let mut snapshots = listed.collect::<Result<Vec<_>, _>>()?;
        let mut seen = BTreeSet::new();
        snapshots.retain(|snapshot| seen.insert(snapshot.item()));
        Ok(snapshots)
    }

    /// About `count` snapshots, from `seek` in the day of `from` to the end of the day of `through`.
    /// It gives at least one, if there is any.
    pub async fn list_usage(
        &self,
        list: &UsageList,
        (from, seek): (Time, Seek<'_>),
        through: Time,
        count: usize,
    ) -> Result<Listed, StoreError> {
        let low = match seek {
            Seek::Start => date(from),
            Seek::Resource(resource) => join(&[&date(from), resource]),
            // A space is the character after the separator, and the least that an id can hold.
            Seek::Past(resource) => join(&[&date(from), resource]) + " ",
            Seek::Series(series) => join(&[&date(from), &series.resource, &series.entity]),
        };
        let query = self
            .client
            .query()
            .table_name(&*self.table)
            .set_index_name(list.index.map(String::from))
            .consistent_read(list.index.is_none())
            .key_condition_expression("#partition = :partition AND sk BETWEEN :low AND :high")
            .projection_expression("pk, sk")
            .expression_attribute_names(
                "#partition",
                if list.index.is_some() { "list" } else { "pk" },
            )
            .expression_attribute_values(":partition", text(&list.partition))
            .expression_attribute_values(":low", text(low))
            .expression_attribute_values(":high", text(date(through) + "~"));
        let mut snapshots = vec![];
        let mut resume = None;
        loop {
            let limit = i32::try_from(count + snapshots.len() + 1).unwrap_or(i32::MAX);
            let page = query.clone().limit(limit).set_exclusive_start_key(resume);
            let reply =
                retrying(|| async { Ok(traced("Query", page.clone().send()).await?) }).await?;
            for item in reply.items() {
                snapshots.push(Snapshot::of(item)?);
            }
            resume = reply.last_evaluated_key;
            if resume.is_none() {
                return Ok(Listed {
                    snapshots,
                    next: None,
                });
            }
            // The last series may have more shards on the next page, so it is left for the next call.
            let whole = snapshots.last().map_or(0, |last| {
                snapshots.partition_point(|other| !other.is_beside(last))
            });
            if whole > 0 {
                let next = snapshots.drain(whole..).next();
                return Ok(Listed { snapshots, next });
            }
        }
    }
}
