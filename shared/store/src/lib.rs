//! Weir's DynamoDB table: its keys, attributes and expressions.

mod audit;
mod block;
mod bucket;
mod children;
mod connect;
mod entity;
mod error;
mod expression;
mod gate;
mod item;
mod keys;
mod marker;
mod page;
mod policy;
mod schema;
mod table;
mod usage;
mod usage_counted;
mod usage_list;
mod write;

pub use audit::{Audit, AuditEntry};
pub use block::Blocks;
pub use bucket::{BucketItem, BucketItemId, Counters};
pub use entity::{EntityItem, Premises};
pub use error::StoreError;
pub use gate::{Gate, Pending};
pub use item::{FORMAT, Item};
pub use keys::{SigningKey, SigningKeys};
pub use marker::{Marked, Marker, MarkerId, digest};
pub use page::{Page, Paging};
pub use policy::{Blob, Head, Publication};
pub use table::{Committed, INDEX, Read, Store, Written, retrying};
pub use usage::{Delta, Hours, Used};
pub use usage_list::{Listed, Seek, Series, Snapshot, UsageList};
pub use write::{Action, Guard, Write};
