//! The table itself, for the commands that the API cannot serve.

use std::sync::Arc;
use std::time::Duration;

use aws_config::timeout::TimeoutConfig;
use http::Request;
use serde::{Deserialize, Serialize};
use weir_limiter::{Clock, SystemClock};
use weir_local::{ConnectorError, Endpoint};
use weir_rules::{Namespace, Time};
use weir_store::Store;

use super::no_policy;
use super::signer::Signer;
use super::transport::Transport;
use crate::clock::DevClock;
use crate::exit::Failure;
use crate::output::terminal::escape;

/// The option of the commands that use the table directly.
#[derive(clap::Args)]
pub struct TableName {
    /// The stack's table, in place of --stack: its TableName output
    #[arg(long, value_name = "NAME", env = "WEIR_TABLE")]
    pub(super) table: Option<String>,
}

/// What `GET /_dev/table` answers.
#[derive(Deserialize, Serialize)]
pub struct DevTable {
    pub table: String,
    pub manual_time: Option<Time>,
    /// How far a running clock is ahead of the system's.
    #[serde(default)]
    pub lead_ms: u64,
    /// The DynamoDB that has the table, unless it is embedded.
    pub endpoint: Option<String>,
}

pub struct Table {
    pub store: Store,
    /// The time as the table's functions see it.
    pub clock: Arc<dyn Clock>,
    /// For a person: `table weir-Table-1A2B in eu-north-1`, or `weir dev at http://127.0.0.1:8080`.
    pub place: String,
    pub namespace: Namespace,
    /// Whether the user asked for JSON.
    pub json: bool,
    signer: Option<Signer>,
}

impl Table {
    pub(super) fn on_aws(signer: Signer, name: &str, namespace: Namespace, json: bool) -> Self {
        Self {
            // The configuration's provider renews credentials. The signer's own would expire.
            store: Store::new((&signer.config).into(), name),
            clock: Arc::new(SystemClock),
            place: escape(&format!("table {name} in {}", signer.region)),
            namespace,
            json,
            signer: Some(signer),
        }
    }

    pub(super) async fn of_dev(
        transport: Transport,
        namespace: Namespace,
        json: bool,
    ) -> Result<Self, Failure> {
        let base = transport.base_url().to_owned();
        let url = format!("{base}/_dev/table");
        let reply = transport.send(Request::get(&url).body(vec![])?).await?;
        let Ok(described) = reply.parse::<DevTable>() else {
            return Err(format!("this command needs the table, and {base} is not a `weir dev` that offers its own: add --stack or --table").into());
        };
        let endpoint = match &described.endpoint {
            Some(url) => Endpoint::at(&weir_server::loopback_url(url)?),
            None => relayed(Arc::new(transport), url),
        };
        let clock = DevClock::new(described.manual_time);
        clock.advance(described.lead_ms);
        Ok(Self {
            store: endpoint.with_table(&described.table).store(),
            clock: Arc::new(clock),
            place: format!("weir dev at {base}"),
            namespace,
            json,
            signer: None,
        })
    }

    /// For a command that is about to change what the namespace holds.
    pub async fn warn_if_no_policy(&self) {
        let _ = no_policy::warn_by_table(&self.store, &self.namespace).await;
    }

    /// Who the user is, as the API would name them in the audit. `None` if AWS does not say.
    pub async fn caller(&self) -> Option<String> {
        let Some(signer) = &self.signer else {
            return Some("local".into());
        };
        let patience = TimeoutConfig::builder().operation_timeout(Duration::from_secs(5));
        let config =
            aws_sdk_sts::config::Builder::from(&signer.config).timeout_config(patience.build());
        let client = aws_sdk_sts::Client::from_conf(config.build());
        client.get_caller_identity().send().await.ok()?.arn
    }
}

fn relayed(transport: Arc<Transport>, url: String) -> Endpoint {
    Endpoint::handled_by(move |operation, body| {
        let transport = transport.clone();
        let request = Request::post(&url)
            .header("x-amz-target", format!("DynamoDB_20120810.{operation}"))
            .body(body);
        async move {
            let request = request.map_err(|error| ConnectorError::user(error.into()))?;
            let reply = transport.send(request).await.map_err(ConnectorError::io)?;
            Ok((reply.status, String::from_utf8_lossy(reply.bytes()).into()))
        }
    })
}
