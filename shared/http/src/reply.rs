//! JSON replies, and errors as RFC 9457 problems.

use std::fmt::Display;

use http::header::{CACHE_CONTROL, CONTENT_TYPE, IntoHeaderName};
use http::{HeaderValue, Response, StatusCode};
use serde::Serialize;
use weir_api::{ErrorCode, Mistake, Problem, Route, header};
use weir_limiter::Error;
use weir_rules::Invalid;
use weir_store::StoreError;

use crate::request::RoutedRequest;

pub(crate) type Outcome = Result<Response<String>, Failure>;

/// An `application/problem+json` reply. A front end can have codes of its own.
pub fn problem(status: u16, code: &str, detail: &str) -> Response<String> {
    problem_json(status, &plain_problem(status, code, detail.into()))
}

fn plain_problem(status: u16, code: &str, detail: String) -> Problem {
    let title = status_code(status).canonical_reason();
    Problem {
        type_uri: "about:blank".into(),
        title: title.unwrap_or("Error").into(),
        status,
        code: code.into(),
        detail,
        mistakes: vec![],
        revision: None,
    }
}

pub(crate) fn problem_json(status: u16, body: &impl Serialize) -> Response<String> {
    // A problem has only text and numbers, so it always serialises.
    let body = serde_json::to_string(body).unwrap_or_default();
    let response = reply(status, "application/problem+json", body);
    match status {
        503 => response.with(header::RETRY_AFTER, 1),
        _ => response,
    }
}

pub(crate) fn json(status: u16, body: &impl Serialize) -> Outcome {
    Ok(reply(
        status,
        "application/json",
        serde_json::to_string(body)?,
    ))
}

fn reply(status: u16, content_type: &str, body: String) -> Response<String> {
    let mut response = Response::new(body);
    *response.status_mut() = status_code(status);
    response
        .with(CONTENT_TYPE, content_type)
        .with(CACHE_CONTROL, "no-store")
}

fn status_code(status: u16) -> StatusCode {
    StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
}

pub(crate) trait WithHeader {
    /// Sets a header. Its value is made of numbers and checked names, never of an id or other free text.
    fn with(self, name: impl IntoHeaderName, value: impl Display) -> Self;
}

impl WithHeader for Response<String> {
    fn with(mut self, name: impl IntoHeaderName, value: impl Display) -> Self {
        if let Ok(value) = HeaderValue::try_from(value.to_string()) {
            self.headers_mut().insert(name, value);
        }
        self
    }
}

/// Why a request cannot be served. The caller gets it as a [`Problem`].
#[derive(Debug)]
pub(crate) struct Failure {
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

    /// The reply to `request`. A 500 is also logged, as one line of JSON.
    pub fn answering(self, request: &RoutedRequest) -> Response<String> {
        self.failed_request(request).log_if_internal();
        self.into()
    }

    pub fn failed_request(&self, request: &RoutedRequest) -> FailedRequest {
        FailedRequest {
            principal: request.caller.principal.clone(),
            ..self.failed_at(request.route.key(), &request.namespace)
        }
    }

    pub fn failed_at(&self, route: String, namespace: &str) -> FailedRequest {
        FailedRequest {
            cause: format!("{:.1000}", self.detail),
            status: self.status(),
            route,
            namespace: namespace.into(),
            principal: None,
        }
    }
}

/// What the log is told of a 500 or a 503.
pub(crate) struct FailedRequest {
    cause: String,
    pub status: u16,
    pub route: String,
    namespace: String,
    principal: Option<String>,
}

impl FailedRequest {
    pub fn log_if_internal(&self) {
        if self.status == 500 {
            self.log();
        }
    }

    pub fn log(&self) {
        tracing::error!(
            event = "request-failed",
            cause = self.cause,
            status = self.status,
            route = self.route,
            namespace = self.namespace,
            principal = self.principal,
        );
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_gets_the_true_cause() {
        let request = RoutedRequest {
            route: Route::MeAcquire,
            namespace: "shop".into(),
            query: String::new(),
            headers: Default::default(),
            body: vec![],
            caller: Default::default(),
        };
        let logged = Failure::internal("no table\n\"weir\"")
            .covered("sorry")
            .failed_request(&request);
        assert_eq!(logged.cause, "no table\n\"weir\"");
        assert_eq!(logged.route, "POST /v1/{namespace}/me/acquire");
    }
}
