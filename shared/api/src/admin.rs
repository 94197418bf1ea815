//! The bodies, queries and replies of the routes that administer a namespace.

mod alert;
mod audit;
mod balances;
mod block;
mod bucket;
mod change;
mod entity;
mod namespace;
mod policy;
mod refusals;
mod service;
mod signing_key;
mod top_up;
mod usage;
mod usage_window;

pub use alert::{Alert, AlertsQuery};
pub use audit::{Action, AuditDetails, AuditEntry, AuditQuery};
pub use balances::{BalancesQuery, BalancesReply};
pub use block::{BlockBody, UnblockReply};
pub use bucket::{
    BucketQuery, BucketReply, BucketRules, DatedAmount, ResetBody, ResetReply, ShardState,
};
pub use change::Change;
pub use entity::{EditEntityReply, EntitiesQuery, EntityQuery, EntityRow};
pub use namespace::{LastChange, NamespaceRow};
pub use policy::{GetPolicyQuery, PolicyWarning, PutPolicyQuery, PutPolicyReply};
pub use refusals::{RefusalRow, RefusalsInWindow, RefusalsPage, RefusalsQuery, RefusalsWindow};
pub use service::HealthReply;
pub use signing_key::{RotateKeyQuery, RotateKeyReply};
pub use top_up::{Expires, TopUpBody, TopUpReply};
pub use usage::{UsagePage, UsageQuery, UsageRow};
pub use usage_window::UsageWindow;
