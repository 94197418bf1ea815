//! A brief cache, whose concurrent misses share one read.

use std::convert::Infallible;
use std::hash::Hash;
use std::sync::Arc;

use quick_cache::{Weighter, sync::Cache};
use tokio::{sync::Mutex, time::timeout};
use weir_rules::Time;
use weir_store::Read;

use crate::context::Context;
use crate::error::Error;

/// A change must arrive within 10 s, and an eventually consistent read can be a little behind.
const LIFETIME: i64 = 9 * Time::SECOND;

pub(crate) struct ReadCache<K, V> {
    values: Cache<K, Cached<V>, ByWeight<V>>,
    /// Each is held while its key is being read.
    turns: Cache<K, Arc<Mutex<()>>>,
}

pub(crate) struct Cached<V> {
    pub value: Arc<V>,
    pub read_at: Time,
    pub read: Read,
    /// The instance's next number when the read began.
    pub number: u64,
}

struct ByWeight<V>(fn(&V) -> u64);

impl<K, V> Weighter<K, Cached<V>> for ByWeight<V> {
    fn weight(&self, _: &K, cached: &Cached<V>) -> u64 {
        self.0(&cached.value)
    }
}

impl<V> Clone for ByWeight<V> {
    fn clone(&self) -> Self {
        Self(self.0)
    }
}

impl<V> Clone for Cached<V> {
    fn clone(&self) -> Self {
        Self {
            value: self.value.clone(),
            ..*self
        }
    }
}

impl<K: Clone + Eq + Hash, V> ReadCache<K, V> {
    /// Holds about `items` values, whose weights add up to `capacity` at most.
    pub fn new(items: usize, capacity: u64, weight: fn(&V) -> u64) -> Self {
        Self {
            values: Cache::with_weighter(items, capacity, ByWeight(weight)),
            turns: Cache::new(1_000),
        }
    }

    /// The last value read, however long ago.
    pub fn last(&self, key: &K) -> Option<Cached<V>> {
        self.values.peek(key)
    }

    pub fn forget(&self, matches: impl Fn(&K) -> bool) {
        self.values.retain(|key, _| !matches(key));
    }

    /// A cached value that is recent and `still_good`, or else one from a read that begins after this does.
    /// A consistent read gets only the second kind.
    pub async fn get<F: Future<Output = Result<V, Error>>>(
        &self,
        cx: &Context,
        key: &K,
        read: Read,
        still_good: impl Fn(&Cached<V>) -> bool,
        fetch: impl FnOnce() -> F,
    ) -> Result<Cached<V>, Error> {
        let asked = cx.instance.next_number();
        let serves = |cached: &Cached<V>| match read {
            // The clock may have stepped back.
            Read::Eventual => (cx.now - cached.read_at).abs() < LIFETIME && still_good(cached),
            Read::Consistent => cached.read == Read::Consistent && cached.number > asked,
        };
        if let Some(cached) = self.values.get(key).filter(serves) {
            return Ok(cached);
        }
        // Boxed, so that a hit does not move the read's large future about.
        Box::pin(self.fill(cx, key, read, serves, fetch)).await
    }

    /// Reads a value, unless a read that was ahead of this one leaves a value that `serves`.
    async fn fill<F: Future<Output = Result<V, Error>>>(
        &self,
        cx: &Context,
        key: &K,
        read: Read,
        serves: impl Fn(&Cached<V>) -> bool,
        fetch: impl FnOnce() -> F,
    ) -> Result<Cached<V>, Error> {
        let Ok(turn) = self
            .turns
            .get_or_insert_with(key, || Ok::<_, Infallible>(Arc::default()));
        // One stalled read must not fail every call behind it.
        let _turn = cx
            .in_time(timeout(cx.instance.settings.deadline / 4, turn.lock()))
            .await?;
        if let Some(cached) = self.values.get(key).filter(serves) {
            return Ok(cached);
        }
        let number = cx.instance.next_number();
        let cached = Cached {
            value: Arc::new(fetch().await?),
            read_at: cx.now,
            read,
            number,
        };
        if self.last(key).is_none_or(|last| last.number < number) {
            self.values.insert(key.clone(), cached.clone());
        }
        Ok(cached)
    }
}
