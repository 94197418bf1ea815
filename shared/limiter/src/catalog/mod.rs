//! Policies, entity records and signing keys, cached briefly. Nothing is ever copied from them to buckets.

mod cache;
mod chain;
mod reader;

pub(crate) use chain::Chain;
pub(crate) use reader::Catalog;
