//! Weir's HTTP routes, shared by the Lambda functions and the local server. `weir_api` has their types, and
//! `weir_reply` writes their replies.
//!
//! A front end turns what it receives into a [`RoutedRequest`], and hands it to [`Deciding`] or [`Administering`].
//! They are separate so that the acquire function links no policy parser.
//!
//! Each module imports only from those above it:
//!
//! | Module | Holds |
//! |---|---|
//! | `request` | A request, and the strict reading of its body and query |
//! | `failed_request` | The log line of a request that failed |
//! | `telemetry` | The acquire function's metrics and logs |
//! | `deciding` | The acquire function's routes |
//! | `admin` | The admin function's routes |
//! | `routing`, `gateway` | Finding the route of a path, and of an API Gateway event |

mod admin;
mod deciding;
mod failed_request;
mod gateway;
mod request;
mod routing;
mod telemetry;

pub use admin::Administering;
#[cfg(fuzzing)]
pub use admin::{fuzz_list_cursor, fuzz_refusals_cursor};
pub use deciding::{Deciding, GateRequest};
pub use gateway::{GatewayEvent, GatewayReply, serve_gateway};
#[cfg(fuzzing)]
pub use request::fuzz_request;
pub use request::{Caller, RoutedRequest, without_byte_order_mark};
pub use routing::find_route;
pub use telemetry::{Decided, Telemetry};
pub use weir_reply::problem;
