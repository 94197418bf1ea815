//! API Gateway's HTTP API events (payload 2.0), and the replies to them.
//!
//! `lambda_http` is not used: it panics on a query that `http::Uri` rejects, fails on an odd header, and
//! resolves `..` in a path that the gateway authorised as written.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, HeaderName, HeaderValue, Response};
use lambda_runtime::{LambdaEvent, service_fn};
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};
use weir_api::Route;
use weir_reply::Failure;

use crate::request::{Caller, RoutedRequest};

/// Lambda's reply holds 6 MB, and escaping a JSON body can double it. In base64, which the gateway decodes, 4 MiB fit.
const MAX_ESCAPED_BODY: usize = 2 << 20;

/// The parts of an event that Weir reads. `rawPath` is not among them: only what the gateway matched and
/// authorised may choose the route and the namespace.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GatewayEvent {
    route_key: Option<String>,
    path_parameters: Value,
    raw_query_string: Option<String>,
    headers: Option<BTreeMap<String, Box<RawValue>>>,
    request_context: RequestContext,
    body: Option<String>,
    is_base64_encoded: Option<bool>,
}

/// Leaves out `http.userAgent`, which is a header under another name.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct RequestContext {
    authorizer: Value,
    http: Connection,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Connection {
    source_ip: Option<String>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GatewayReply {
    status_code: u16,
    headers: BTreeMap<String, String>,
    body: String,
    is_base64_encoded: bool,
}

/// Answers a Lambda function's events with `handle`, until the environment ends.
pub async fn serve_gateway<F>(
    handle: impl Fn(RoutedRequest) -> F + Copy + Send + 'static,
) -> Result<(), lambda_runtime::Error>
where
    F: Future<Output = Response<String>> + Send + 'static,
{
    lambda_runtime::run_concurrent(service_fn(
        move |event: LambdaEvent<GatewayEvent>| async move {
            Ok::<_, lambda_runtime::Error>(event.payload.answer(handle).await)
        },
    ))
    .await
}

impl GatewayEvent {
    pub async fn answer<F: Future<Output = Response<String>>>(
        self,
        handle: impl FnOnce(RoutedRequest) -> F,
    ) -> GatewayReply {
        let response = match self.into_request() {
            Ok(request) => handle(request).await,
            Err(failure) => failure.into(),
        };
        let (head, body) = response.into_parts();
        let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
        let headers = head
            .headers
            .iter()
            .map(|(name, value)| (name.to_string(), text(value)))
            .collect();
        let is_base64_encoded = body.len() > MAX_ESCAPED_BODY;
        let body = if is_base64_encoded {
            BASE64_STANDARD.encode(body)
        } else {
            body
        };
        GatewayReply {
            status_code: head.status.as_u16(),
            headers,
            body,
            is_base64_encoded,
        }
    }

    fn into_request(self) -> Result<RoutedRequest, Failure> {
        let key = self.route_key.unwrap_or_default();
        let route = Route::from_key(&key).ok_or_else(|| Failure::no_route(&key))?;
        let body = self.body.unwrap_or_default();
        // The gateway encodes by Content-Type, and so encodes what a bare `curl -d` sends.
        let body = match self.is_base64_encoded {
            Some(true) => BASE64_STANDARD
                .decode(body)
                .map_err(|_| Failure::invalid("the body is not base64"))?,
            _ => body.into_bytes(),
        };
        let text = |value: &Value| value.as_str().map(String::from);
        let RequestContext { authorizer, http } = self.request_context;
        Ok(RoutedRequest {
            route,
            namespace: text(&self.path_parameters["namespace"]).unwrap_or_default(),
            query: self.raw_query_string.unwrap_or_default(),
            headers: headers(self.headers.unwrap_or_default()),
            body,
            caller: Caller {
                principal: text(&authorizer["iam"]["userArn"]),
                subject: text(&authorizer["jwt"]["claims"]["sub"]),
                source_ip: http.source_ip.and_then(|address| address.parse().ok()),
            },
        })
    }
}

/// An unreadable value becomes empty. Dropping the header would turn a bad `If-Match` into no condition.
fn headers(given: BTreeMap<String, Box<RawValue>>) -> HeaderMap {
    let mut headers = HeaderMap::new();
    for (name, json) in given {
        let text: String = serde_json::from_str(json.get()).unwrap_or_default();
        let value = HeaderValue::try_from(text).unwrap_or(HeaderValue::from_static(""));
        if let Ok(name) = HeaderName::try_from(name) {
            // This fails only past many more headers than the gateway lets through.
            let _ = headers.try_append(name, value);
        }
    }
    headers
}
