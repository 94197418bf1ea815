//! A reply, which may be Weir's or that of a gateway in front of it.

use http::{HeaderMap, Response};
use serde_json::Value;

use crate::{Failure, terminal::safe};

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    /// Null if it is not JSON.
    pub body: Value,
    signed: bool,
}

impl Reply {
    pub(super) fn new(response: Response<Vec<u8>>, signed: bool) -> Self {
        let (head, body) = response.into_parts();
        let body = serde_json::from_slice(&body).unwrap_or_default();
        Self {
            status: head.status.as_u16(),
            headers: head.headers,
            body,
            signed,
        }
    }

    /// The code of Weir's problem. A gateway's own errors have none.
    pub fn code(&self) -> Option<&str> {
        self.body["code"]
            .as_str()
            .filter(|_| self.body["detail"].is_string())
    }

    /// Whether Weir itself said no, as opposed to failing or not being reached.
    pub fn is_refusal(&self) -> bool {
        matches!(self.status, 403 | 422 | 429) && self.code().is_some()
    }

    /// The body of a 2xx, or else what went wrong.
    pub fn success(self) -> Result<Value, Failure> {
        if (200..300).contains(&self.status) && self.body.is_object() {
            Ok(self.body)
        } else {
            Err(self.failure())
        }
    }

    pub fn failure(&self) -> Failure {
        if let (Some(code), Some(detail)) = (self.code(), self.body["detail"].as_str()) {
            return safe(&format!("{detail} ({code})")).into();
        }
        let said = self.body["message"]
            .as_str()
            .or(self.body["Message"].as_str());
        let said = said
            .map(|message| format!(" ({message})"))
            .unwrap_or_default();
        let meaning = match self.status {
            401 | 403 if self.signed => {
                "your AWS credentials have expired, or lack a grant for this route and namespace"
            }
            401 | 403 => "the request was not signed: add --stack",
            429 => "the gateway is throttling, and no limit of Weir's was asked",
            500.. => "the function failed or ran out of time",
            _ => "check that the URL is the base of Weir's API",
        };
        safe(&format!(
            "status {}{said} came from a gateway or another server, not Weir: {meaning}",
            self.status
        ))
        .into()
    }
}
