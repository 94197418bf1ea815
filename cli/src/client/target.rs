//! The options that say which Weir a command talks to.

use http::HeaderValue;
use reqwest::Url;
use weir_rules::Namespace;

use super::api::Client;
use super::signer::{Signer, gateway_region};
use super::stack::{Stack, table_name};
use super::table::{Table, TableName};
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
    /// For a command that may need no server.
    pub fn wants_json(&self) -> bool {
        self.json
    }

    /// The server's host or else the stack, for a person.
    pub fn name(&self) -> String {
        let host = self.url.as_ref().map(Url::authority);
        host.or(self.stack.as_deref()).unwrap_or(LOCAL_URL).into()
    }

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

    /// The stack's table, or the one that is named, or else that of the `weir dev` at the URL.
    pub async fn table(&self, named: &TableName) -> Result<Table, Failure> {
        let named = named.table.as_deref().filter(|name| !name.is_empty());
        let namespace = self.namespace.clone();
        let gateway_region = self.url.as_ref().and_then(gateway_region);
        if self.stack.is_none() && named.is_none() {
            if gateway_region.is_some() {
                return Err("this command needs the table: add --stack or --table".into());
            }
            let url = self.url.clone().map_or_else(|| base_url(LOCAL_URL), Ok)?;
            return Table::of_dev(Transport::new(url, None, None)?, namespace, self.json).await;
        }
        // One of them may be left over in the environment, and a wrong guess would change the wrong table.
        if let Some(url) = self.url.as_ref().filter(|_| gateway_region.is_none()) {
            return Err(format!("both {url} and a table on AWS are named: give only one of --url (WEIR_URL), --stack (WEIR_STACK) and --table (WEIR_TABLE)").into());
        }
        let region = gateway_region.or(self.region.clone());
        let signer = Signer::load(self.profile.as_deref(), region).await?;
        let stack = match &self.stack {
            Some(name) => Some(Stack::describe(&signer, name).await?),
            None => None,
        };
        let name = table_name(stack.as_ref(), named)?;
        Ok(Table::on_aws(signer, name, namespace, self.json))
    }

    /// The table, if the command is pointed at a `weir dev`.
    pub async fn table_of_dev(&self) -> Option<Table> {
        let is_local = |url: &Url| url.host_str().is_some_and(weir_server::is_loopback);
        if self.stack.is_some() || !self.url.as_ref().is_none_or(is_local) {
            return None;
        }
        self.table(&TableName { table: None }).await.ok()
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
