//! The harness of the end-to-end tests: real handlers and the real SDK, over an embedded DynamoDB.
//!
//! ```
//! # use serde_json::json;
//! # #[tokio::main(flavor = "current_thread", start_paused = true)]
//! # async fn main() {
//! let weir = weir_tests::Weir::with_policy("limits: { rpm: { rate: 1/min } }").await;
//! weir.post("acquire", json!({"entity": "ada"})).await.expect(201);
//! weir.post("acquire", json!({"entity": "ada"})).await.expect_problem(429, "quota-exceeded");
//! weir.wait(60_000);
//! weir.post("acquire", json!({"entity": "ada"})).await.expect(201);
//! # }
//! ```
//!
//! Use `#[tokio::test(start_paused = true)]`: deadlines and pauses then take no real time, and a busy
//! machine cannot make a call miss its deadline.

// The simulation awaits whole decisions, whose futures nest deeper than the default allows.
#![recursion_limit = "256"]

mod log;
mod meter;
mod reply;
pub mod sim;
mod store_call;
mod weir;
mod wire;

pub use log::logged;
pub use meter::Units;
pub use reply::Reply;
pub use store_call::StoreCall;
pub use weir::{Instance, POLICY_DELAY_MS, START, Setup, Weir};
pub use wire::{Fault, Wire};
