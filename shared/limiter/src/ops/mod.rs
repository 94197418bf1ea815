//! What a limiter does, one file for each operation, and the parts that they share.

pub(crate) mod acquire;
mod adjust;
pub(crate) mod balances;
mod charge_loop;
mod charges;
pub(crate) mod check;
pub(crate) mod degrade;
mod direct;
pub(crate) mod edit;
pub(crate) mod inspect;
pub(crate) mod maintain;
mod named;
mod open_lease;
mod prefetch;
mod refusal;
pub(crate) mod renew;
mod replay;
pub(crate) mod settle;
mod transaction;
pub(crate) mod visit;

pub use acquire::AcquireOptions;
pub use balances::Balances;
pub use edit::{Expiry, TopUp, ToppedUp};
pub use inspect::{Inspection, ShardState};
pub use maintain::Observation;
pub use named::entities_in_reply;
pub use renew::Renewed;
pub use transaction::Settled;
pub use visit::Visit;
