//! The promises, checked against what callers were told and what the table saw.

mod admissions;
mod alerts;
mod answers;
mod credit;
mod holds;
mod intervals;
mod quarters;
mod refusal_counts;
mod refusals;
mod relations;
mod usage;

pub(super) use admissions::{balances_mint_nothing, never_over_admits};
pub(super) use alerts::{Crossed, each_crossing_alerts_once};
pub(super) use answers::{degrades_only_in_an_outage, fails_quickly_and_by_name};
pub(super) use credit::books_balance;
pub(super) use holds::{holders_fit_their_slots, slots_are_accounted_for};
pub(super) use quarters::complete_usage_is_right;
pub(super) use refusal_counts::refusal_counts_never_overstate;
pub(super) use refusals::{locks_hold, only_enforced_limits_refuse};
pub(super) use relations::relations_hold;
pub(super) use usage::usage_is_exact;
