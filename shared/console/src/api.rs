//! The console's only way to Weir.

use futures_util::future::BoxFuture;
use http::{HeaderMap, Request, Response, header::CONTENT_TYPE};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use weir_api::{Problem, Route, header};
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
    request: http::request::Builder,
    path: String,
    query: Vec<String>,
    body: Vec<u8>,
    mistake: Option<String>,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl<'a> Call<'a> {
    pub fn new(api: &'a dyn Api, route: Route, namespace: &Namespace) -> Self {
        let content_type = match route {
            // The gateway escapes a text body, which can take a large policy past what Lambda accepts.
            Route::PutPolicy => "application/octet-stream",
            _ => "application/json",
        };
        Self::to(api, route.method(), route.path_in(namespace))
            .header(CONTENT_TYPE.as_str(), content_type)
    }

    pub fn to(api: &'a dyn Api, method: &str, path: String) -> Self {
        Self {
            api,
            request: Request::builder().method(method),
            path,
            query: vec![],
            body: vec![],
            mistake: None,
        }
    }

    /// Adds to the query string.
    pub fn query(mut self, query: &impl Serialize) -> Self {
        match serde_urlencoded::to_string(query) {
            Ok(added) if added.is_empty() => {}
            // In a signature's canonical query, a space is never a `+`.
            Ok(added) => self.query.push(added.replace('+', "%20")),
            Err(error) => self.mistake = Some(error.to_string()),
        }
        self
    }

    pub fn json(mut self, body: &impl Serialize) -> Self {
        match serde_json::to_vec(body) {
            Ok(body) => self.body = body,
            Err(error) => self.mistake = Some(error.to_string()),
        }
        self
    }

    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = body.into();
        self
    }

    pub fn header(mut self, name: &str, value: impl AsRef<str>) -> Self {
        self.request = self.request.header(name, value.as_ref());
        self
    }

    /// The reply, whatever its status.
    pub async fn send(self) -> Result<Reply, Failure> {
        if let Some(mistake) = self.mistake {
            return Err(Failure::Internal(mistake));
        }
        let mut uri = self.path;
        if !self.query.is_empty() {
            uri = format!("{uri}?{}", self.query.join("&"));
        }
        let request = self.request.uri(uri).body(self.body);
        let response = self.api.send(request.map_err(Failure::invalid)?).await;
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

    /// The body of a success.
    pub async fn fetch<T: DeserializeOwned>(self) -> Result<T, Failure> {
        self.send().await?.success()?.parse()
    }
}

/// An error of API Gateway's own.
#[derive(Deserialize)]
struct GatewayError {
    #[serde(alias = "Message")]
    message: String,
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
