//! The embedded engine, made to behave as DynamoDB does on a bad day.

mod history;
mod ledger;
mod line;
mod network;
mod partitions;
mod protocol;
mod reads;
mod state;
mod writes;

pub(super) use ledger::{ItemDay, Ledger, QUARTER, Quarters};
pub(super) use line::{Line, Trouble};
pub use network::call_table;
pub(super) use network::store_on;
pub use state::Table;
pub(super) use writes::expire_some;
