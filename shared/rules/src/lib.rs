//! Weir's rules: policy, bucket arithmetic and decisions, with no I/O and no clock.
//!
//! Each module imports only from those above it:
//!
//! | Module | Holds |
//! |---|---|
//! | `value` | Ids, amounts, times and rates |
//! | `calendar` | Crons, zones and windows |
//! | `decision` | What a caller asks, and what it is told |
//! | `spec` | A limit as it is written |
//! | `kind` | Each kind of limit, and its arithmetic |
//! | `terms` | Limits as a bucket stores them |
//! | `limit` | A limit, checked |
//! | `policy` | The policy, and the limits that it gives a bucket |
//! | `bucket` | A bucket's state: charging, rolling, sharding and waiting |

mod bucket;
mod calendar;
mod decision;
mod kind;
mod limit;
mod policy;
#[cfg(feature = "schema")]
mod schema;
mod spec;
mod terms;
mod value;

pub use bucket::{
    BackOff, Closing, Correction, Debits, Edit, Never, Outlook, Settlement, Shortfall, State,
    gather, is_uneven, regroup, roll, shards_for,
};
pub use calendar::{Billing, Cron, Reset, Zone};
pub use decision::{Decision, LimitStatus, MAX_REQUESTS, MAX_UNITS, Request, Source};
pub use kind::{Debit, Guess, Kind, Move, Quota, RateLimit, Step};
pub use limit::Limit;
pub use policy::{
    Block, Document, Entity, Limits, MAX_CHAIN, Mode, NamedLimit, OnUnavailable, Policy, Resolved,
    Rules, Scope,
};
pub use spec::{LimitSpec, MAX_CRONS, Window};
pub use terms::{Generation, LimitTerms, MAX_LIMITS, MAX_SHARDS, Terms};
pub use value::{
    Amounts, BucketId, Count, Counts, Decimal, Id, Invalid, MAX_AMOUNT, Name, Namespace, Period,
    Rate, Time,
};
