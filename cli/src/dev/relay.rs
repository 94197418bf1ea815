//! `/_dev/table`, by which commands such as `weir export` reach the table of `weir dev`.

use http::{HeaderValue, Method, Response, StatusCode, header};
use weir_http::problem;
use weir_local::Engine;
use weir_server::Request;

use crate::{client::DevTable, clock::DevClock};

/// DynamoDB's own limit on a request.
const MAX_BODY: usize = 16 << 20;

/// Items only: nothing here can drop the table.
const OPERATIONS: [&str; 9] = [
    "BatchGetItem",
    "BatchWriteItem",
    "DeleteItem",
    "GetItem",
    "PutItem",
    "Query",
    "Scan",
    "TransactWriteItems",
    "UpdateItem",
];

pub struct Relay {
    pub table: String,
    pub backend: Backend,
}

pub enum Backend {
    Embedded(Engine),
    /// A server at this URL, which a command can call itself.
    At(String),
}

impl Relay {
    /// A `GET` describes the table. A `POST` is a call in DynamoDB's protocol.
    pub async fn handle(&self, request: Request<'_>, clock: &DevClock) -> Response<String> {
        match (&request.head.method, &self.backend) {
            (&Method::GET, _) => self.describe(clock),
            (&Method::POST, Backend::Embedded(engine)) => call(engine, request).await,
            _ => {
                let detail = "/_dev/table takes GET, and POST if the table is embedded";
                let mut response = problem(405, "method-not-allowed", detail);
                let allowed = HeaderValue::from_static("GET, POST");
                response.headers_mut().insert(header::ALLOW, allowed);
                response
            }
        }
    }

    fn describe(&self, clock: &DevClock) -> Response<String> {
        let described = DevTable {
            table: self.table.clone(),
            manual_time: clock.manual_time(),
            lead_ms: clock.lead_ms(),
            endpoint: match &self.backend {
                Backend::Embedded(_) => None,
                Backend::At(url) => Some(url.clone()),
            },
        };
        json(200, serde_json::json!(described).to_string())
    }
}

async fn call(engine: &Engine, request: Request<'_>) -> Response<String> {
    let target = request.head.headers.get("x-amz-target");
    let named = target.and_then(|target| target.to_str().ok()?.rsplit('.').next());
    let Some(operation) = named.filter(|name| OPERATIONS.contains(name)) else {
        let detail = format!("X-Amz-Target must be one of {}", OPERATIONS.join(", "));
        return problem(400, "invalid-request", &detail);
    };
    match request.body.read(MAX_BODY).await {
        Ok(body) if body.len() > MAX_BODY => problem(413, "too-large", "the body is over 16 MiB"),
        Ok(body) => {
            let (status, reply) = tokio::task::block_in_place(|| engine.call(operation, &body));
            json(status, reply)
        }
        Err(response) => response,
    }
}

fn json(status: u16, body: String) -> Response<String> {
    let mut response = Response::new(body);
    *response.status_mut() =
        StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let kind = HeaderValue::from_static("application/json");
    response.headers_mut().insert(header::CONTENT_TYPE, kind);
    response
}
