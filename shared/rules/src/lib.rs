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
//! | `alerts` | A quota's thresholds, as a bucket stores them |
//! | `terms` | Limits as a bucket stores them |
//! | `limit` | A limit, checked |
//! | `policy` | The policy, and the limits that it gives a bucket |
//! | `bucket` | A bucket's state: charging, rolling, sharding and waiting |

mod alerts;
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

pub use alerts::{Crossing, Trigger};
pub use bucket::{
    BackOff, Closing, Correction, Debits, Edit, Never, Outlook, Settlement, Shortfall, State,
    Waived, awaited, crossed_by, crossed_in, gather, is_uneven, regroup, roll, shards_for,
};
pub use calendar::{Billing, Cron, Reset, Zone};
pub use decision::{Decision, LimitStatus, MAX_REQUESTS, MAX_UNITS, Refill, Request, Source};
pub use kind::{
    Concurrent, Debit, Drawn, Generation, Guess, Kind, Lapse, LapseStep, MAX_DATED_CREDITS,
    MAX_DATED_CREDITS_KEPT, Move, Quota, RateLimit, Receipt, Rolling, Step,
};
pub use limit::Limit;
pub use policy::{
    Block, Document, Entity, IPV6_PREFIXES, Inherited, Limits, MAX_CHAIN, MAX_DECIMAL_UNITS,
    MAX_PRICES, Mode, NamedLimit, OnUnavailable, Policy, Resolved, Rules, Scope, Visitor,
    price_list,
};
pub use spec::{LimitSpec, MAX_CRONS, MAX_THRESHOLDS, Window};
pub use terms::{LimitTerms, MAX_LIMITS, MAX_SHARDS, Terms};
pub use value::{
    Amounts, BucketId, Count, Counts, Decimal, Decimals, Id, Invalid, MAX_AMOUNT, MAX_PLACES, Name,
    Namespace, Percent, Period, Price, PriceList, Quantities, Quantity, Rate, Threshold, Time,
    places_of,
};
