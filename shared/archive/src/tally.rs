//! What an export holds, as a person would count it.

use serde::Serialize;
use weir_store::{ItemKind, Portable};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    /// Of every kind.
    pub items: u64,
    pub revisions: u64,
    pub entities: u64,
    pub blocks: u64,
    pub buckets: u64,
    pub usage_snapshots: u64,
    pub audit_entries: u64,
    pub alerts: u64,
}

impl Tally {
    pub(crate) fn add(&mut self, item: &Portable) {
        self.items += 1;
        let count = match item.kind() {
            ItemKind::Revision => &mut self.revisions,
            ItemKind::Entity => &mut self.entities,
            ItemKind::Block => &mut self.blocks,
            ItemKind::Bucket => &mut self.buckets,
            ItemKind::Snapshot => &mut self.usage_snapshots,
            ItemKind::Audit => &mut self.audit_entries,
            ItemKind::Alert => &mut self.alerts,
            _ => return,
        };
        *count += u64::from(!item.is_secondary());
    }
}
