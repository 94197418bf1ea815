//! Weir's HTTP routes, shared by the Lambda functions and the local server.
//!
//! A front end turns what it receives into a [`Call`], and hands it to [`Deciding`] or [`Administering`].
//! They are separate so that the acquire function links no policy parser.

mod administering;
mod answer;
mod body;
mod bucket;
mod call;
mod deciding;
mod gateway;
mod openapi;
mod operating;
mod query;
mod rate_headers;
mod reply;
mod route;
mod telemetry;

pub use administering::Administering;
pub use body::without_byte_order_mark;
pub use call::{Call, Caller};
pub use deciding::{Deciding, answer_end_user};
pub use gateway::{GatewayEvent, GatewayReply, serve_gateway};
#[cfg(fuzzing)]
pub use operating::fuzz_list_cursor;
pub use reply::{problem, status_and_code};
pub use route::{Function, Grant, Route};
pub use telemetry::Telemetry;
