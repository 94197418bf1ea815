//! A namespace's policy, and the rules that it gives each bucket.

mod block;
mod document;
mod limits;
mod modes;

pub use block::Block;
pub use document::{
    Document, Entity, Inherited, MAX_CHAIN, MAX_DECIMAL_UNITS, MAX_PRICES, Policy, Resolved, Rules,
    Scope, price_list,
};
pub use limits::{Limits, NamedLimit};
pub use modes::{Mode, OnUnavailable};
