//! Entity records, one item each, spread over a few partitions ("lanes") so that a namespace can be listed.

mod children;
mod item;
mod list;
mod write;

pub use item::EntityItem;
pub(crate) use item::key;
pub use write::{Declaration, Premises};
