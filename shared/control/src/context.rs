//! What every change works with.

use std::sync::Arc;

use weir_limiter::Limiter;
use weir_store::Store;

#[derive(Clone)]
pub(crate) struct Context {
    pub store: Store,
    /// It lends its clock and settings, and is told of each change.
    pub limiter: Arc<Limiter>,
    /// Whom the audit names.
    pub principal: String,
}
