//! A scan meets a bucket's root, shards and snapshots at different times. This makes them one state, which a stream
//! that had caught up could have left.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use weir_rules::{BucketId, Namespace, Time, crossed_in};

use super::kind::ItemKind;
use super::portable::Portable;
use crate::item::{Item, Key, number};
use crate::usage::{Fit, History};
use crate::{
    BucketItem, BucketItemId, Counters, Read, Store, StoreError, StoredAlert, alert, persisting,
};

/// How often a bucket is read again because it was regrouped meanwhile. The last reading is sound too, only older.
const REREADS: usize = 4;

/// How long, in all, an export waits for the stream. Its buckets share it.
pub struct Patience(AtomicU32);

impl Patience {
    const PAUSE: Duration = Duration::from_millis(500);

    /// How many pauses one bucket may take.
    const EACH: u32 = 10;

    /// Enough for so many buckets that wait side by side.
    pub fn for_buckets(count: u32) -> Self {
        Self(AtomicU32::new(count * Self::EACH))
    }

    /// False if it has run out.
    async fn wait(&self) -> bool {
        let taken = self
            .0
            .try_update(Relaxed, Relaxed, |left| left.checked_sub(1));
        if taken.is_ok() {
            tokio::time::sleep(Self::PAUSE).await;
        }
        taken.is_ok()
    }
}

/// A bucket as it is exported.
pub struct WholeBucket {
    pub items: Vec<Portable>,
    /// The stream had not told when some of its usage happened.
    pub is_estimated: bool,
}

/// By shard. The root is `None`.
type Items = BTreeMap<Option<u8>, Item>;

struct Scanned {
    bucket: BucketId,
    items: Items,
    histories: BTreeMap<Option<u8>, History>,
    outbox: BTreeMap<String, Item>,
}

impl Scanned {
    /// `None` if the group is not a bucket's.
    fn of(namespace: &Namespace, group: &[Portable]) -> Result<Option<Self>, StoreError> {
        let mut bucket = None;
        let mut items = Items::new();
        let mut histories = BTreeMap::<_, History>::new();
        let mut outbox = BTreeMap::new();
        for portable in group {
            let item = || portable.keyed(namespace);
            match portable.kind() {
                ItemKind::Bucket => {
                    let item = item()?;
                    if let Some(id) = BucketItemId::of(&item)? {
                        items.insert(id.shard, item);
                        bucket = Some(id.bucket);
                    }
                }
                ItemKind::Snapshot => {
                    let item = item()?;
                    let (id, day) = History::place_of(&item, namespace)?;
                    histories.entry(id.shard).or_default().insert(day, item)?;
                    bucket = Some(id.bucket);
                }
                ItemKind::Outbox => {
                    let item = item()?;
                    outbox.insert(StoredAlert::decode(&item)?.id, item);
                }
                _ => {}
            }
        }
        Ok(bucket.map(|bucket| Self {
            bucket,
            items,
            histories,
            outbox,
        }))
    }

    fn id(&self, shard: Option<u8>) -> BucketItemId {
        BucketItemId {
            bucket: self.bucket.clone(),
            shard,
        }
    }

    fn root(&self) -> Result<Option<BucketItem>, StoreError> {
        self.items.get(&None).map(BucketItem::decode).transpose()
    }

    /// `None` also for an item that has counted nothing.
    fn counters(&self, shard: Option<u8>) -> Result<Option<Counters>, StoreError> {
        let counters = self.items.get(&shard).map(Counters::decode).transpose()?;
        Ok(counters.filter(|counters| !counters.counts.is_empty()))
    }

    /// Every shard that there is a sign of.
    fn shards(&self) -> Result<BTreeSet<u8>, StoreError> {
        let count = self.root()?.map_or(1, |root| root.state.terms.shards);
        let seen = self.items.keys().chain(self.histories.keys()).flatten();
        Ok((0..count)
            .filter(|_| count > 1)
            .chain(seen.copied())
            .collect())
    }

    /// Whether the items may be of different moments, or older than their snapshots.
    fn needs_reading(&self) -> Result<bool, StoreError> {
        let counters = self.counters(None)?;
        let history = self.histories.get(&None);
        Ok(!self.shards()?.is_empty()
            || history.is_some_and(|history| history.is_ahead_of(counters.as_ref())))
    }

    /// Reads the shards and then the root. In that order no shard is of a later generation than the root, and none is
    /// sealed unless the root is closing or has moved on: a state that a crash could have left, and any caller finishes.
    async fn read_items(&mut self, store: &Store) -> Result<(), StoreError> {
        let generation = |root: Option<BucketItem>| root.map(|root| root.state.terms.generation);
        for _ in 0..REREADS {
            let before = generation(self.root()?);
            for places in [
                Vec::from_iter(self.shards()?.into_iter().map(Some)),
                vec![None],
            ] {
                let keys = Vec::from_iter(places.iter().map(|shard| self.id(*shard).key()));
                let read = persisting(|| store.get_all(&keys, Read::Consistent)).await?;
                // One that has expired meanwhile is kept, for its counters.
                let found = places.into_iter().zip(read);
                self.items
                    .extend(found.filter_map(|(shard, item)| Some((shard, item?))));
            }
            if generation(self.root()?) == before {
                break;
            }
        }
        Ok(())
    }

    /// The thresholds that the shards have crossed together. The next charge would find them again, so each needs its
    /// outbox item, even if the stream has yet to write that.
    fn remember_crossings(&mut self) -> Result<(), StoreError> {
        let Some(root) = self.root()?.filter(|root| root.state.terms.shards > 1) else {
            return Ok(());
        };
        let mut states = vec![];
        for shard in 0..root.state.terms.shards {
            let item = self
                .items
                .get(&Some(shard))
                .map(BucketItem::decode)
                .transpose()?;
            let open =
                item.filter(|item| item.state.terms.generation == root.state.terms.generation);
            states.push(open.map_or_else(|| root.state.clone(), |item| item.state));
        }
        for crossing in crossed_in(&states) {
            let alert = StoredAlert::new(&self.bucket, crossing);
            let key = alert::outbox(&self.bucket.namespace, &alert.id);
            self.outbox
                .entry(alert.id.clone())
                .or_insert_with(|| alert.item(&key));
        }
        Ok(())
    }
}

impl Store {
    /// Takes one [group](super::Order::group) of scanned items. One that is not a bucket's comes back as it is.
    pub async fn whole_bucket(
        &self,
        namespace: &Namespace,
        group: Vec<Portable>,
        now: Time,
        patience: &Patience,
    ) -> Result<WholeBucket, StoreError> {
        let Some(mut scanned) = Scanned::of(namespace, &group)? else {
            return Ok(WholeBucket {
                items: group,
                is_estimated: false,
            });
        };
        if scanned.needs_reading()? {
            scanned.read_items(self).await?;
        }
        scanned.remember_crossings()?;
        let mut is_estimated = false;
        let mut snapshots = vec![];
        let places = scanned.items.keys().chain(scanned.histories.keys());
        for shard in BTreeSet::from_iter(places.copied()) {
            let id = scanned.id(shard);
            let counters = scanned.counters(shard)?;
            let history = scanned.histories.remove(&shard).unwrap_or_default();
            let fit = self
                .fit_usage(&id, history, counters.as_ref(), now, patience)
                .await?;
            if let (Some(version), Some(item)) = (fit.version, scanned.items.get_mut(&shard)) {
                item.insert("version".into(), number(version));
            }
            is_estimated |= fit.is_estimated;
            snapshots.extend(fit.snapshots);
        }
        let all = snapshots
            .iter()
            .chain(scanned.outbox.values())
            .chain(scanned.items.values());
        let items = all.filter_map(|item| Portable::of(item).transpose());
        Ok(WholeBucket {
            items: items.collect::<Result<_, _>>()?,
            is_estimated,
        })
    }

    /// If the snapshots are behind the counters, it reads the latest again, and gives the stream a moment.
    async fn fit_usage(
        &self,
        id: &BucketItemId,
        mut history: History,
        counters: Option<&Counters>,
        now: Time,
        patience: &Patience,
    ) -> Result<Fit, StoreError> {
        let mut fit = history.fitted_to(id, counters, now);
        let Some(counters) = counters else {
            return Ok(fit);
        };
        for round in 0..=Patience::EACH {
            if !fit.is_behind || round > 0 && !patience.wait().await {
                break;
            }
            let (days, keys): (Vec<Time>, Vec<Key>) = history.latest_keys(id, counters).unzip();
            let read = persisting(|| self.get_all(&keys, Read::Consistent)).await?;
            for (day, item) in days.into_iter().zip(read) {
                if let Some(item) = item {
                    history.insert(day, item)?;
                }
            }
            fit = history.fitted_to(id, Some(counters), now);
        }
        Ok(fit)
    }
}
