//! `weir dev`: the Lambda functions' handlers behind a loopback port.

mod alerts;
mod api;
mod controls;
mod demo;
mod example;
mod policy_file;
mod poller;
mod relay;
mod server;

use std::{io::Write, net::Ipv4Addr, path::PathBuf, sync::Arc, time::Duration};

use tokio::net::TcpListener;
use weir_aggregation::Aggregator;
use weir_console::{Console, Host};
use weir_control::Control;
use weir_http::{Administering, Deciding};
use weir_limiter::{Clock, Limiter, Settings};
use weir_local::{Endpoint, Engine};
use weir_rules::{Document, Namespace, Time};
use weir_server::Routes;

use self::api::LocalApi;
use self::relay::{Backend, Relay};
use self::{controls::Controls, policy_file::Watcher, poller::StreamPoller, server::Server};
use crate::{
    args::file::PolicyFile, clock::DevClock, exit::Failure, gate::GateFile, stop::StopSignals,
};

/// The namespace that `--policy` is for.
const NAMESPACE: &str = "default";

#[derive(clap::Args)]
pub struct Options {
    /// The port to listen on, at 127.0.0.1; 0 picks a free one
    #[arg(long, value_name = "N", default_value_t = 8080)]
    port: u16,
    /// A policy for the namespace `default`, in YAML or JSON. It is applied again when it is saved
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Start with an LLM gateway's policy and a week of its traffic, in memory
    #[arg(long, conflicts_with_all = ["policy", "data", "dynamodb_endpoint"])]
    demo: bool,
    #[command(flatten)]
    gate: GateFile,
    /// Keep the table in this file instead of in memory
    #[arg(long, value_name = "FILE", conflicts_with = "dynamodb_endpoint")]
    data: Option<PathBuf>,
    /// Use the DynamoDB at this loopback URL instead of the embedded one
    #[arg(long, value_name = "URL", value_parser = weir_server::loopback_url)]
    dynamodb_endpoint: Option<String>,
    /// The table, which is created if it is missing
    #[arg(long, value_name = "NAME", default_value = weir_local::TABLE)]
    table: String,
    /// Rotate requests over this many limiters that share nothing but the table
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1000))]
    instances: u16,
    /// Hold time at this instant until POST /_dev/clock {"advance_ms": N}
    #[arg(long, value_name = "RFC3339")]
    manual_clock: Option<Time>,
    /// Run the aggregator only on POST /_dev/stream
    #[arg(long)]
    manual_stream: bool,
}

pub async fn run(options: Options) -> Result<(), Failure> {
    // Only the routes' failures: the aggregator's metrics would fill the terminal.
    weir_logging::install("weir_http", std::io::stderr);
    let policy = options
        .policy
        .as_deref()
        .map(PolicyFile::open)
        .transpose()?;
    let gate = options.gate.read()?;
    let settings = Settings {
        tuning: options.manual_clock.is_none(),
        ..Settings::from_env()?
    };
    let clock = Arc::new(DevClock::new(options.manual_clock));
    let (endpoint, backend) = open_table(&options).await?;
    let stream = match options.demo {
        true => demo::seed(&endpoint, clock.now()).await?,
        false => endpoint.stream(),
    };
    let limiter = || {
        Arc::new(Limiter::new(
            endpoint.store(),
            clock.clone(),
            settings.clone(),
        ))
    };

    let namespace: Namespace = NAMESPACE.parse()?;
    let control = Control::new(endpoint.store(), limiter());
    let deciders = Vec::from_iter((0..options.instances).map(|_| limiter()));
    let admin = limiter();
    let aggregator = limiter();
    let watcher = match options.policy.as_deref().zip(policy) {
        Some((path, file)) => {
            let all = deciders.iter().chain([&admin, &aggregator]).cloned();
            let control = control.clone();
            Some(Watcher::start(path, file, control, namespace.clone(), all.collect()).await?)
        }
        None => None,
    };
    let in_force = match control.policy(&namespace, None).await {
        Ok(Some((_, document))) => document,
        _ => Document::default(),
    };
    let example = match options.demo {
        true => demo::example(),
        false => example::find(&limiter(), &namespace, &in_force).await,
    };

    let poller = Arc::new(StreamPoller::new(
        stream,
        Aggregator::new(aggregator, "local".into())
            .sending_alerts_to(Arc::new(alerts::AlertPrinter)),
    ));
    if !options.manual_stream {
        tokio::spawn(poller.clone().follow());
    }
    let instances = deciders.iter().cloned().map(Deciding::new).collect();
    let api = Arc::new(LocalApi {
        routes: Routes::new(instances, Administering::new(admin)),
        controls: Controls {
            clock: clock.clone(),
            is_table_kept: options.data.is_some() || options.dynamodb_endpoint.is_some(),
            poller,
        },
    });

    let mut signals = StopSignals::new()?;
    // Bound last, so that an open port means ready.
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, options.port))
        .await
        .map_err(|error| {
            format!(
                "cannot listen on port {}: {error}. Choose another with --port",
                options.port
            )
        })?;
    let url = format!("http://{}", listener.local_addr()?);
    let host = Host::Dev {
        manual_clock: options.manual_clock.is_some(),
    };
    let server = Server {
        gate,
        relay: Relay {
            table: options.table.clone(),
            backend,
        },
        console: Console::new(api.clone(), host, listener.local_addr()?.port())?,
        api,
    };
    // A closed standard output is no reason to stop serving.
    let _ = writeln!(
        std::io::stdout(),
        "Weir is listening on {url}\n{}\nOr open the console: {}",
        example::advice(example.as_ref(), &url, &namespace),
        server.console.address(&namespace)
    );
    if let Some(watcher) = watcher {
        tokio::spawn(watcher.follow());
    }
    tokio::select! {
        () = weir_server::listen(listener, Arc::new(server)) => {}
        () = signals.next() => {}
    }
    // A table that is kept must get back what was prefetched.
    for decider in deciders {
        decider.finish().await;
    }
    Ok(())
}

async fn open_table(options: &Options) -> Result<(Endpoint, Backend), Failure> {
    let (endpoint, backend) = match &options.dynamodb_endpoint {
        Some(url) => (Endpoint::at(url), Backend::At(url.clone())),
        None => {
            let engine = match &options.data {
                Some(path) => {
                    Engine::open(path).map_err(|error| format!("cannot open {path:?}: {error}"))?
                }
                None => Engine::memory(),
            };
            // The engine expires items by the system's clock, which says nothing about a manual one.
            // A running clock is never behind it, so nothing expires early.
            if options.manual_clock.is_none() {
                tokio::spawn(sweep(engine.clone()));
            }
            (engine.endpoint(), Backend::Embedded(engine))
        }
    };
    let endpoint = endpoint.with_table(&options.table);
    let created = endpoint.store().create_table().await;
    created.map_err(|error| format!("cannot open the table {:?}: {error}", options.table))?;
    Ok((endpoint, backend))
}

async fn sweep(engine: Engine) {
    loop {
        tokio::time::sleep(Duration::from_secs(600)).await;
        if let Err(error) = tokio::task::block_in_place(|| engine.sweep_ttl()) {
            let _ = crate::output::terminal::eprint_lines([format!(
                "warning: cannot delete expired items: {error}"
            )]);
        }
    }
}
