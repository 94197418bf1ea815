use std::fmt;

/// Why there is no decision. Its text names the cause.
#[derive(Clone, Debug)]
pub struct Error(pub(crate) weir_limiter::Error);

impl Error {
    /// The `code` that the HTTP API gives for it, such as `exceeds-capacity`, `disabled` or `unavailable`.
    pub fn code(&self) -> &'static str {
        weir_http::status_and_code(&self.0).1
    }

    /// The status that the HTTP API gives for it. After a 503, the same call can succeed.
    pub fn status(&self) -> u16 {
        weir_http::status_and_code(&self.0).0
    }

    pub(crate) fn new(cause: impl Into<weir_limiter::Error>) -> Self {
        Self(cause.into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Error {}
