//! Changes to a Weir namespace, such as applying its policy.

mod change;
mod error;
mod keys;
mod policy;

use std::sync::Arc;

use weir_limiter::Limiter;
use weir_store::Store;

pub use change::Change;
pub use error::Error;
pub use policy::{Applied, Apply};

/// Administers the namespaces in one table.
#[derive(Clone)]
pub struct Control {
    store: Store,
    limiter: Arc<Limiter>,
}

impl Control {
    /// The limiter lends its clock and settings, and sees a new policy at once.
    pub fn new(store: Store, limiter: Arc<Limiter>) -> Self {
        Self { store, limiter }
    }
}
