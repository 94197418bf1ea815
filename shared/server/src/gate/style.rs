//! How each kind of proxy asks, and must be answered.
//!
//! Each has its own endpoint. Proxies pass on the client's headers, so one that guessed the kind from them
//! would let the client choose its rule.

use http::request::Parts;
use http::{HeaderName, HeaderValue, Method, Response, StatusCode};
use weir_api::Problem;
use weir_rules::Invalid;

use super::headers;

const ENVOY: &str = "/gate/envoy";

/// With these, many frameworks let a POST stand for another method.
const METHOD_OVERRIDES: [&str; 3] = [
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Style {
    /// Caddy and Traefik.
    ForwardAuth,
    Nginx,
    Envoy,
}

/// What the client asked the proxy for.
pub(super) struct Asked<'a> {
    /// Its method, and any that it asks to be taken for.
    pub methods: Vec<Method>,
    pub target: &'a [u8],
}

impl Style {
    pub fn of(path: &str) -> Option<Self> {
        match path {
            "/gate/forward-auth" => Some(Self::ForwardAuth),
            "/gate/nginx" => Some(Self::Nginx),
            _ => path.starts_with(ENVOY).then_some(Self::Envoy),
        }
    }

    pub fn asked(self, head: &Parts) -> Result<Asked<'_>, Invalid> {
        let optional = |name| headers::only(&head.headers, &HeaderName::from_static(name));
        let required =
            |name| optional(name)?.ok_or_else(|| Invalid(format!("the proxy did not send {name}")));
        let (method, target) = match self {
            Self::ForwardAuth => (
                required("x-forwarded-method")?,
                required("x-forwarded-uri")?,
            ),
            Self::Nginx => (required("x-original-method")?, required("x-original-uri")?),
            Self::Envoy => {
                let path = head.uri.path().strip_prefix(ENVOY).unwrap_or_default();
                (head.method.as_str().as_bytes(), path.as_bytes())
            }
        };
        let mut methods = vec![method_of(method)?];
        for name in METHOD_OVERRIDES {
            methods.extend(optional(name)?.map(method_of).transpose()?);
        }
        Ok(Asked { methods, target })
    }

    /// nginx makes a 500 of any refusal but 401 and 403, and drops the body. So it gets a 403, with the true status
    /// and the problem in headers, from which its config builds the reply.
    pub fn deliver(self, mut response: Response<String>) -> Response<String> {
        let status = response.status();
        if self != Self::Nginx || status.is_success() {
            return response;
        }
        // As a plain problem it has no `limits`, which could overflow nginx's buffer for headers.
        let problem = serde_json::from_str::<Problem>(response.body())
            .and_then(|problem| serde_json::to_vec(&problem))
            .unwrap_or_default();
        if let Ok(problem) = HeaderValue::from_bytes(&problem) {
            response.headers_mut().insert("x-weir-problem", problem);
        }
        response
            .headers_mut()
            .insert("x-weir-status", status.as_u16().into());
        *response.status_mut() = StatusCode::FORBIDDEN;
        // nginx keeps its connection only if there is no body to read.
        response.body_mut().clear();
        response
    }
}

/// Some servers take `post` for `POST`.
pub(super) fn method_of(text: &[u8]) -> Result<Method, Invalid> {
    Method::from_bytes(&text.to_ascii_uppercase())
        .map_err(|_| Invalid::value(&String::from_utf8_lossy(text), "is not a method"))
}
