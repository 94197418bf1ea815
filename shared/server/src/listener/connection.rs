//! One connection, from its first request to its end.

use std::convert::Infallible;
use std::error::Error;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use http::Response;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{OwnedSemaphorePermit, watch};
use tokio::time::{sleep, timeout};
use weir_http::problem;

use super::body::Body;
use super::handler::{ConnectionEvent, Handler, Request};
use super::limits::Limits;
use super::write_timeout::WriteTimeout;

/// How long a connection that is over the limit has to ask, and to hear so.
const TURN_AWAY_TIME: Duration = Duration::from_secs(1);

/// A socket, or a test's stand-in for one.
pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for S {}

/// Its requests' tasks share it, so its place is free only when they have ended too.
pub(super) struct Connection<H> {
    pub handler: Arc<H>,
    pub peer: SocketAddr,
    pub limits: Limits,
    pub _place: OwnedSemaphorePermit,
}

impl<H: Handler> Connection<H> {
    pub async fn serve(self, stream: impl Stream, draining: watch::Receiver<bool>) {
        let handler = self.handler.clone();
        handler.observe(ConnectionEvent::Opened);
        if Arc::new(self)
            .exchange(stream, draining)
            .await
            .is_err_and(|error| is_timeout(&*error))
        {
            handler.observe(ConnectionEvent::TimedOut);
        }
        handler.observe(ConnectionEvent::Closed);
    }

    /// Answers one request with [`Handler::turn_away`].
    pub async fn turn_away(self, stream: impl Stream) {
        let handler = &*self.handler;
        let service = service_fn(|request: http::Request<Incoming>| async move {
            let (head, incoming) = request.into_parts();
            Body::new(incoming, TURN_AWAY_TIME).discard().await;
            Ok::<_, Infallible>(handler.turn_away(&head))
        });
        let serving = http1::Builder::new()
            .keep_alive(false)
            .serve_connection(TokioIo::new(stream), service);
        let _ = timeout(TURN_AWAY_TIME, serving).await;
    }

    async fn exchange(
        self: Arc<Self>,
        stream: impl Stream,
        mut draining: watch::Receiver<bool>,
    ) -> Result<(), Box<dyn Error + Send + Sync>> {
        let has_asked = AtomicBool::new(false);
        let service = service_fn(|request| {
            has_asked.store(true, Relaxed);
            self.clone().answer(request)
        });
        let stream = WriteTimeout::new(stream, self.limits.client_time);
        // hyper's time for a head includes the wait for its first byte, so it is the limit on idling.
        let mut serving = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(self.limits.idle_time)
                .serve_connection(TokioIo::new(stream), service)
        );
        let silence = async {
            sleep(self.limits.client_time).await;
            if has_asked.load(Relaxed) {
                std::future::pending().await
            }
        };
        tokio::select! {
            // A request that has arrived is read before a drain can take its connection for idle.
            biased;
            ended = &mut serving => return Ok(ended?),
            () = silence => return Err(io::Error::from(ErrorKind::TimedOut).into()),
            _ = draining.wait_for(|draining| *draining) => {}
        }
        // With half a head there is nothing to finish, and hyper would wait for the rest.
        if !has_asked.load(Relaxed) {
            return Ok(());
        }
        serving.as_mut().graceful_shutdown();
        Ok(serving.await?)
    }

    async fn answer(
        self: Arc<Self>,
        request: http::Request<Incoming>,
    ) -> Result<Response<String>, Infallible> {
        // hyper drops this future when the client hangs up, but not a task.
        let answered = tokio::spawn(async move {
            let (head, incoming) = request.into_parts();
            let mut body = Body::new(incoming, self.limits.client_time);
            let request = Request {
                head,
                peer: self.peer,
                body: &mut body,
            };
            let response = self.handler.handle(request).await;
            body.discard().await;
            response
        });
        Ok(answered
            .await
            .unwrap_or_else(|error| problem(500, "internal", &error.to_string())))
    }
}

fn is_timeout(error: &(dyn Error + 'static)) -> bool {
    error.downcast_ref().is_some_and(hyper::Error::is_timeout)
        || error.downcast_ref().map(io::Error::kind) == Some(ErrorKind::TimedOut)
        || error.source().is_some_and(is_timeout)
}
