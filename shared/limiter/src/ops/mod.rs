//! What a limiter does, one file for each operation, and the parts that they share.

pub(crate) mod acquire;
pub(crate) mod adjust;
mod charges;
pub(crate) mod check;
pub(crate) mod degrade;
pub(crate) mod inspect;
pub(crate) mod maintain;
mod refusal;
mod replay;
pub(crate) mod settle;
mod transaction;

pub use acquire::AcquireOptions;
pub use inspect::{Inspection, ShardState};
pub use maintain::Observation;
pub use transaction::Settled;
