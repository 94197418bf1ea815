//! The embedded engine, made to behave as DynamoDB does on a bad day.

mod history;
mod line;
mod network;
mod partitions;
mod protocol;
mod reads;
mod state;
mod writes;

pub(super) use line::{Line, Trouble};
pub use network::call_table;
pub(super) use network::store_on;
pub(super) use state::Ledger;
pub use state::Table;
pub(super) use writes::expire_some;
