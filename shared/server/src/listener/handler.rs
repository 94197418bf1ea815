//! What a listener asks of whatever it serves.

use std::net::SocketAddr;

use http::{Response, request::Parts};
use weir_http::problem;

use super::body::Body;

/// What a listener serves.
pub trait Handler: Send + Sync + 'static {
    /// Runs to its end even if the client hangs up, as a handler does on Lambda.
    fn handle(&self, request: Request<'_>) -> impl Future<Output = Response<String>> + Send;

    /// Answers a connection that is over the limit, without doing any work for it.
    fn turn_away(&self, _head: &Parts) -> Response<String> {
        too_many_connections()
    }

    fn observe(&self, _event: ConnectionEvent) {}
}

/// A request whose head has arrived.
pub struct Request<'a> {
    pub head: Parts,
    /// The other end of the connection, which may be a proxy.
    pub peer: SocketAddr,
    pub body: &'a mut Body,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConnectionEvent {
    Opened,
    /// Follows each `Opened`.
    Closed,
    /// It was idle or slow for too long, and is about to be `Closed`.
    TimedOut,
    /// It came while every place was taken, and is never `Opened`.
    OverLimit,
}

pub fn too_many_connections() -> Response<String> {
    let detail = "the server has as many connections as it may, and did not act on this request";
    problem(503, "unavailable", detail)
}
