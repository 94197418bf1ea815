//! The console's only way to Weir.

use futures_util::future::BoxFuture;
use http::{HeaderMap, Request, Response};
use serde::{Serialize, de::DeserializeOwned};
use weir_api::{ApiRequest, GatewayError, Problem, header};
use weir_rules::{Namespace, Time};

use crate::failure::Failure;

/// Weir's HTTP API, in this process or over the network.
pub trait Api: Send + Sync {
    /// The reply, whatever its status. The request's URI is a path and a query.
    fn send(&self, request: Request<Vec<u8>>)
    -> BoxFuture<'_, Result<Response<Vec<u8>>, NoAnswer>>;

    /// The time by Weir's clock, which may be a manual one.
    fn now<'a>(&'a self, namespace: &'a Namespace) -> BoxFuture<'a, Time>;
}

/// Why a request got no reply, for a person.
#[derive(Debug)]
pub enum NoAnswer {
    /// There was nothing to sign it with, so it was not sent.
    Credentials(String),
    Unreachable(String),
}

/// One call, being put together. A mistake in that comes out when it is sent.
pub struct Call<'a> {
    api: &'a dyn Api,
    namespace: Namespace,
    request: Result<ApiRequest, Box<dyn std::error::Error + Send + Sync>>,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl<'a> Call<'a> {
    pub fn new(api: &'a dyn Api, request: ApiRequest, namespace: &Namespace) -> Self {
        Self {
            api,
            namespace: namespace.clone(),
            request: Ok(request),
        }
    }

    /// Adds to the query string.
    pub fn query(self, query: &impl Serialize) -> Self {
        let request = self.request.and_then(|request| request.query(query));
        Self { request, ..self }
    }

    pub fn json(self, body: &impl Serialize) -> Self {
        let request = self.request.and_then(|request| request.json(body));
        Self { request, ..self }
    }

    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        let request = self.request.map(|request| request.body(body.into()));
        Self { request, ..self }
    }

    pub fn header(self, name: &'static str, value: impl Into<String>) -> Self {
        let request = self.request.map(|request| request.header(name, value));
        Self { request, ..self }
    }

    /// The reply, whatever its status.
    pub async fn send(self) -> Result<Reply, Failure> {
        let request = self
            .request
            .map_err(|error| Failure::Internal(error.to_string()))?;
        send(self.api, request.into_http("", &self.namespace)).await
    }

    /// The body of a success.
    pub async fn fetch<T: DeserializeOwned>(self) -> Result<T, Failure> {
        self.send().await?.success()?.parse()
    }
}

/// Moves the manual clock of `weir dev`.
pub async fn move_clock(api: &dyn Api, body: &serde_json::Value) -> Result<(), Failure> {
    let request = Request::post("/_dev/clock").body(body.to_string().into());
    send(api, request).await?.success().map(drop)
}

async fn send(api: &dyn Api, request: http::Result<Request<Vec<u8>>>) -> Result<Reply, Failure> {
    let response = api.send(request.map_err(Failure::invalid)?).await;
    let response = response.map_err(|no_answer| match no_answer {
        NoAnswer::Credentials(why) => Failure::Denied(why),
        NoAnswer::Unreachable(why) => Failure::Unreachable(why),
    })?;
    let (head, body) = response.into_parts();
    Ok(Reply {
        status: head.status.as_u16(),
        headers: head.headers,
        body,
    })
}

impl Reply {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        serde_json::from_slice(&self.body).map_err(|error| {
            Failure::Unreachable(format!(
                "This version of the console cannot read the reply: {error}"
            ))
        })
    }

    pub fn etag(&self) -> Option<&str> {
        self.headers.get(header::ETAG)?.to_str().ok()
    }

    /// The policy's revision.
    pub fn revision(&self) -> Option<u64> {
        header::revision_in(self.etag()?)
    }

    /// Itself, or else what went wrong.
    pub fn success(self) -> Result<Self, Failure> {
        if (200..300).contains(&self.status) {
            return Ok(self);
        }
        if let Ok(problem) = self.parse::<Problem>() {
            return Err(match &*problem.code {
                "unauthorized" | "forbidden" => Failure::Denied(problem.detail),
                _ => Failure::Problem(Box::new(problem)),
            });
        }
        let said = self
            .parse()
            .map_or(String::new(), |GatewayError { message }| {
                format!(" ({message})")
            });
        let what = format!("Status {}{said} came from a gateway, not Weir", self.status);
        Err(match self.status {
            401 | 403 => Failure::Denied(what),
            _ => Failure::Unreachable(what),
        })
    }
}
