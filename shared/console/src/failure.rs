//! Why a page could not be shown, or a change was not made.

use std::fmt;

use http::Response;
use weir_api::{ErrorCode, Problem};
use weir_rules::Invalid;

/// What a page gives. The frame shows a failure as a page that says what to do next.
pub type Outcome = Result<Response<String>, Failure>;

#[derive(Clone, Debug)]
pub enum Failure {
    /// Something in the address or the form is wrong.
    Invalid(String),
    /// There is no such page or thing.
    NotFound(String),
    /// Weir's own error.
    Problem(Box<Problem>),
    /// The credentials are missing or expired, or lack the grant.
    Denied(String),
    /// Weir did not answer, or something else did. A change may have been made.
    Unreachable(String),
    /// A fault of the console's.
    Internal(String),
}

impl Failure {
    pub fn invalid(why: impl fmt::Display) -> Self {
        Self::Invalid(why.to_string())
    }

    pub fn no_page() -> Self {
        Self::NotFound("The console has no page at this address.".into())
    }

    pub fn problem(&self) -> Option<&Problem> {
        match self {
            Self::Problem(problem) => Some(problem),
            _ => None,
        }
    }

    pub fn has_code(&self, code: ErrorCode) -> bool {
        self.problem().and_then(Problem::error_code) == Some(code)
    }

    pub fn status(&self) -> u16 {
        match self {
            Self::Invalid(_) => 400,
            Self::NotFound(_) => 404,
            Self::Problem(problem) => problem.status,
            Self::Denied(_) => 403,
            Self::Unreachable(_) => 502,
            Self::Internal(_) => 500,
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Problem(problem) => &problem.detail,
            Self::Invalid(why)
            | Self::NotFound(why)
            | Self::Denied(why)
            | Self::Unreachable(why)
            | Self::Internal(why) => why,
        })
    }
}

impl From<Invalid> for Failure {
    fn from(invalid: Invalid) -> Self {
        Self::invalid(invalid)
    }
}

impl From<askama::Error> for Failure {
    fn from(error: askama::Error) -> Self {
        Self::Internal(error.to_string())
    }
}
