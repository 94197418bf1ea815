//! Weir's DynamoDB table: its keys, attributes and expressions.
//!
//! [`Store`] is only a connection, and `table` has its plain calls. Each kind of item has a module with its key, its
//! attributes, and the methods of `Store` that read and write it. So a stored format is in one place, and a new kind
//! of item is a new module.

mod alert;
mod audit;
mod block;
mod bucket;
mod cause;
mod entity;
mod erasure;
mod error;
mod expression;
mod held_blocks;
mod item;
mod marker;
mod policy;
mod refusals;
mod retry;
mod signing_keys;
mod table;
mod tombstone;
mod transfer;
mod usage;

pub use alert::{Posted, StoredAlert};
pub use audit::{Audit, AuditEntry};
pub use bucket::{Action, BucketItem, BucketItemId, Counters, Guard, Write};
pub use cause::Cause;
pub use entity::{Declaration, EntityItem, Premises};
pub use erasure::{Entities, Subject, Trace, Traces};
pub use error::StoreError;
pub use held_blocks::Blocks;
pub use item::{FORMAT, Item, NEW_FORMAT};
pub use marker::{Marked, Marker, MarkerId, digest};
pub use policy::{Blob, Gate, Head, Pending, Publication};
pub use refusals::{REFUSALS_KEPT, RefusalCounts, RefusalSheet, RefusalSum, Refused};
pub use retry::{persisting, retrying};
pub use signing_keys::{SigningKey, SigningKeys};
pub use table::{Committed, INDEX, Page, Paging, Read, Scan, Store, Written};
pub use tombstone::{Tombstones, erased_name};
pub use transfer::{
    Changed, Changes, Import, ItemKind, Occupancy, Order, Patience, Portable, WholeBucket,
};
#[cfg(fuzzing)]
pub use usage::fuzz_snapshot;
pub use usage::{
    DayRecords, DayUsage, Delta, Listed, QUARTER, Recorded, Seek, Series, Snapshot, USAGE_KEPT,
    UsageList, Used, UsedEntities, day_of,
};
