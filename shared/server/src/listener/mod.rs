//! Accepts connections within limits, hands their requests to a handler, and drains.

mod body;
mod connection;
mod handler;
mod limits;
mod write_timeout;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};

pub use body::Body;
use connection::{Connection, Stream};
pub(crate) use handler::too_many_connections;
pub use handler::{ConnectionEvent, Handler, Request};
pub use limits::Limits;

/// How many connections over the limit are told so at once. Any more are closed unanswered.
const SPARE_PLACES: usize = 64;

/// After a failure to accept, as when the process is out of files, the next try would fail at once too.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// Serves without limits, until the future is dropped.
pub async fn listen(socket: TcpListener, handler: Arc<impl Handler>) {
    Listener::new(handler, Limits::NONE).accept(socket).await;
}

/// The connections of one handler.
pub struct Listener<H> {
    handler: Arc<H>,
    limits: Limits,
    places: Arc<Semaphore>,
    spare_places: Arc<Semaphore>,
    draining: watch::Sender<bool>,
}

impl<H: Handler> Listener<H> {
    pub fn new(handler: Arc<H>, limits: Limits) -> Self {
        Self {
            handler,
            limits,
            places: Arc::new(Semaphore::new(limits.connections as usize)),
            spare_places: Arc::new(Semaphore::new(SPARE_PLACES)),
            draining: watch::Sender::new(false),
        }
    }

    /// Accepts until the future is dropped, which closes the port and leaves the connections open.
    pub async fn accept(&self, socket: TcpListener) {
        loop {
            match socket.accept().await {
                Ok((stream, peer)) => {
                    let _ = stream.set_nodelay(true);
                    self.attach(stream, peer);
                }
                Err(error) => {
                    tracing::warn!(event = "accept-failed", cause = %error);
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }

    /// Serves one connection in the background, or turns it away.
    pub fn attach(&self, stream: impl Stream, peer: SocketAddr) {
        let connection = |place| Connection {
            handler: self.handler.clone(),
            peer,
            limits: self.limits,
            _place: place,
        };
        if let Ok(place) = self.places.clone().try_acquire_owned() {
            tokio::spawn(connection(place).serve(stream, self.draining.subscribe()));
            return;
        }
        self.handler.observe(ConnectionEvent::OverLimit);
        if let Ok(place) = self.spare_places.clone().try_acquire_owned() {
            tokio::spawn(connection(place).turn_away(stream));
        }
    }

    /// Closes idle connections, and waits for every request that has begun, whether or not its client still does.
    pub async fn drain(&self) {
        self.draining.send_replace(true);
        let _ = self.places.acquire_many(self.limits.connections).await;
    }
}
