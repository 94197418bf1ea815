//! The gate: answers a proxy that asks whether to let a request through.
//!
//! Each module imports only from those above it:
//!
//! | Module | Holds |
//! |---|---|
//! | `path`, `headers` | Reading a request as its upstream might |
//! | `rule`, `identity` | Which resource it uses, and whom it is from |
//! | `style` | How each kind of proxy asks and is answered |
//! | `config` | The gate's file |
//! | `verdict` | What the config makes of a request |

mod config;
#[cfg(fuzzing)]
mod fuzz;
mod headers;
mod identity;
mod path;
mod rule;
mod style;
#[cfg(test)]
mod tests;
mod verdict;

use std::net::IpAddr;

use http::header::{CACHE_CONTROL, WWW_AUTHENTICATE};
use http::{HeaderValue, Response, StatusCode, request::Parts};
use weir_document::Mistakes;
use weir_http::{Deciding, GateRequest, problem};
use weir_rules::Namespace;

use config::Config;
#[cfg(fuzzing)]
pub use fuzz::{fuzz_forwarded, fuzz_gate};
use identity::Source;
use style::Style;
use verdict::{Verdict, judge};

/// A gate's config, read and checked.
pub struct Gate {
    config: Config,
}

/// One of a gate's endpoints, which is for one kind of proxy.
pub struct GateEndpoint<'a> {
    config: &'a Config,
    style: Style,
}

impl Gate {
    /// From YAML or JSON.
    pub fn read(bytes: &[u8]) -> Result<Self, Mistakes> {
        config::read(bytes).map(|config| Self { config })
    }

    /// The endpoint at this path, if there is one. It takes every method.
    pub fn endpoint(&self, path: &str) -> Option<GateEndpoint<'_>> {
        let config = &self.config;
        Style::of(path).map(|style| GateEndpoint { config, style })
    }
}

impl GateEndpoint<'_> {
    pub fn namespace(&self) -> &Namespace {
        &self.config.namespace
    }

    /// Decides on the request that `head` describes. Whether `peer` may ask has been settled before.
    pub async fn answer(
        &self,
        deciding: &Deciding,
        head: &Parts,
        peer: IpAddr,
    ) -> Response<String> {
        match judge(self.config, self.style, head, peer) {
            Ok(Verdict::Charge {
                visitor,
                resource,
                consume,
            }) => {
                let request = GateRequest {
                    visitor,
                    resource: resource.clone(),
                    consume: consume.clone(),
                    holds_slots: self.config.holds_slots,
                };
                deciding.pass(self.namespace(), request).await
            }
            Ok(Verdict::Free) => free(),
            Ok(Verdict::NoKey) => self.no_key(),
            Ok(Verdict::NoRule(status)) => problem(
                status.as_u16(),
                "no-rule",
                "no rule of the gate covers this method and path",
            ),
            Err(invalid) => problem(400, "invalid-request", &invalid.0),
        }
    }

    /// Puts an answer in the form that this kind of proxy needs.
    pub fn deliver(&self, response: Response<String>) -> Response<String> {
        self.style.deliver(response)
    }

    fn no_key(&self) -> Response<String> {
        let mut wanted = vec![];
        let mut scheme = "ApiKey";
        for source in &self.config.sources {
            match source {
                Source::Header { name, .. } => wanted.push(format!("a key in the header {name}")),
                Source::Bearer { .. } => {
                    wanted.push("a bearer token".into());
                    scheme = "Bearer";
                }
                Source::Address { .. } => {}
            }
        }
        let detail = format!("send {}", wanted.join(", or "));
        let mut response = problem(self.config.no_key.as_u16(), "no-key", &detail);
        if response.status() == StatusCode::UNAUTHORIZED {
            response
                .headers_mut()
                .insert(WWW_AUTHENTICATE, HeaderValue::from_static(scheme));
        }
        response
    }
}

fn free() -> Response<String> {
    let mut response = Response::default();
    response
        .headers_mut()
        .insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}
