//! What this instance last saw of each bucket. A view only guesses; the write's condition decides.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use quick_cache::{Weighter, sync::Cache};
use weir_rules::{BucketId, State, Time};
use weir_store::BucketItem;

use super::batch::Batch;
use super::demand::Demand;
use super::queue::Queue;
use super::traffic::Traffic;
use crate::context::Context;
use crate::sync::lock;

/// Each view with the number of shards that it was weighed for.
pub(crate) struct Views(Cache<BucketId, (SharedView, u8), ByShards>);

#[derive(Clone)]
struct ByShards;

impl Weighter<BucketId, (SharedView, u8)> for ByShards {
    fn weight(&self, _: &BucketId, (_, shards): &(SharedView, u8)) -> u64 {
        // Once there are shards, the maps that hold them outweigh the rest.
        if *shards > 1 {
            4 + u64::from(*shards) / 2
        } else {
            1
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct SharedView(Arc<(Mutex<View>, Queue)>);

/// When something was seen, and by which call.
#[derive(Clone, Copy)]
pub(crate) struct Seen {
    at: Time,
    call: u64,
}

#[derive(Default)]
pub(crate) struct View {
    pub root: Option<BucketItem>,
    /// `None` if the root never was seen, or a shard has shown that it has changed since.
    pub root_seen: Option<Seen>,
    /// The shards seen in the root's generation. One that is `None` was not open yet.
    pub shards: BTreeMap<u8, (Option<BucketItem>, Seen)>,
    /// When the whole bucket was last seen at once.
    pub whole_seen: Option<Seen>,
    /// For each item, how many writes of ours it is guessed to have taken since it was seen.
    assumed: BTreeMap<Option<u8>, u64>,
    pub traffic: Traffic,
    /// A stored generation, and the fingerprint of the limits that were read after seeing it.
    pub confirmed: Option<(i64, u32)>,
    pub demand: Demand,
    /// Whether a task is taking, holding or returning a batch. There is one at a time.
    pub is_prefetching: bool,
    pub batch: Option<Box<Batch>>,
}

impl Views {
    pub fn new() -> Self {
        Self(Cache::with_weighter(7_000, 7_000, ByShards))
    }

    /// `least_shards` is how many the bucket is known to have, or to be about to.
    pub fn of(&self, bucket: &BucketId, least_shards: u8) -> SharedView {
        let (view, weighed) = self.0.get(bucket).unwrap_or_default();
        let shards = least_shards.max(view.lock().shard_count());
        if shards > weighed {
            self.0.insert(bucket.clone(), (view.clone(), shards));
        }
        view
    }
}

impl SharedView {
    pub fn lock(&self) -> MutexGuard<'_, View> {
        lock(&self.0.0)
    }

    pub fn queue(&self) -> &Queue {
        &self.0.1
    }
}

impl Seen {
    pub fn by(cx: &Context) -> Self {
        Self {
            at: cx.now,
            call: cx.number,
        }
    }

    /// Whether it was seen since this call began.
    pub fn is_fresh(self, cx: &Context) -> bool {
        self.call >= cx.number
    }

    /// Whether a refusal may rest on it: a refund must be seen within a second, and a read can be a little behind.
    pub fn is_recent(self, cx: &Context) -> bool {
        (cx.now - self.at).abs() < 900
    }
}

impl View {
    pub fn shard_count(&self) -> u8 {
        self.root.as_ref().map_or(1, |root| root.state.terms.shards)
    }

    pub fn generation(&self) -> Option<i64> {
        self.root.as_ref().map(|root| root.state.terms.generation)
    }

    /// The root or a shard, if it was seen to exist in the root's generation.
    pub fn item(&self, shard: Option<u8>) -> Option<&BucketItem> {
        shard.map_or(self.root.as_ref(), |shard| {
            self.shards.get(&shard)?.0.as_ref()
        })
    }

    /// The state of the root or a shard. A shard that was not seen is taken to be as it opens.
    pub fn state(&self, shard: Option<u8>) -> Option<&State> {
        self.item(shard)
            .or(self.root.as_ref())
            .map(|item| &item.state)
    }

    /// The items that take charges: the shards, or the root while it has none.
    pub fn items(&self) -> impl Iterator<Item = Option<u8>> + use<> {
        let count = self.shard_count();
        (0..count).map(move |shard| (count > 1).then_some(shard))
    }

    pub fn states(&self) -> Vec<State> {
        self.items()
            .filter_map(|shard| self.state(shard).cloned())
            .collect()
    }

    /// The version that an item has, if nobody else has written since it was seen.
    pub fn version(&self, shard: Option<u8>) -> Option<u64> {
        Some(self.item(shard)?.version + self.assumed.get(&shard).unwrap_or(&0))
    }

    /// Guesses that an item is as a write of ours left it, unless it has been seen again since it had `version`.
    ///
    /// No guess is ever stored. A closing item takes none, and any other keeps the version that the table gave, so a
    /// write that would replace it with the guess fails its condition.
    pub fn assume(&mut self, shard: Option<u8>, version: Option<u64>, state: State) {
        let unchanged = self.version(shard) == version;
        let item = match shard {
            None => self.root.as_mut(),
            Some(shard) => self
                .shards
                .get_mut(&shard)
                .and_then(|(item, _)| item.as_mut()),
        };
        match item.filter(|item| item.state.terms.generation >= state.terms.generation) {
            Some(item)
                if unchanged
                    && item.closing.is_none()
                    && item.state.terms.generation == state.terms.generation =>
            {
                item.state = state;
                *self.assumed.entry(shard).or_default() += 1;
            }
            Some(_) => {}
            None if shard.is_none() => self.root_seen = None,
            None => self.shards.retain(|other, _| Some(*other) != shard),
        }
    }

    pub fn has_fresh_root(&self, cx: &Context) -> bool {
        self.root_seen.is_some_and(|seen| seen.is_fresh(cx))
    }

    /// Whether every item was read since this call began.
    pub fn is_fresh(&self, cx: &Context) -> bool {
        self.whole_seen.is_some_and(|seen| seen.is_fresh(cx))
    }

    /// When the root or a shard was last seen, whether or not it existed.
    pub fn seen(&self, shard: Option<u8>) -> Option<Seen> {
        shard.map_or(self.root_seen, |shard| {
            self.shards.get(&shard).map(|(_, seen)| *seen)
        })
    }

    /// Takes in an item as the table gave it.
    pub fn see(&mut self, shard: Option<u8>, item: Option<BucketItem>, cx: &Context) {
        self.assumed.remove(&shard);
        if let Some(item) = item
            .as_ref()
            .filter(|item| shard.is_some() == (item.state.terms.shards > 1))
        {
            self.traffic.see(shard, item, cx.instance.now());
        }
        match shard {
            None => self.see_root(item, Seen::by(cx)),
            Some(shard) => self.see_shard(shard, item, Seen::by(cx)),
        }
    }

    fn see_root(&mut self, root: Option<BucketItem>, seen: Seen) {
        let generation = self.generation();
        let count = self.shard_count();
        self.root = root;
        self.root_seen = Some(seen);
        if self.generation() != generation {
            self.shards.clear();
            self.assumed.clear();
            self.whole_seen = None;
        }
        if self.shard_count() != count {
            self.traffic.resized(count, self.shard_count());
        }
        if self.shard_count() == 1 {
            self.whole_seen = self.root_seen;
        }
    }

    fn see_shard(&mut self, shard: u8, item: Option<BucketItem>, seen: Seen) {
        let generation = self.generation();
        let its_generation = item.as_ref().map(|item| item.state.terms.generation);
        if its_generation > generation {
            self.root_seen = None;
            return;
        }
        let mut item = item.filter(|_| its_generation == generation);
        if let Some((item, root)) = item.as_mut().zip(self.root.as_ref()) {
            // The same terms, kept once.
            item.state.terms = root.state.terms.clone();
            if item.closing.is_some() && root.closing.is_none() {
                self.root_seen = None;
            }
        }
        self.shards.insert(shard, (item, seen));
    }
}
