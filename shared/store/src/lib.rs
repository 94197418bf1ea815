//! Weir's DynamoDB table: its keys, attributes and expressions.

mod error;
mod expression;
mod item;
mod table;

pub use error::StoreError;
pub use item::{FORMAT, Item};
pub use table::{Committed, INDEX, Read, Store, Written, retrying};
