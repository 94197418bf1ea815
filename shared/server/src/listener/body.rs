//! A request's body, read only as far as it is wanted.

use std::time::Duration;

use http::Response;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::time::timeout;
use weir_http::problem;

/// Closing on a client that is still sending resets the connection, and it never sees the answer.
/// So this much of an unwanted body is read and thrown away.
const MAX_DISCARDED: usize = 256 << 20;

/// The body of a request. The listener throws away what a handler leaves unread.
pub struct Body {
    unread: Option<Incoming>,
    /// How long the whole of it may take to arrive.
    time: Duration,
}

impl Body {
    pub(super) fn new(incoming: Incoming, time: Duration) -> Self {
        Self {
            unread: Some(incoming),
            time,
        }
    }

    /// Keeps one byte more than `max`, by which the caller knows that the body is too large.
    pub async fn read(&mut self, max: usize) -> Result<Vec<u8>, Response<String>> {
        let Some(incoming) = self.unread.take() else {
            return Ok(vec![]);
        };
        let time = self.time;
        let Ok(outcome) = timeout(time, read(incoming, max)).await else {
            let detail = format!("the body did not arrive within {time:?}");
            return Err(problem(408, "request-timeout", &detail));
        };
        outcome
            .map_err(|error| problem(400, "invalid-request", &format!("unreadable body: {error}")))
    }

    pub(super) async fn discard(mut self) {
        let _ = self.read(0).await;
    }
}

async fn read(mut incoming: Incoming, max: usize) -> hyper::Result<Vec<u8>> {
    let mut kept = vec![];
    let mut length = 0;
    while length <= MAX_DISCARDED
        && let Some(frame) = incoming.frame().await.transpose()?
    {
        let chunk = frame.into_data().unwrap_or_default();
        length += chunk.len();
        kept.extend_from_slice(&chunk[..chunk.len().min(max + 1 - kept.len())]);
    }
    Ok(kept)
}
