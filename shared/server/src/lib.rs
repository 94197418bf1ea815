//! The HTTP listener behind `weir dev` and `weir serve`, and what they serve on it.
//!
//! A [`Listener`] knows only connections, and hands each request to a [`Handler`].
//!
//! Each module imports only from those above it:
//!
//! | Module | Holds |
//! |---|---|
//! | `loopback`, `origin` | Telling this machine, and its own pages, from all others |
//! | `listener` | Connections, their limits, and draining |
//! | `tokens` | Bearer tokens and their grants |
//! | `gate` | Answers a proxy that asks whether to let a request through |
//! | `routes` | Does API Gateway's job: hands a request to the handlers of `weir_http` |
//! | `service` | What `weir serve` serves: the routes behind tokens, with probes and metrics |

mod gate;
mod listener;
mod loopback;
mod origin;
mod routes;
mod service;
mod tokens;

pub use gate::{Gate, GateEndpoint};
#[cfg(fuzzing)]
pub use gate::{fuzz_forwarded, fuzz_gate};
pub use listener::{Body, ConnectionEvent, Handler, Limits, Listener, Request, listen};
pub use loopback::is_loopback;
pub use origin::{loopback_url, why_foreign};
pub use routes::Routes;
pub use service::Service;
pub use tokens::{Denied, Tokens};
