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
//! This crate is Weir's only public Rust API. The `weir-*` crates under it can change in any release.

#![deny(missing_docs)]

mod decision;
mod error;
mod layer;
mod limiter;
mod request;

pub use decision::{Decision, Limit};
pub use error::Error;
pub use layer::{RateLimit, RateLimitLayer};
pub use limiter::Limiter;
pub use request::Request;
