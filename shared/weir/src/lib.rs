//! Weir's limiter in your own process, on the table of a Weir stack, with no gateway in between.
//!
//! It shares buckets, policy, leases and usage with the stack's HTTP API. The process needs the stack's
//! library policy on its role.
//!
//! ```no_run
//! # async fn run() -> Result<(), weir::Error> {
//! let limiter = weir::Limiter::from_env().await?;
//! let decision = limiter.acquire(&weir::Request::new("key-1", "chat").consume("tokens", 500)).await?;
//! if !decision.is_allowed() {
//!     println!("come back in {:?}", decision.retry_after());
//! } else if let Some(lease) = decision.lease() {
//!     limiter.settle(lease, &[("tokens", 730)]).await?;
//! }
//! # Ok(())
//! # }
//! ```
//!
//! [`RateLimitLayer`] does the same for every request to a `tower` service.
//!
//! - [`Limiter::builder`] takes your own SDK client, [`Settings`] and [`Clock`].
//! - A concurrency slot is held until its lease is settled, for as long as that is [renewed](Limiter::renew).
//! - Money, and any other unit with `decimals`, is an exact [`Amount`].
//! - A refusal is a [`Decision`]. An [`Error`] means that there is none, and has a [kind](ErrorKind) to match on.
//! - Each call to DynamoDB runs in a `tracing` span named `dynamodb`, at level `INFO`, with the target `weir_store`.
//!   It names the operation, and nothing of the request.
//! - The feature `testing` adds `weir::testing`: a limiter on a table in memory, with a clock to move.
//!
//! This crate is Weir's only public Rust API. The `weir-*` crates under it can change in any release.

#![deny(missing_docs)]

mod amount;
mod clock;
mod decision;
mod error;
mod layer;
mod limiter;
mod renewal;
mod request;
mod settings;
#[cfg(feature = "testing")]
pub mod testing;

pub use amount::{Amount, ParseAmountError};
pub use clock::{Clock, SystemClock};
pub use decision::{Decision, Limit};
pub use error::{Error, ErrorKind};
pub use layer::{Hold, RateLimit, RateLimitLayer};
pub use limiter::{Limiter, LimiterBuilder};
pub use renewal::Renewal;
pub use request::Request;
pub use settings::{OnUnavailable, Settings};
