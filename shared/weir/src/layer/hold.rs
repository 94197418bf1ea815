//! Keeps one request's concurrency slots: a task renews its lease, and settles it at the end.

use std::{fmt, sync::Arc, time::Duration};

use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};
use weir_rules::Time;

use crate::{Decision, ErrorKind, Limiter};

/// The pause after the table has failed a renewal or the settlement.
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// So that a lease which is about to end is not renewed in a tight loop.
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);

/// The concurrency slots of a request that [`RateLimitLayer`](crate::RateLimitLayer) has admitted.
///
/// It is in the request's extensions if the request holds any. The slots are renewed until the response has ended and
/// every clone of this is dropped. Keep one in whatever outlives the response, such as a WebSocket's task, or a task
/// that settles the true totals afterwards: the layer frees slots by settling the lease as it was acquired.
///
/// ```
/// use axum::Extension;
/// use weir::Hold;
/// # async fn export() {}
///
/// async fn start_export(hold: Option<Extension<Hold>>) -> &'static str {
///     tokio::spawn(async move {
///         export().await;
///         drop(hold);
///     });
///     "Started."
/// }
/// # let _: axum::routing::MethodRouter = axum::routing::post(start_export);
/// ```
#[derive(Clone)]
pub struct Hold(Arc<Signals>);

/// Nothing is sent on either channel: each speaks by closing.
struct Signals {
    in_use: oneshot::Receiver<()>,
    freed: oneshot::Receiver<()>,
}

impl Hold {
    /// `None` if the decision holds no slot.
    pub(super) fn start(limiter: &Limiter, decision: &Decision) -> Option<Self> {
        let ends_at = decision.0.holds_end_at?.min(decision.0.lease_expires_at?);
        let mut lease = Lease {
            limiter: limiter.clone(),
            token: decision.lease()?.to_owned(),
            ends_at,
        };
        let (mut users, in_use) = oneshot::channel();
        let (freeing, freed) = oneshot::channel();
        tokio::spawn(async move {
            lease.renew_until(&mut users).await;
            users.closed().await;
            lease.settle(freeing).await;
        });
        Some(Self(Arc::new(Signals { in_use, freed })))
    }

    /// Drops it and, if it was the last, waits for the first try at freeing the slots.
    pub(super) async fn end(self) {
        if let Some(Signals { in_use, freed }) = Arc::into_inner(self.0) {
            drop(in_use);
            let _ = freed.await;
        }
    }
}

impl fmt::Debug for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hold").finish_non_exhaustive()
    }
}

struct Lease {
    limiter: Limiter,
    token: String,
    /// When a hold or the lease itself ends, whichever is first.
    ends_at: Time,
}

impl Lease {
    fn time_left(&self) -> Duration {
        let millis = self.ends_at - self.limiter.now();
        Duration::from_millis(millis.try_into().unwrap_or(0))
    }

    /// Renews whenever half the time is gone, until the hold has no users. It returns early if there is nothing left to renew.
    async fn renew_until(&mut self, users: &mut oneshot::Sender<()>) {
        let mut longest_pause = Duration::MAX;
        loop {
            let pause = (self.time_left() / 2).clamp(SHORTEST_PAUSE, longest_pause);
            if timeout(pause, users.closed()).await.is_ok() {
                return;
            }
            match self.limiter.renew(&self.token).await {
                Ok(renewal) => {
                    self.token = renewal.0.lease;
                    let Some(holds_end_at) = renewal.0.holds_end_at else {
                        return;
                    };
                    self.ends_at = holds_end_at.min(renewal.0.lease_expires_at);
                    longest_pause = Duration::MAX;
                }
                Err(error) if self.may_retry(error.kind()) => longest_pause = RETRY_PAUSE,
                Err(error) if error.kind() == ErrorKind::AlreadySettled => return,
                Err(error) => {
                    return tracing::warn!(%error, "a request goes on without its concurrency slot");
                }
            }
        }
    }

    /// Settles as acquired. `freeing` is dropped after the first try, so that no response waits out an outage.
    async fn settle(&self, freeing: oneshot::Sender<()>) {
        let mut outcome = self.limiter.settle(&self.token, &[]).await;
        drop(freeing);
        while let Err(error) = outcome {
            if error.kind() == ErrorKind::AlreadySettled {
                return;
            }
            if !self.may_retry(error.kind()) {
                return tracing::warn!(%error, "a concurrency slot is left to its timeout");
            }
            sleep(RETRY_PAUSE).await;
            outcome = self.limiter.settle(&self.token, &[]).await;
        }
    }

    fn may_retry(&self, kind: ErrorKind) -> bool {
        matches!(kind, ErrorKind::Unavailable | ErrorKind::InProgress)
            && !self.time_left().is_zero()
    }
}
