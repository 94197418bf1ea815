//! Sharded buckets.

mod charging;
mod growth;
mod regroups;
mod rig;
mod settling;
