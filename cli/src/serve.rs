//! `weir serve`: the routes as a long-running process, on a deployed table.

mod table;

use std::env::VarError;
use std::io::Write;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::value_parser;
use tokio::net::TcpListener;
use tokio::time::timeout;
use weir_limiter::{Limiter, SystemClock};
use weir_server::{Limits, Listener, Service, Tokens};

use crate::exit::Failure;
use crate::gate::GateFile;
use crate::output::terminal::escape;
use crate::stop::StopSignals;

/// No option takes the tokens themselves, since a command line is there for every user to see.
const TOKENS_VARIABLE: &str = "WEIR_TOKENS";

const DAY_S: u64 = 24 * 3600;

const AFTER_HELP: &str = "Examples:
  weir serve --stack weir
  weir serve --table weir-table --bind 0.0.0.0 --tokens /run/secrets/weir-tokens

A token is `LABEL GRANT SECRET` or `LABEL GRANT:NAMESPACE SECRET`, where GRANT is decide, read or admin.
Put one on each line of the file, or put them in WEIR_TOKENS with commas between.";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    #[command(flatten)]
    table: table::TableOptions,
    /// The address to listen on. Any but a loopback address needs tokens
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1")]
    bind: IpAddr,
    /// The port to listen on; 0 picks a free one
    #[arg(long, value_name = "N", default_value_t = 8080)]
    port: u16,
    /// A file of bearer tokens, one of which every caller then needs
    #[arg(long, value_name = "FILE", env = "WEIR_TOKENS_FILE")]
    tokens: Option<PathBuf>,
    #[command(flatten)]
    gate: GateFile,
    /// Serve this many connections at once, and answer any more with 503
    #[arg(long, value_name = "N", default_value_t = 512, value_parser = value_parser!(u32).range(1..=1_000_000))]
    max_connections: u32,
    /// How long a client has to send its first request's head, to send a body, and to take an answer
    #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = value_parser!(u64).range(1..=DAY_S))]
    client_timeout: u64,
    /// How long a connection is kept between requests
    #[arg(long, value_name = "SECONDS", default_value_t = 150, value_parser = value_parser!(u64).range(1..=DAY_S))]
    idle_timeout: u64,
    /// After SIGTERM, go on accepting for this long while /readyz answers 503
    #[arg(long, value_name = "SECONDS", default_value_t = 0, value_parser = value_parser!(u64).range(..=DAY_S))]
    drain_delay: u64,
    /// After that, wait this long at most for the work in progress
    #[arg(long, value_name = "SECONDS", default_value_t = 25, value_parser = value_parser!(u64).range(1..=DAY_S))]
    drain_timeout: u64,
}

impl Options {
    pub async fn run(self) -> Result<(), Failure> {
        let tokens = self.read_tokens()?;
        if tokens.is_none() && !self.bind.to_canonical().is_loopback() {
            return Err(format!(
                "{} is not a loopback address, so callers need tokens: give --tokens FILE, or set {TOKENS_VARIABLE}",
                self.bind
            )
            .into());
        }
        let gate = self.gate.read()?;
        weir_logging::install(weir_logging::ALL_CRATES, std::io::stderr);
        let table = self.table.find().await?;
        let limiter = Limiter::new(table.store, Arc::new(SystemClock), table.settings);
        let service =
            Arc::new(Service::new(Arc::new(limiter), tokens, table.stack).with_gate(gate));
        // An outage is no reason not to start: the policy may say to admit requests during one.
        if let Err(error) = service.probe().await
            && !error.is_transient()
        {
            let name = table.name;
            return Err(escape(&format!("cannot use the table {name:?}: {error}")).into());
        }

        let signals = StopSignals::new()?;
        let address = SocketAddr::new(self.bind, self.port);
        let socket = TcpListener::bind(address)
            .await
            .map_err(|error| format!("cannot listen on {address}: {error}"))?;
        let url = format!("http://{}", socket.local_addr()?);
        // A closed standard output is no reason to stop serving.
        let _ = writeln!(std::io::stdout(), "Weir is listening on {url}");
        self.serve(service, socket, signals).await
    }

    async fn serve(
        &self,
        service: Arc<Service>,
        socket: TcpListener,
        mut signals: StopSignals,
    ) -> Result<(), Failure> {
        let limits = Limits {
            connections: self.max_connections,
            client_time: Duration::from_secs(self.client_timeout),
            idle_time: Duration::from_secs(self.idle_timeout),
        };
        let listener = Listener::new(service.clone(), limits);
        let mut serving = Box::pin(async {
            tokio::join!(listener.accept(socket), service.keep_up());
        });
        tokio::select! {
            () = &mut serving => {}
            () = signals.next() => {}
        }
        service.begin_draining();
        tracing::info!(event = "draining");
        let draining = async {
            let _ = timeout(Duration::from_secs(self.drain_delay), serving).await;
            let time = Duration::from_secs(self.drain_timeout);
            let drained = timeout(time, service.drain(&listener)).await;
            drained.map_err(|_| {
                format!("stopped with work in progress, after waiting {time:?} for it")
            })
        };
        tokio::select! {
            drained = draining => Ok(drained?),
            () = signals.next() => Err("stopped on a second signal, without waiting for work in progress".into()),
        }
    }

    /// A source that is set and holds no token is an error, lest a secret that failed to load open the server.
    fn read_tokens(&self) -> Result<Option<Tokens>, Failure> {
        let (source, text) = match (&self.tokens, std::env::var(TOKENS_VARIABLE)) {
            (None, Err(VarError::NotPresent)) => return Ok(None),
            (None, Ok(text)) => (TOKENS_VARIABLE, text),
            (None, Err(_)) => return Err(format!("{TOKENS_VARIABLE} is not UTF-8").into()),
            // The path is not quoted: it may be a token, given in place of a file.
            (Some(path), Err(VarError::NotPresent)) => {
                let text = std::fs::read_to_string(path)
                    .map_err(|error| format!("cannot read the file of tokens: {error}"))?;
                ("the file of tokens", text)
            }
            (Some(_), _) => {
                return Err(format!("give a file of tokens or {TOKENS_VARIABLE}, not both").into());
            }
        };
        let tokens = Tokens::parse(&text).map_err(|why| format!("{source}: {why}"))?;
        Ok(Some(tokens))
    }
}
