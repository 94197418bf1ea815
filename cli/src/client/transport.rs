//! HTTP to one server, signed if it is on AWS.

use std::error::Error;
use std::time::Duration;

use http::{HeaderValue, Request, Response, header};
use reqwest::{Url, redirect};
use weir_console::NoAnswer;
use weir_server::is_loopback;

use super::reply::Reply;
use super::signer::Signer;
use crate::exit::Failure;
use crate::output::terminal::escape;

/// Longer than API Gateway's 30 seconds, so that its own answer comes first.
pub const TIMEOUT: Duration = Duration::from_secs(40);

pub struct Transport {
    http: reqwest::Client,
    base: Url,
    is_local: bool,
    signer: Option<Signer>,
}

impl Transport {
    pub fn new(
        base: Url,
        signer: Option<Signer>,
        bearer: Option<HeaderValue>,
    ) -> Result<Self, Failure> {
        let is_local = base.host_str().is_some_and(is_loopback);
        // A redirect would carry a session token or a lease to a server that the user never named.
        let mut builder = reqwest::Client::builder()
            .redirect(redirect::Policy::none())
            .timeout(TIMEOUT);
        if let Some(bearer) = bearer {
            builder =
                builder.default_headers([(header::AUTHORIZATION, bearer)].into_iter().collect());
        }
        if is_local {
            builder = builder.no_proxy();
        }
        if is_local && base.scheme() == "http" {
            // Otherwise the system's certificates are loaded, which fails in a container that has none.
            builder = builder.tls_certs_only([]);
        }
        let http = builder
            .build()
            .map_err(|error| format!("cannot set up HTTPS: {}", root_cause(&error)))?;
        Ok(Self {
            http,
            base,
            is_local,
            signer,
        })
    }

    /// Without a slash at its end.
    pub fn base_url(&self) -> &str {
        self.base.as_str().trim_end_matches('/')
    }

    /// The reply, whatever its status.
    pub async fn send(&self, request: Request<Vec<u8>>) -> Result<Reply, Failure> {
        let response = self
            .relay(request)
            .await
            .map_err(|no_answer| match no_answer {
                NoAnswer::Unreachable(why) if self.is_local => {
                    format!("{why}. Start `weir dev`, or name a server with --url or --stack")
                }
                NoAnswer::Unreachable(why) | NoAnswer::Credentials(why) => why,
            })?;
        let (head, body) = response.into_parts();
        Ok(Reply::new(
            head.status.as_u16(),
            head.headers,
            &body,
            self.signer.is_some(),
        ))
    }

    /// The response as it came.
    pub async fn relay(
        &self,
        mut request: Request<Vec<u8>>,
    ) -> Result<Response<Vec<u8>>, NoAnswer> {
        if let Some(signer) = &self.signer {
            let signed = signer.sign(&mut request).await;
            signed.map_err(|why| NoAnswer::Credentials(why.to_string()))?;
        }
        let response = self.exchange(request).await;
        response.map_err(|error| self.no_answer(&error))
    }

    async fn exchange(&self, request: Request<Vec<u8>>) -> reqwest::Result<Response<Vec<u8>>> {
        let received = self.http.execute(request.try_into()?).await?;
        let mut response = Response::new(vec![]);
        *response.status_mut() = received.status();
        *response.headers_mut() = received.headers().clone();
        *response.body_mut() = received.bytes().await?.into();
        Ok(response)
    }

    fn no_answer(&self, error: &reqwest::Error) -> NoAnswer {
        let server = self.base.authority();
        let cause = if error.is_timeout() {
            format!("waited {} s", TIMEOUT.as_secs())
        } else {
            root_cause(error)
        };
        NoAnswer::Unreachable(escape(&format!("no answer from {server}: {cause}")))
    }
}

/// The innermost error, such as `Connection refused`. The outer ones only say that a request failed.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
