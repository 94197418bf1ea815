//! Limits, money and credit as the manual describes them. Nothing here uses Weir's own arithmetic.

mod limit;
mod money;
mod policy;
mod purse;
mod threshold;

pub(super) use limit::{Kind, Limit, Reset, Standing};
pub(super) use money::{Price, USD, places, written};
pub(super) use policy::{name, named, policy, rules};
pub(super) use purse::{NEVER, Purse};
pub(super) use threshold::Threshold;
