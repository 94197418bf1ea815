//! Weir's decisions, made against the table. [`Limiter`] has every entry point.
//!
//! Each module imports only from those above it:
//!
//! | Module | Holds |
//! |---|---|
//! | `instance` | What a process has one of: the store, the clock and the settings |
//! | `context` | One call's time, deadline and retries |
//! | `catalog` | Policies, entity records and signing keys, cached |
//! | `pricing` | Decimal places and prices |
//! | `resolve` | Requests to a list of charges |
//! | `lease` | Lease tokens |
//! | `bucket` | One bucket: its cached view, its writes and its shards |
//! | `ops` | Acquire, prefetch, settle, renew, adjust and maintain |
//! | `refusals` | Counts of what was refused, by a `ranking` |
//! | `limiter` | The entry points |

mod bucket;
mod catalog;
mod clock;
mod contention;
mod context;
mod error;
mod instance;
mod lease;
mod limiter;
mod ops;
mod outage;
mod pricing;
mod ranking;
mod refusals;
mod resolve;
mod settings;
mod sync;

pub use clock::{Clock, SystemClock};
pub use error::Error;
#[cfg(fuzzing)]
pub use lease::fuzz_lease;
pub use lease::rotated;
pub use limiter::{FinishIfDropped, Limiter};
pub use ops::{
    AcquireOptions, Balances, Expiry, Inspection, Observation, Renewed, Settled, ShardState, TopUp,
    ToppedUp, Visit, entities_in_reply,
};
pub use ranking::Ranking;
pub use settings::Settings;
