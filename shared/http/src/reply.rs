//! JSON replies, and errors as RFC 9457 problems.

use std::fmt::Display;

use http::header::{CACHE_CONTROL, CONTENT_TYPE, IntoHeaderName, RETRY_AFTER};
use http::{HeaderValue, Response, StatusCode};
use serde::Serialize;
use serde_json::{Map, Value};
use weir_limiter::Error;
use weir_rules::Invalid;
use weir_store::StoreError;

use crate::{Call, Route};

const QUOTA_EXCEEDED: &str = "https://iana.org/assignments/http-problem-types#quota-exceeded";

pub(crate) type Outcome = Result<Response<String>, Problem>;

/// An `application/problem+json` reply.
pub fn problem(status: u16, code: &str, detail: &str) -> Response<String> {
    Problem::new(status, code, detail).into()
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

#[derive(Debug)]
pub(crate) struct Problem {
    status: u16,
    code: String,
    detail: String,
    /// Said in place of `detail`, which then reaches only the log.
    cover: Option<&'static str>,
    members: Map<String, Value>,
}

impl Problem {
    pub fn new(status: u16, code: &str, detail: impl Display) -> Self {
        Self {
            status,
            code: code.into(),
            detail: detail.to_string(),
            cover: None,
            members: Map::new(),
        }
    }

    pub fn invalid(detail: impl Display) -> Self {
        Self::new(400, "invalid-request", detail)
    }

    pub fn internal(detail: impl Display) -> Self {
        Self::new(500, "internal", detail)
    }

    pub fn no_route(path: &str) -> Self {
        Self::new(
            404,
            "not-found",
            Invalid::value(path, "is not a route; routes look like /v1/default/acquire"),
        )
    }

    pub fn wrong_function(route: Route) -> Self {
        Self::new(
            404,
            "not-found",
            format_args!("{} is served by the other function", route.key()),
        )
    }

    /// Adds the fields of a JSON object to the body.
    pub fn with_members(mut self, members: Value) -> Self {
        if let Value::Object(members) = members {
            self.members.extend(members);
        }
        self
    }

    /// Keeps the detail from the caller.
    pub fn covered(self, cover: &'static str) -> Self {
        Self {
            cover: Some(cover),
            ..self
        }
    }

    pub fn status(&self) -> u16 {
        self.status
    }

    /// The reply to `call`. A 500 is also logged, as one line of JSON.
    pub fn answering(self, call: &Call) -> Response<String> {
        if self.status == 500 {
            self.failed_request(call).log();
        }
        self.into()
    }

    pub fn failed_request(&self, call: &Call) -> FailedRequest {
        FailedRequest {
            cause: format!("{:.1000}", self.detail),
            status: self.status,
            route: call.route.key(),
            namespace: call.namespace.clone(),
            principal: call.caller.principal.clone(),
        }
    }
}

/// What the log is told of a 500 or a 503.
pub(crate) struct FailedRequest {
    cause: String,
    status: u16,
    route: String,
    namespace: String,
    principal: Option<String>,
}

impl FailedRequest {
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

impl From<Problem> for Response<String> {
    fn from(problem: Problem) -> Self {
        let Problem {
            status,
            code,
            detail,
            cover,
            mut members,
        } = problem;
        let (kind, title) = match status {
            429 => (QUOTA_EXCEEDED, Some("Quota Exceeded")),
            _ => ("about:blank", status_code(status).canonical_reason()),
        };
        members.extend([
            ("type".into(), kind.into()),
            ("title".into(), title.unwrap_or("Error").into()),
            ("status".into(), status.into()),
            ("code".into(), code.into()),
            ("detail".into(), cover.map_or(detail, String::from).into()),
        ]);
        let response = reply(
            status,
            "application/problem+json",
            Value::Object(members).to_string(),
        );
        if status == 503 {
            response.with(RETRY_AFTER, 1)
        } else {
            response
        }
    }
}

pub fn status_and_code(error: &Error) -> (u16, &'static str) {
    match error {
        Error::InvalidRequest(_) => (400, "invalid-request"),
        Error::UnknownUnit(_) => (400, "unknown-unit"),
        Error::NoPolicy { .. } | Error::NotPublic(_) => (404, "no-policy"),
        Error::ExceedsCapacity { .. } => (422, "exceeds-capacity"),
        Error::Overloaded(_) | Error::Unavailable(_) => (503, "unavailable"),
        Error::Disabled(_) => (403, "disabled"),
        Error::InvalidLease => (400, "invalid-lease"),
        Error::LeaseExpired(_) => (410, "lease-expired"),
        Error::AlreadySettled => (409, "already-settled"),
        Error::InProgress => (409, "in-progress"),
        Error::KeyReused => (422, "key-reused"),
        Error::Internal(_) => (500, "internal"),
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let (status, code) = status_and_code(&error);
        Self::new(status, code, error)
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        Error::from(error).into()
    }
}

impl From<Invalid> for Problem {
    fn from(invalid: Invalid) -> Self {
        Self::invalid(invalid)
    }
}

/// For writing JSON. Mistakes in a request's JSON are [`Invalid`].
impl From<serde_json::Error> for Problem {
    fn from(error: serde_json::Error) -> Self {
        Self::internal(format_args!("the reply cannot be written: {error}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_gets_the_true_cause() {
        let call = Call {
            route: Route::MeAcquire,
            namespace: "shop".into(),
            query: String::new(),
            headers: Default::default(),
            body: vec![],
            caller: Default::default(),
        };
        let logged = Problem::internal("no table\n\"weir\"")
            .covered("sorry")
            .failed_request(&call);
        assert_eq!(logged.cause, "no table\n\"weir\"");
        assert_eq!(logged.route, "POST /v1/{namespace}/me/acquire");
    }
}
