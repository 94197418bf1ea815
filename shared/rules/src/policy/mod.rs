//! A namespace's policy, and the rules that it gives each bucket.

mod block;
mod document;
mod limits;
mod modes;
mod visitor;

pub use block::Block;
pub use document::{
    Document, Entity, Inherited, MAX_CHAIN, MAX_DECIMAL_UNITS, MAX_PRICES, Policy, Resolved, Rules,
    Scope, price_list,
};
pub use limits::{Limits, NamedLimit};
pub use modes::{Mode, OnUnavailable};
pub use visitor::{IPV6_PREFIXES, Visitor};
