//! One HTTP exchange, over the client that the AWS SDK brings.

use std::{error::Error, iter::successors, time::Duration};

use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorSettings, SharedHttpConnector,
};
use aws_smithy_types::{body::SdkBody, byte_stream::ByteStream};
use http::{Request, Response};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::time::timeout;

use crate::{Failure, terminal::safe};

/// Longer than API Gateway's 30 seconds, so that its own answer comes first.
const TIMEOUT: Duration = Duration::from_secs(40);

/// What a signature's canonical query escapes. A space must not become `+`.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

pub struct Wire(SharedHttpConnector);

impl Wire {
    pub fn new() -> Result<Self, Failure> {
        let connector =
            aws_smithy_http_client::default_connector(&HttpConnectorSettings::default(), None);
        Ok(Self(connector.ok_or("this build has no HTTPS client")?))
    }

    pub async fn exchange(&self, request: Request<Vec<u8>>) -> Result<Response<Vec<u8>>, Failure> {
        let server = request
            .uri()
            .authority()
            .map(ToString::to_string)
            .unwrap_or_default();
        let cause = match timeout(TIMEOUT, self.call(request)).await {
            Ok(Ok(response)) => return Ok(response),
            Ok(Err(error)) => {
                let chain = successors(Some(&*error as &dyn Error), |&error| error.source());
                chain.last().map(ToString::to_string).unwrap_or_default()
            }
            Err(_) => format!("waited {} s", TIMEOUT.as_secs()),
        };
        let local = server.starts_with("127.0.0.1") || server.starts_with("localhost");
        let hint = if local {
            ". Start `weir dev`, or name a server with --url or --stack"
        } else {
            ""
        };
        Err(safe(&format!("no answer from {server}: {cause}{hint}")).into())
    }

    async fn call(&self, request: Request<Vec<u8>>) -> Result<Response<Vec<u8>>, Failure> {
        let response = self.0.call(request.map(SdkBody::from).try_into()?).await?;
        let (head, body) = response.try_into_http1x()?.into_parts();
        Ok(Response::from_parts(
            head,
            ByteStream::new(body).collect().await?.to_vec(),
        ))
    }
}

/// `a=1&b=2`.
pub fn form(pairs: &[(&str, String)]) -> String {
    let pairs = pairs
        .iter()
        .map(|(name, value)| format!("{name}={}", utf8_percent_encode(value, ESCAPED)));
    pairs.collect::<Vec<_>>().join("&")
}
