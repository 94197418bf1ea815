//! The bodies and replies of the routes that decide and settle.

mod acquire;
mod decision;
mod lease;

pub use acquire::{AcquireBody, AlsoRequest, MeAcquireBody};
pub use decision::{DecisionReply, Refusal, Standing};
pub use lease::{AlsoConsumed, ReleaseBody, RenewBody, RenewReply, SettleBody, SettleReply};
