//! A namespace's policy, and the rules that it gives each bucket.

mod block;
mod document;
mod limits;
mod modes;

pub use block::Block;
pub use document::{Document, Entity, MAX_CHAIN, Policy, Resolved, Rules, Scope};
pub use limits::{Limits, NamedLimit};
pub use modes::{Mode, OnUnavailable};
