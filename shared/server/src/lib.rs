//! The HTTP listener behind `weir dev` and `weir serve`, and what they serve on it.
//!
//! [`listen`] knows only connections, and hands each request to a [`Handler`].
//!
//! Each module imports only from those above it:
//!
//! | Module | Holds |
//! |---|---|
//! | `loopback`, `origin` | Telling this machine, and its own pages, from all others |
//! | `listener` | Connections and requests |
//! | `routes` | Does API Gateway's job: hands a request to the handlers of `weir_http` |

mod listener;
mod loopback;
mod origin;
mod routes;

pub use listener::{Body, Handler, Request, listen};
pub use loopback::is_loopback;
pub use origin::{loopback_url, why_foreign};
pub use routes::Routes;
