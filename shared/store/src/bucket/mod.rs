//! Bucket items, which hold the state of an entity's limits on one resource, and its usage counters.

mod item;
mod lapses;
mod write;

pub use item::{BucketItem, BucketItemId, Counters};
pub use write::{Action, Guard, Write};
