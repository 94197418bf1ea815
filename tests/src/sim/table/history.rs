//! Each item's latest images, from which replicas and the index lag behind.

use std::collections::{BTreeMap, VecDeque};

use serde_json::Value;

use super::protocol::ItemKey;

/// The furthest back that anything looks.
pub(super) const KEPT_MS: i64 = 1000;

/// Oldest first. `Null` is no item.
#[derive(Default)]
pub(super) struct ItemHistory(BTreeMap<ItemKey, VecDeque<(i64, Value)>>);

impl ItemHistory {
    /// Starts an item's history with what it has always been, unless it has one.
    pub fn begin(&mut self, key: &ItemKey, item: impl FnOnce() -> Value) {
        self.0
            .entry(key.clone())
            .or_insert_with(|| [(i64::MIN, item())].into());
    }

    pub fn push(&mut self, key: &ItemKey, image: Value, now: i64) {
        let images = self.0.get_mut(key).expect("its history has begun");
        images.push_back((now, image));
        while images.get(1).is_some_and(|(at, _)| *at < now - KEPT_MS) {
            images.pop_front();
        }
    }

    pub fn at(&self, key: &ItemKey, then: i64) -> Option<&Value> {
        self.0
            .get(key)?
            .iter()
            .rfind(|(at, _)| *at <= then)
            .map(|(_, image)| image)
    }

    pub fn latest(&self) -> impl Iterator<Item = (&ItemKey, &Value)> {
        self.0
            .iter()
            .filter_map(|(key, images)| Some((key, &images.back()?.1)))
    }
}
