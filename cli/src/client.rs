//! Calls Weir's API, on this machine or on AWS.

mod aws;
mod reply;
mod wire;

use std::ops::ControlFlow;

use http::{Method, Request, Uri};
use serde_json::Value;
use weir_rules::Namespace;

use crate::Failure;
use aws::Signer;
pub use reply::Reply;
use wire::Wire;

const LOCAL_URL: &str = "http://127.0.0.1:8080";

/// Which Weir a command talks to, and how it prints.
#[derive(clap::Args)]
#[command(next_help_heading = "Common options", about = None, long_about = None)]
pub struct Target {
    /// The API's base URL [default: the stack's, or else http://127.0.0.1:8080]
    #[arg(long, env = "WEIR_URL", global = true, value_parser = base_url)]
    url: Option<String>,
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

pub struct Client {
    /// Whether the user asked for JSON.
    pub json: bool,
    pub namespace: Namespace,
    url: String,
    signer: Option<Signer>,
    wire: Wire,
}

impl Target {
    /// Without a stack or a gateway's URL, this reads nothing of the AWS configuration.
    pub async fn connect(&self) -> Result<Client, Failure> {
        let wire = Wire::new()?;
        let gateway_region = self.url.as_deref().and_then(aws::gateway_region);
        let signer = if self.stack.is_some() || gateway_region.is_some() {
            Some(
                Signer::load(
                    self.profile.as_deref(),
                    gateway_region.or(self.region.clone()),
                )
                .await?,
            )
        } else {
            None
        };
        let url = match (&self.url, &self.stack, &signer) {
            (Some(url), ..) => url.clone(),
            (None, Some(stack), Some(signer)) => {
                let url = signer.api_url(&wire, stack).await?;
                base_url(&url)
                    .map_err(|why| format!("the ApiUrl of stack {stack:?} is {url:?}, but {why}"))?
            }
            _ => LOCAL_URL.into(),
        };
        Ok(Client {
            json: self.json,
            namespace: self.namespace.clone(),
            url,
            signer,
            wire,
        })
    }
}

impl Client {
    /// The reply, whatever its status. `route` is what follows the namespace, such as `top-up`.
    pub async fn send(
        &self,
        method: Method,
        route: &str,
        query: &[(&str, String)],
        headers: &[(&str, String)],
        body: Vec<u8>,
    ) -> Result<Reply, Failure> {
        let mut url = format!(
            "{}/v1/{}/{}",
            self.url,
            self.namespace,
            route.trim_start_matches('/')
        );
        if !query.is_empty() {
            url = format!("{url}?{}", wire::form(query));
        }
        let mut request = Request::builder()
            .method(method)
            .uri(url)
            .header("content-type", "application/json");
        for (name, value) in headers {
            if !value.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
                return Err(format!("{name} takes only printable ASCII, not {value:?}").into());
            }
            request = request.header(*name, value);
        }
        let mut request = request.body(body)?;
        if let Some(signer) = &self.signer {
            signer.sign("execute-api", &mut request)?;
        }
        Ok(Reply::new(
            self.wire.exchange(request).await?,
            self.signer.is_some(),
        ))
    }

    pub async fn get(&self, route: &str, query: &[(&str, String)]) -> Result<Value, Failure> {
        self.send(Method::GET, route, query, &[], vec![])
            .await?
            .success()
    }

    pub async fn post(&self, route: &str, body: &Value) -> Result<Value, Failure> {
        self.send(Method::POST, route, &[], &[], body.to_string().into())
            .await?
            .success()
    }

    /// Gives `each` the items of every page, until it breaks. A page may be empty and still have a successor.
    pub async fn pages(
        &self,
        route: &str,
        query: &[(&str, String)],
        mut each: impl FnMut(Vec<Value>) -> ControlFlow<()>,
    ) -> Result<(), Failure> {
        let mut cursor = None;
        loop {
            let query: Vec<_> = query
                .iter()
                .cloned()
                .chain(cursor.map(|cursor| ("cursor", cursor)))
                .collect();
            let mut page = self.get(route, &query).await?;
            let Some(Value::Array(items)) = page.get_mut("items").map(Value::take) else {
                return Err(format!("the reply of {route} has no list of items").into());
            };
            cursor = page["next"].as_str().map(String::from);
            if each(items).is_break() || cursor.is_none() {
                return Ok(());
            }
        }
    }
}

fn base_url(text: &str) -> Result<String, &'static str> {
    let uri = text
        .parse::<Uri>()
        .ok()
        .filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
    match uri {
        Some(_) if !text.contains(['?', '#', '@']) => Ok(text.trim_end_matches('/').into()),
        _ => Err("it must be a base URL, such as http://127.0.0.1:8080"),
    }
}
