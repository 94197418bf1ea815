//! JSON replies, and errors as RFC 9457 problems.

use std::fmt::Display;

use http::header::{CACHE_CONTROL, CONTENT_TYPE, IntoHeaderName};
use http::{HeaderValue, Response, StatusCode};
use serde::Serialize;
use weir_api::{Problem, header};

/// An `application/problem+json` reply. A front end can have codes of its own.
pub fn problem(status: u16, code: &str, detail: &str) -> Response<String> {
    problem_json(status, &plain_problem(status, code, detail.into()))
}

pub(crate) fn plain_problem(status: u16, code: &str, detail: String) -> Problem {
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

pub(crate) fn plain_json(
    status: u16,
    body: &impl Serialize,
) -> serde_json::Result<Response<String>> {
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

pub trait WithHeader {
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
