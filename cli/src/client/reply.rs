//! A reply, which may be Weir's or that of a gateway in front of it.

use http::HeaderMap;
use serde::de::DeserializeOwned;
use weir_api::{ErrorCode, GatewayError, Problem, header};
use weir_words::Admission;

use crate::exit::Failure;
use crate::json::Json;
use crate::output::terminal::escape;

pub struct Reply {
    pub status: u16,
    headers: HeaderMap,
    body: Vec<u8>,
    /// Whether the request was signed.
    signed: bool,
}

impl Reply {
    pub(super) fn new(status: u16, headers: HeaderMap, body: &[u8], signed: bool) -> Self {
        Self {
            status,
            headers,
            body: body.into(),
            signed,
        }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.body
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        serde_json::from_slice(&self.body).map_err(|error| {
            let cause = format!("this version of weir cannot read the reply ({error}): check that the URL is the base of Weir's API");
            escape(&cause).into()
        })
    }

    /// The body for `--json`, with any fields that only a later version knows.
    pub fn json(&self) -> Result<Json, Failure> {
        self.parse()
    }

    /// The policy's revision.
    pub fn revision(&self) -> Option<u64> {
        header::revision_in(self.headers.get(header::ETAG)?.to_str().ok()?)
    }

    /// Weir's own error. A gateway's is none.
    pub fn problem(&self) -> Option<Problem> {
        (self.status >= 400).then(|| self.parse().ok())?
    }

    pub fn has_code(&self, code: ErrorCode) -> bool {
        self.problem()
            .is_some_and(|problem| problem.error_code() == Some(code))
    }

    /// Weir's own no, as opposed to a failure or a gateway's.
    pub fn refusal(&self) -> Option<Problem> {
        self.problem()
            .filter(|_| matches!(self.status, 402 | 403 | 422 | 429))
            // A token that lacks the grant: no limit was asked.
            .filter(|problem| problem.code != "forbidden")
    }

    /// Reads the reply to an acquire or a check.
    pub fn admission(&self) -> Result<Admission, Failure> {
        match self.refusal() {
            Some(problem) if problem.error_code() == Some(ErrorCode::UsedUp) => {
                Ok(Admission::UsedUp(self.parse()?))
            }
            Some(problem) if problem.error_code() != Some(ErrorCode::QuotaExceeded) => {
                Ok(Admission::Never(problem))
            }
            None if !self.is_success() => Err(self.failure()),
            _ => Ok(Admission::Decided(self.parse()?)),
        }
    }

    /// Itself, or else what went wrong.
    pub fn success(self) -> Result<Self, Failure> {
        if self.is_success() {
            Ok(self)
        } else {
            Err(self.failure())
        }
    }

    /// Every reply of Weir's is a JSON object, so a web page is no success.
    fn is_success(&self) -> bool {
        (200..300).contains(&self.status) && self.body.trim_ascii_start().starts_with(b"{")
    }

    pub fn failure(&self) -> Failure {
        if let Some(Problem { detail, code, .. }) = self.problem() {
            let hint = if code == "unauthorized" {
                ". Set WEIR_TOKEN to one of its tokens"
            } else {
                ""
            };
            // A refused record has a line for each mistake. Indented, no line passes for a message of its own.
            let text = format!("{detail} ({code}){hint}");
            return Vec::from_iter(text.split('\n').map(escape))
                .join("\n  ")
                .into();
        }
        let said = match self.parse() {
            Ok(GatewayError { message }) => format!(" ({message})"),
            Err(_) => String::new(),
        };
        let meaning = match self.status {
            401 | 403 if self.signed => {
                "your AWS credentials have expired, or lack a grant for this route and namespace"
            }
            401 | 403 => "the request was not signed: add --stack",
            429 => "the gateway is throttling, and no limit of Weir's was asked",
            500.. => "the function failed or ran out of time",
            _ => "check that the URL is the base of Weir's API",
        };
        escape(&format!(
            "status {}{said} came from a gateway or another server, not Weir: {meaning}",
            self.status
        ))
        .into()
    }
}
