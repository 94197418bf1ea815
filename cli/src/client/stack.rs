//! Looking up a deployed stack.

use aws_config::timeout::TimeoutConfig;
use aws_sdk_cloudformation::error::ProvideErrorMetadata;
use aws_sdk_cloudformation::operation::describe_stacks::DescribeStacksOutput;

use super::signer::Signer;
use super::transport::{TIMEOUT, root_cause};
use crate::exit::Failure;
use crate::output::terminal::escape;

pub struct Stack {
    name: String,
    described: DescribeStacksOutput,
}

impl Stack {
    pub async fn describe(signer: &Signer, stack: &str) -> Result<Self, Failure> {
        // With the credentials already found, a `credential_process` does not ask the user twice.
        let config = aws_sdk_cloudformation::config::Builder::from(&signer.config)
            .credentials_provider(signer.credentials().await?)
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
        Ok(Self {
            name: stack.into(),
            described,
        })
    }

    pub fn output(&self, key: &str) -> Result<&str, Failure> {
        let stack = &self.name;
        let value = self
            .described
            .stacks()
            .iter()
            .flat_map(|stack| stack.outputs())
            .find(|output| output.output_key() == Some(key))
            .and_then(|output| output.output_value())
            .ok_or_else(|| {
                format!(
                    "stack {stack:?} has no {key} output: it is not Weir's, or not yet deployed"
                )
            })?;
        Ok(value)
    }

    pub fn parameter(&self, key: &str) -> Option<&str> {
        self.described
            .stacks()
            .iter()
            .flat_map(|stack| stack.parameters())
            .find(|parameter| parameter.parameter_key() == Some(key))?
            .parameter_value()
    }
}

/// The stack's table, or else the one that is named. If both are given they must agree.
pub fn table_name<'a>(
    stack: Option<&'a Stack>,
    named: Option<&'a str>,
) -> Result<&'a str, Failure> {
    let own = stack.map(|stack| stack.output("TableName")).transpose()?;
    match (own, named) {
        (Some(own), Some(named)) if own != named => {
            Err(format!("the stack's table is {own:?}, not {named:?}").into())
        }
        _ => Ok(own.or(named).unwrap_or_default()),
    }
}
