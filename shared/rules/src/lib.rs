//! Weir's rules: policy, bucket arithmetic and decisions, with no I/O and no clock.

mod amounts;
mod block;
mod calendar;
mod charge;
mod decision;
mod edit;
mod invalid;
mod kind;
mod limit;
mod names;
mod outlook;
mod policy;
mod rate;
mod resolve;
mod roll;
mod settlement;
mod shards;
mod state;
mod time;

pub use amounts::{Amounts, Count, Counts, MAX_AMOUNT};
pub use block::Block;
pub use calendar::{Billing, Cron, Reset, Zone};
pub use charge::{Draw, Draws, Guess, Move, Shortfall, Step};
pub use decision::{Decision, LimitStatus, MAX_REQUESTS, MAX_UNITS, Request, Source};
pub use edit::Edit;
pub use invalid::Invalid;
pub use kind::{Kind, Quota, RateLimit};
pub use limit::{Limit, LimitSpec, MAX_CRONS, Window};
pub use names::{BucketId, Id, Name, Namespace};
pub use outlook::{Hold, Never, Outlook};
pub use policy::{
    Document, Entity, MAX_CHAIN, MAX_LIMITS, Mode, OnUnavailable, Policy, Rules, Scope,
};
pub use rate::{Decimal, Rate};
pub use resolve::{Limits, NamedLimit, Resolved};
pub use roll::roll;
pub use settlement::{Correction, Settlement};
pub use shards::{Closing, MAX_SHARDS, gather, is_uneven, regroup, shards_for};
pub use state::{Generation, Slot, State, Terms};
pub use time::{Period, Time};
