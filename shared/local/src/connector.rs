//! Hands the SDK's HTTP requests to a function, with no socket between.

use std::fmt;

use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_runtime_api::http::StatusCode;
use aws_smithy_types::body::SdkBody;

pub(crate) fn http_client<H, F>(handler: H) -> SharedHttpClient
where
    H: Fn(String, Vec<u8>) -> F + Send + Sync + 'static,
    F: Future<Output = Result<(u16, String), ConnectorError>> + Send + 'static,
{
    let connector = SharedHttpConnector::new(Connector(handler));
    http_client_fn(move |_, _| connector.clone())
}

struct Connector<H>(H);

impl<H, F> HttpConnector for Connector<H>
where
    H: Fn(String, Vec<u8>) -> F + Send + Sync,
    F: Future<Output = Result<(u16, String), ConnectorError>> + Send + 'static,
{
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let target = request.headers().get("x-amz-target").unwrap_or_default();
        let operation = target.rsplit('.').next().unwrap_or_default();
        let reply = self.0(
            operation.to_owned(),
            request.body().bytes().unwrap_or_default().to_vec(),
        );
        HttpConnectorFuture::new(async move {
            let (status, body) = reply.await?;
            let status = StatusCode::try_from(status)
                .map_err(|error| ConnectorError::other(error.into(), None))?;
            Ok(HttpResponse::new(status, SdkBody::from(body)))
        })
    }
}

impl<H> fmt::Debug for Connector<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Connector")
    }
}
