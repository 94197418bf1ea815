use std::time::SystemTime;

use crate::clock::system_time;

/// A lease as [`Limiter::renew`](crate::Limiter::renew) has left it.
#[derive(Clone, Debug)]
pub struct Renewal(pub(crate) weir_limiter::Renewed);

impl Renewal {
    /// The lease's newest token. Earlier ones still settle and renew it, but take another call to the table.
    pub fn lease(&self) -> &str {
        &self.0.lease
    }

    /// When the lease can no longer be settled or renewed.
    pub fn lease_expires_at(&self) -> SystemTime {
        system_time(self.0.lease_expires_at)
    }

    /// When the first of its concurrency slots is lost, unless it is renewed again. `None` if it holds none.
    pub fn holds_end_at(&self) -> Option<SystemTime> {
        self.0.holds_end_at.map(system_time)
    }
}
