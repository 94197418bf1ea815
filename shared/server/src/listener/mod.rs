//! Accepts connections, and hands their requests to a handler.

mod body;

use std::{convert::Infallible, net::SocketAddr, sync::Arc, time::Duration};

use http::{Response, request::Parts};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use weir_http::problem;

pub use body::Body;

/// What a listener serves.
pub trait Handler: Send + Sync + 'static {
    /// Runs to its end even if the client hangs up, as a handler does on Lambda.
    fn handle(&self, request: Request<'_>) -> impl Future<Output = Response<String>> + Send;
}

/// A request whose head has arrived.
pub struct Request<'a> {
    pub head: Parts,
    /// The other end of the connection, which may be a proxy.
    pub peer: SocketAddr,
    pub body: &'a mut Body,
}

/// Serves until the future is dropped.
pub async fn listen(socket: TcpListener, handler: Arc<impl Handler>) {
    loop {
        match socket.accept().await {
            Ok((stream, peer)) => drop(tokio::spawn(converse(stream, peer, handler.clone()))),
            Err(error) => {
                tracing::warn!(event = "accept-failed", error = %error);
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn converse(stream: TcpStream, peer: SocketAddr, handler: Arc<impl Handler>) {
    let _ = stream.set_nodelay(true);
    let service = service_fn(|request| answer(request, peer, handler.clone()));
    let _ = http1::Builder::new()
        .serve_connection(TokioIo::new(stream), service)
        .await;
}

async fn answer(
    request: http::Request<Incoming>,
    peer: SocketAddr,
    handler: Arc<impl Handler>,
) -> Result<Response<String>, Infallible> {
    let answered = tokio::spawn(async move {
        let (head, incoming) = request.into_parts();
        let body = &mut Body::new(incoming);
        let response = handler.handle(Request { head, peer, body }).await;
        let _ = body.read(0).await;
        response
    });
    Ok(answered
        .await
        .unwrap_or_else(|error| problem(500, "internal", &error.to_string())))
}
