//! Finding a deployed stack's URL.

use aws_config::timeout::TimeoutConfig;
use aws_sdk_cloudformation::error::ProvideErrorMetadata;

use super::signer::Signer;
use super::transport::{TIMEOUT, root_cause};
use crate::exit::Failure;
use crate::output::terminal::escape;

/// The stack's `ApiUrl` output.
pub async fn api_url(signer: &Signer, stack: &str) -> Result<String, Failure> {
    // With the credentials already found, a `credential_process` does not ask the user twice.
    let config = aws_sdk_cloudformation::config::Builder::from(&signer.config)
        .credentials_provider(signer.credentials.clone())
        .timeout_config(TimeoutConfig::builder().operation_timeout(TIMEOUT).build())
        .build();
    let described = aws_sdk_cloudformation::Client::from_conf(config)
        .describe_stacks()
        .stack_name(stack)
        .send()
        .await
        .map_err(|error| {
            let cause = match (error.message(), error.raw_response()) {
                (Some(message), _) => message.to_owned(),
                (None, Some(response)) => format!("status {}", response.status()),
                (None, None) => root_cause(&error),
            };
            let region = &signer.region;
            escape(&format!(
                "cannot look up stack {stack:?} in {region}: {cause}"
            ))
        })?;
    let url = described
        .stacks()
        .iter()
        .flat_map(|stack| stack.outputs())
        .find(|output| output.output_key() == Some("ApiUrl"))
        .and_then(|output| output.output_value())
        .ok_or_else(|| {
            format!("stack {stack:?} has no ApiUrl output: it is not Weir's, or not yet deployed")
        })?;
    Ok(url.into())
}
