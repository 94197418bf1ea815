//! What went wrong, in words, with the error behind it.

use std::error::Error;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::{fmt, ops::Deref};

/// A message, and perhaps the error that it was made from, which is its `source()`. Only the message is compared and shown.
#[derive(Clone)]
pub struct Cause {
    message: String,
    /// It is only ever read. The public `weir::Error` holds one, and has to stay `UnwindSafe`.
    source: Option<Arc<AssertUnwindSafe<Box<dyn Error + Send + Sync>>>>,
}

impl Cause {
    pub(crate) fn new(message: String, source: impl Error + Send + Sync + 'static) -> Self {
        Self {
            message,
            source: Some(Arc::new(AssertUnwindSafe(Box::new(source)))),
        }
    }

    /// The same source under another message.
    pub(crate) fn reworded(&self, message: String) -> Self {
        Self {
            message,
            source: self.source.clone(),
        }
    }
}

impl From<String> for Cause {
    fn from(message: String) -> Self {
        Self {
            message,
            source: None,
        }
    }
}

impl From<&str> for Cause {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

impl Deref for Cause {
    type Target = str;

    fn deref(&self) -> &str {
        &self.message
    }
}

impl PartialEq for Cause {
    fn eq(&self, other: &Self) -> bool {
        self.message == other.message
    }
}

impl Eq for Cause {}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.message, f)
    }
}

impl fmt::Debug for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.message, f)
    }
}

impl Error for Cause {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        let AssertUnwindSafe(source) = self.source.as_deref()?;
        Some(source.as_ref())
    }
}
