//! The options that say which Weir a command talks to.

use http::HeaderValue;
use reqwest::Url;
use weir_rules::Namespace;

use super::api::Client;
use super::signer::{Signer, gateway_region};
use super::stack::Stack;
use super::transport::Transport;
use crate::exit::Failure;

const LOCAL_URL: &str = "http://127.0.0.1:8080";

/// Which Weir a command talks to, and how it prints.
#[derive(clap::Args)]
#[command(next_help_heading = "Common options", about = None, long_about = None)]
pub struct Target {
    /// The API's base URL [default: the stack's, or else http://127.0.0.1:8080]
    #[arg(long, env = "WEIR_URL", global = true, value_parser = base_url)]
    url: Option<Url>,
    /// A deployed CloudFormation stack. Requests are signed with your AWS credentials
    #[arg(long, env = "WEIR_STACK", global = true)]
    stack: Option<String>,
    /// The AWS profile to sign with
    #[arg(long, global = true)]
    profile: Option<String>,
    /// The stack's AWS region [default: the profile's]
    #[arg(long, global = true)]
    region: Option<String>,
    /// The namespace
    #[arg(
        short,
        long,
        env = "WEIR_NAMESPACE",
        global = true,
        default_value = "default"
    )]
    namespace: Namespace,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

impl Target {
    /// Without a stack or a gateway's URL, this reads nothing of the AWS configuration.
    pub async fn connect(&self) -> Result<Client, Failure> {
        let signer = self.signer().await?;
        let url = match (&self.url, &self.stack, &signer) {
            (Some(url), ..) => url.clone(),
            (None, Some(stack), Some(signer)) => {
                let described = Stack::describe(signer, stack).await?;
                let url = described.output("ApiUrl")?;
                base_url(url)
                    .map_err(|why| format!("the ApiUrl of stack {stack:?} is {url:?}, but {why}"))?
            }
            _ => base_url(LOCAL_URL)?,
        };
        let bearer = if signer.is_none() { bearer()? } else { None };
        let transport = Transport::new(url, signer, bearer)?;
        Ok(Client::new(transport, self.namespace.clone(), self.json))
    }

    async fn signer(&self) -> Result<Option<Signer>, Failure> {
        let gateway_region = self.url.as_ref().and_then(gateway_region);
        if self.stack.is_none() && gateway_region.is_none() {
            return Ok(None);
        }
        let region = gateway_region.or(self.region.clone());
        Ok(Some(Signer::load(self.profile.as_deref(), region).await?))
    }
}

/// The `Authorization` for `weir serve`. No option takes it, since a command line is there for every user to see.
fn bearer() -> Result<Option<HeaderValue>, Failure> {
    let token = std::env::var_os("WEIR_TOKEN").unwrap_or_default();
    let token = token.as_encoded_bytes().trim_ascii();
    if token.is_empty() {
        return Ok(None);
    }
    let mut value = HeaderValue::from_bytes(&[b"Bearer ", token].concat())
        .map_err(|_| "WEIR_TOKEN has a character that no token has")?;
    value.set_sensitive(true);
    Ok(Some(value))
}

fn base_url(text: &str) -> Result<Url, &'static str> {
    Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https") && !text.contains(['?', '#', '@']))
        .ok_or("it must be a base URL, such as http://127.0.0.1:8080")
}
