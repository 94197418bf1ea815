//! Changes to a Weir namespace: its policy, entities, blocks and buckets. Each is audited in its own transaction.
//!
//! [`Control`] has every entry point. The work is in a module for each thing that can be changed.
//! [`Changes::between`] and [`Rollback`] work on documents alone, so a client of the API can use them too.
//! [`RollbackPlanner`] makes the calls that a rollback needs, through such a client.

mod audit;
mod block;
mod bucket;
mod change;
mod context;
mod control;
mod entity;
mod erasure;
mod error;
mod namespaces;
mod policy;
mod retry;
mod rollback;
mod rollback_planner;
mod signing_keys;

pub use change::Changes;
pub use control::Control;
pub use entity::{Edited, EntityEdit, EntitySearch, Precondition, record_digest};
pub use erasure::{Erased, Erasure, ErasurePlan};
pub use error::Error;
pub use namespaces::{list_namespaces, scan_namespaces};
pub use policy::{Applied, Apply};
pub use rollback::{Restored, Rollback};
pub use rollback_planner::{KEEPS_CHANGING, MAX_PLANS, PolicyServer, RollbackPlanner};
