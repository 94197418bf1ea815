//! What this instance last saw of each bucket. A view only guesses; the write's condition decides.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use quick_cache::sync::Cache;
use weir_rules::{BucketId, Time};
use weir_store::Stored;

use crate::call::Call;

pub(crate) struct Views(Cache<BucketId, SharedView>);

#[derive(Clone, Default)]
pub(crate) struct SharedView(Arc<Mutex<View>>);

#[derive(Default)]
pub(crate) struct View {
    pub root: Option<Stored>,
    /// When the root was last seen, and by which call. `None` if it never was.
    pub seen: Option<(Time, u64)>,
}

impl Views {
    pub fn new() -> Self {
        Self(Cache::new(10_000))
    }

    pub fn of(&self, bucket: &BucketId) -> SharedView {
        self.0.get(bucket).unwrap_or_else(|| {
            let view = SharedView::default();
            self.0.insert(bucket.clone(), view.clone());
            view
        })
    }
}

impl SharedView {
    pub fn lock(&self) -> MutexGuard<'_, View> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl View {
    pub fn see_root(&mut self, root: Option<Stored>, call: &Call) {
        self.root = root;
        self.seen = Some((call.now, call.number));
    }

    /// Whether the view was taken since `call` began.
    pub fn is_fresh(&self, call: &Call) -> bool {
        self.seen.is_some_and(|(_, number)| number >= call.number)
    }
}
