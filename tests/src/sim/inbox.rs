//! Where alerts are sent. It refuses some entries of a call and takes the others, as EventBridge can.

use std::collections::BTreeSet;
use std::sync::Mutex;

use futures_util::future::BoxFuture;
use weir_aggregation::{AlertEvent, Destination};

use super::Table;

pub(super) struct Inbox {
    table: Table,
    taken: Mutex<BTreeSet<String>>,
}

impl Inbox {
    pub fn new(table: &Table) -> Self {
        Self {
            table: table.clone(),
            taken: Mutex::default(),
        }
    }

    /// Of the alerts that it has taken.
    pub fn ids(&self) -> BTreeSet<String> {
        self.taken.lock().unwrap().clone()
    }

    fn take(&self, event: &AlertEvent) -> Result<(), String> {
        if self
            .table
            .lock()
            .strikes("refused entries", |faults| faults.refuse_entry)
        {
            return Err("simulated".into());
        }
        self.taken.lock().unwrap().insert(event.alert.id.clone());
        Ok(())
    }
}

impl Destination for Inbox {
    fn send<'a>(&'a self, events: &'a [AlertEvent]) -> BoxFuture<'a, Vec<Result<(), String>>> {
        Box::pin(async { events.iter().map(|event| self.take(event)).collect() })
    }
}
