//! The promises, checked against what callers were told and what the table saw.

mod admissions;
mod answers;
mod relations;
mod usage;

pub(super) use admissions::{balances_mint_nothing, never_over_admits};
pub(super) use answers::{degrades_only_in_an_outage, fails_quickly_and_by_name};
pub(super) use relations::relations_hold;
pub(super) use usage::usage_is_exact;
