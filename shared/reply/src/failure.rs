//! Why a request cannot be served.

use std::fmt::Display;

use http::Response;
use serde::Serialize;
use weir_api::{ErrorCode, Mistake, Problem, Route};
use weir_limiter::Error;
use weir_rules::Invalid;
use weir_store::StoreError;

use crate::response::{plain_json, plain_problem, problem_json};

pub type Outcome = Result<Response<String>, Failure>;

/// A success.
pub fn json(status: u16, body: &impl Serialize) -> Outcome {
    Ok(plain_json(status, body)?)
}

/// Why a request cannot be served. The caller gets it as a [`Problem`].
#[derive(Debug)]
pub struct Failure {
    code: ErrorCode,
    detail: String,
    /// Said in place of `detail`, which then reaches only the log.
    cover: Option<&'static str>,
    mistakes: Vec<Mistake>,
    revision: Option<u64>,
}

impl Failure {
    pub fn new(code: ErrorCode, detail: impl Display) -> Self {
        Self {
            code,
            detail: detail.to_string(),
            cover: None,
            mistakes: vec![],
            revision: None,
        }
    }

    pub fn invalid(detail: impl Display) -> Self {
        Self::new(ErrorCode::InvalidRequest, detail)
    }

    pub fn internal(detail: impl Display) -> Self {
        Self::new(ErrorCode::Internal, detail)
    }

    pub fn no_route(path: &str) -> Self {
        Self::new(
            ErrorCode::NotFound,
            Invalid::value(path, "is not a route; routes look like /v1/default/acquire"),
        )
    }

    pub fn wrong_function(route: Route) -> Self {
        Self::new(
            ErrorCode::NotFound,
            format_args!("{} is served by the other function", route.key()),
        )
    }

    pub fn too_large(route: Route) -> Self {
        Self::new(
            ErrorCode::TooLarge,
            format_args!("the body is over {} KiB", route.max_body() >> 10),
        )
    }

    pub fn with_mistakes(self, mistakes: Vec<Mistake>) -> Self {
        Self { mistakes, ..self }
    }

    pub fn with_revision(self, revision: u64) -> Self {
        Self {
            revision: Some(revision),
            ..self
        }
    }

    /// Keeps the detail from the caller.
    pub fn covered(self, cover: &'static str) -> Self {
        Self {
            cover: Some(cover),
            ..self
        }
    }

    pub fn status(&self) -> u16 {
        self.code.status()
    }

    /// The true cause, even if it is covered.
    pub fn detail(&self) -> &str {
        &self.detail
    }
}

impl From<Failure> for Response<String> {
    fn from(failure: Failure) -> Self {
        let status = failure.status();
        let detail = failure.cover.map_or(failure.detail, String::from);
        let problem = Problem {
            mistakes: failure.mistakes,
            revision: failure.revision,
            ..plain_problem(status, failure.code.as_str(), detail)
        };
        problem_json(status, &problem)
    }
}

/// The code that the HTTP API gives for an error of the limiter.
pub fn error_code(error: &Error) -> ErrorCode {
    match error {
        Error::InvalidRequest(_) => ErrorCode::InvalidRequest,
        Error::UnknownUnit(_) => ErrorCode::UnknownUnit,
        Error::NoPolicy { .. } | Error::NotPublic(_) => ErrorCode::NoPolicy,
        Error::ExceedsCapacity { .. } => ErrorCode::ExceedsCapacity,
        Error::UsedUp(..) => ErrorCode::UsedUp,
        Error::Overloaded(_) | Error::Unavailable(_) => ErrorCode::Unavailable,
        Error::Disabled(_) => ErrorCode::Disabled,
        Error::InvalidLease => ErrorCode::InvalidLease,
        Error::LeaseExpired(_) | Error::HoldEnded(_) => ErrorCode::LeaseExpired,
        Error::AlreadySettled => ErrorCode::AlreadySettled,
        Error::InProgress => ErrorCode::InProgress,
        Error::KeyReused => ErrorCode::KeyReused,
        Error::Internal(_) => ErrorCode::Internal,
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::new(error_code(&error), error)
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Error::from(error).into()
    }
}

impl From<Invalid> for Failure {
    fn from(invalid: Invalid) -> Self {
        Self::invalid(invalid)
    }
}

/// For writing JSON. Mistakes in a request's JSON are [`Invalid`].
impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::internal(format_args!("the reply cannot be written: {error}"))
    }
}
