//! A bucket's state, and everything that changes it or is read from it.

mod crossings;
mod edit;
mod outlook;
mod roll;
mod settlement;
mod shards;
mod state;

pub use crossings::{awaited, crossed_by, crossed_in};
pub use edit::Edit;
pub use outlook::{BackOff, Never, Outlook};
pub use roll::roll;
pub use settlement::{Correction, Settlement};
pub use shards::{Closing, gather, is_uneven, regroup, shards_for};
pub use state::{Debits, Shortfall, State, Waived};
