//! From stream records to snapshots, metrics and pages of usage. `rig` and `history` are what the tests share.

mod calendars;
mod checkpoints;
mod counting;
mod history;
mod money;
mod parse;
mod queries;
mod query_cost;
mod rig;
mod upgrade;
