//! Entity records, one item each, spread over a few partitions ("lanes") so that a namespace can be listed.

mod children;
mod item;
mod list;
mod write;

pub(crate) use children::{link, listing};
pub use item::EntityItem;
pub(crate) use item::key;
pub use write::{Declaration, Premises};
