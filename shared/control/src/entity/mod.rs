//! Single entity records.

mod descendants;
mod edit;
mod family;
mod patch;
mod precondition;
mod read;
mod search;

pub(crate) use edit::edit_entity;
pub use edit::{Edited, EntityEdit};
pub use precondition::{Precondition, record_digest};
pub(crate) use read::{get, list};
pub use search::EntitySearch;
pub(crate) use search::search;
