//! How a command ends, other than well.

use std::process::ExitCode;

/// A message for the user that names the cause.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// The exit status for a request that Weir refuses.
pub const REFUSED: u8 = 1;

/// The exit status for bad input and failures.
pub const FAILED: u8 = 2;

pub fn allowed_or_refused(allowed: bool) -> ExitCode {
    if allowed {
        ExitCode::SUCCESS
    } else {
        ExitCode::from(REFUSED)
    }
}
