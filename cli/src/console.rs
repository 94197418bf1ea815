//! `weir console`: the console's pages on a loopback port, for a Weir that runs elsewhere.

use std::{io::Write, net::Ipv4Addr, sync::Arc};

use futures_util::future::BoxFuture;
use http::Response;
use tokio::net::TcpListener;
use weir_console::{Api, Console, Host, MAX_FORM, NoAnswer};
use weir_rules::{Namespace, Time};
use weir_server::{Handler, Request};

use crate::client::{Client, Target};
use crate::exit::Failure;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  weir console --stack weir
  weir console --url https://weir.example.com -n shop")]
pub struct Options {
    /// The port to listen on, at 127.0.0.1 [default: a free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    #[command(flatten)]
    target: Target,
}

impl Options {
    pub async fn run(self) -> Result<(), Failure> {
        let client = self.target.connect().await?;
        let port = self.port.unwrap_or(0);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .await
            .map_err(|error| {
                format!("cannot listen on port {port}: {error}. Choose another with --port")
            })?;
        let namespace = client.namespace.clone();
        let host = Host::Remote {
            name: self.target.name(),
        };
        let api = Arc::new(RemoteApi(client));
        let console = Console::new(api, host, listener.local_addr()?.port())?;
        let address = console.address(&namespace);
        let greeting = if self.target.wants_json() {
            serde_json::json!({ "url": address }).to_string()
        } else {
            format!("Open the console: {address}\nThe link works once. Ctrl-C stops the console.")
        };
        // Not wrapped, so that the link stays whole. A reader that leaves once it has the link is no reason to stop.
        let _ = writeln!(std::io::stdout(), "{greeting}");
        tokio::select! {
            () = weir_server::listen(listener, Arc::new(PagesOnly(console))) => Ok(()),
            Ok(()) = tokio::signal::ctrl_c() => Ok(()),
        }
    }
}

/// Only the pages: no request is passed on to the API.
struct PagesOnly(Console);

impl Handler for PagesOnly {
    async fn handle(&self, request: Request<'_>) -> Response<String> {
        let body = request.body.read(MAX_FORM);
        self.0.answer(&request.head, body).await
    }
}

struct RemoteApi(Client);

impl Api for RemoteApi {
    fn send(
        &self,
        request: http::Request<Vec<u8>>,
    ) -> BoxFuture<'_, Result<Response<Vec<u8>>, NoAnswer>> {
        Box::pin(self.0.relay(request))
    }

    fn now<'a>(&'a self, namespace: &'a Namespace) -> BoxFuture<'a, Time> {
        Box::pin(self.0.now_in(namespace))
    }
}
