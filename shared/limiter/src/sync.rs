use std::sync::{Mutex, MutexGuard, PoisonError};

/// Everything behind a lock here is a cache or a hint, which a panic elsewhere cannot make unsafe to use.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
