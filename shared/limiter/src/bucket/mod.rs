//! One bucket, as a call works on it.
//!
//! | Module | Holds |
//! |---|---|
//! | `traffic` | How busy it is, as far as this instance can tell |
//! | `write` | A write before and after it is sent |
//! | `queue` | The requests that wait to write to it |
//! | `demand` | What this instance's callers have lately used of it |
//! | `batch` | Tokens that were taken ahead, to be spent from memory |
//! | `view` | What this instance last saw of it |
//! | `env` | What a call works with: its context, and the instance's caches |
//! | `handle` | [`Bucket`]: reading it, and planning and sending one write |
//! | `regroup` | Moving it to its next generation |
//! | `scaling` | Growing it, or backing off |
//! | `lockout` | Locking a limit |
//! | `shadow` | Limits that never refuse |
//! | `retry` | Getting ready for another try |
//! | `refund` | Returning a debit |
//! | `debit` | Taking tokens |
//! | `shared_write` | Several requests in one write |
//! | `probe` | One request at a time, while it is throttled |

pub(crate) mod batch;
pub(crate) mod debit;
pub(crate) mod demand;
mod env;
mod handle;
pub(crate) mod lockout;
mod probe;
mod queue;
pub(crate) mod refund;
pub(crate) mod regroup;
pub(crate) mod retry;
pub(crate) mod scaling;
mod shadow;
pub(crate) mod shared_write;
mod traffic;
mod view;
mod write;

pub(crate) use env::Env;
pub(crate) use handle::{Bucket, Needs};
pub(crate) use probe::Probe;
pub(crate) use view::{SharedView, Views};
pub(crate) use write::{Debited, Part, PlannedWrite, Sent};
