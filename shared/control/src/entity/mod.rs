//! Single entity records.

mod descendants;
mod edit;
mod family;
mod patch;
mod read;

pub use edit::EntityEdit;
pub(crate) use edit::edit_entity;
pub(crate) use read::{get, list};
