//! The tallies that are part-way, kept between one step and the next.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use weir_rules::{Name, Namespace, Zone};

use super::tally::Tally;
use crate::range::Preset;

/// Past this, the one that has waited longest is dropped, and its next step starts afresh.
const MAX_READINGS: usize = 4;

static KEPT: Mutex<VecDeque<Reading>> = Mutex::new(VecDeque::new());

#[derive(Clone)]
pub(super) struct Reading {
    pub key: Key,
    /// Two steps at once take turns, so no page is added twice.
    pub tally: Arc<tokio::sync::Mutex<Tally>>,
}

/// It has the whole view, so that a link whose query was changed finds nothing.
#[derive(Clone, PartialEq)]
pub(super) struct Key {
    pub id: String,
    pub namespace: Namespace,
    pub zone: Zone,
    pub preset: Preset,
    pub unit: Name,
}

fn kept() -> MutexGuard<'static, VecDeque<Reading>> {
    KEPT.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Reading {
    pub fn find(key: &Key) -> Option<Self> {
        kept().iter().find(|reading| reading.key == *key).cloned()
    }

    pub fn keep(&self) {
        self.forget();
        let mut kept = kept();
        kept.push_front(self.clone());
        kept.truncate(MAX_READINGS);
    }

    pub fn forget(&self) {
        kept().retain(|reading| reading.key != self.key);
    }
}
