//! Whether a load balancer should send requests here. Asking costs nothing, since anyone may.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use http::{HeaderValue, Response, header};
use weir_http::problem;
use weir_store::{Store, StoreError};

/// One lost read must not take a server out of its pool.
const FAILURES_TOLERATED: u32 = 1;

pub(super) struct Readiness {
    /// Probes of the table that have failed since one last succeeded.
    failures: AtomicU32,
    draining: AtomicBool,
}

impl Readiness {
    /// Not ready until a probe succeeds.
    pub fn new() -> Self {
        Self {
            failures: AtomicU32::new(u32::MAX),
            draining: AtomicBool::new(false),
        }
    }

    pub async fn probe(&self, store: &Store) -> Result<(), StoreError> {
        let failures = self.failures.load(Relaxed);
        match store.probe().await {
            // A table that throttles is there, and would throttle any other server too.
            Err(error) if !error.is_overload() => {
                self.failures.store(failures.saturating_add(1), Relaxed);
                Err(error)
            }
            _ => {
                self.failures.store(0, Relaxed);
                Ok(())
            }
        }
    }

    pub fn begin_draining(&self) {
        self.draining.store(true, Relaxed);
    }

    pub fn is_draining(&self) -> bool {
        self.draining.load(Relaxed)
    }

    pub fn why_not(&self) -> Option<&'static str> {
        if self.is_draining() {
            Some("the server is shutting down")
        } else if self.failures.load(Relaxed) > FAILURES_TOLERATED {
            Some("the table cannot be read; the server's log has the cause")
        } else {
            None
        }
    }

    pub fn report(&self) -> Response<String> {
        self.why_not()
            .map_or_else(ok, |why| problem(503, "unavailable", why))
    }
}

/// A probe's yes.
pub(super) fn ok() -> Response<String> {
    let mut response = Response::new(r#"{"status":"ok"}"#.to_owned());
    let headers = response.headers_mut();
    headers.insert(
        header::CONTENT_TYPE,
        HeaderValue::from_static("application/json"),
    );
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}
