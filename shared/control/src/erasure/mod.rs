//! Erasing an entity, and deleting a namespace. Both scan the table, so no route calls them.

mod family;
mod redact;
mod run;

pub use run::{Erased, Erasure, ErasurePlan};
pub(crate) use run::{erase, plan_erasure};
