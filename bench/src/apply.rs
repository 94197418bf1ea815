//! The admin function's memory while it applies a large policy. The table is another process, so it is not counted.

use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::{Child, Command};
use std::sync::Arc;
use std::time::{Duration, Instant};

use http::Response;
use serde_json::json;
use weir_http::{Administering, GatewayEvent};
use weir_limiter::SystemClock;

use crate::rig::inner_limiter;
use crate::{error::BoxError, process::peak_megabytes};

/// An apply that runs out of time is sent again, as the command does.
const ATTEMPTS: usize = 50;

#[derive(clap::Args)]
pub struct Options {
    #[arg(default_value_t = 100_000)]
    entities: usize,
    /// Each entity's record, as JSON. The policy has the plans `free` and `team`, and the entity `org`
    #[arg(long, default_value = r#"{"plan":"free"}"#)]
    record: String,
    /// The record that the second revision gives each
    #[arg(long, default_value = r#"{"plan":"team"}"#)]
    then: String,
}

struct TableProcess(Child);

impl Drop for TableProcess {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub async fn run(options: Options) -> Result<(), BoxError> {
    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
    let mut table = TableProcess(
        Command::new(std::env::current_exe()?)
            .args(["table", &address.port().to_string()])
            .spawn()?,
    );
    while TcpStream::connect(address).is_err() {
        if let Some(status) = table.0.try_wait()? {
            return Err(format!("the table did not start: {status}").into());
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    let limiter = inner_limiter(&format!("http://{address}"), Arc::new(SystemClock));
    limiter.store().create_table().await?;
    let routes = Administering::new(limiter);

    let steps = [
        ("Plan", "dry_run=true", &options.record),
        ("Apply", "", &options.record),
        ("Plan a change to each", "dry_run=true", &options.then),
        ("Apply that", "", &options.then),
    ];
    for (step, query, record) in steps {
        let began = Instant::now();
        let (calls, bytes) = put(&routes, query, &document(options.entities, record)).await?;
        let seconds = began.elapsed().as_secs_f64();
        println!(
            "{step}: {calls} calls, {seconds:.1} s, a reply of {bytes} bytes, {:.0} MB at most",
            peak_megabytes()?
        );
    }
    Ok(())
}

fn document(entities: usize, record: &str) -> String {
    let entities: String = (1..entities)
        .map(|number| format!(r#","c{number:06}":{record}"#))
        .collect();
    format!(r#"{{"plans":{{"free":{{}},"team":{{}}}},"entities":{{"org":{{}}{entities}}}}}"#)
}

/// Goes from Lambda's event to Lambda's reply. Gives how many calls it took, and the size of the last reply.
async fn put(
    routes: &Administering,
    query: &str,
    document: &str,
) -> Result<(usize, usize), BoxError> {
    let event = json!({
        "routeKey": "PUT /v1/{namespace}/policy",
        "pathParameters": {"namespace": "default"},
        "rawQueryString": query,
        "body": document,
    })
    .to_string();
    for attempt in 1..=ATTEMPTS {
        let mut refusal = None;
        let handle = async |call| {
            let response: Response<String> = routes.handle(call).await;
            refusal =
                (response.status() != 200).then(|| (response.status(), response.body().clone()));
            response
        };
        let reply = serde_json::to_vec(
            &serde_json::from_str::<GatewayEvent>(&event)?
                .answer(handle)
                .await,
        )?;
        match refusal {
            None => return Ok((attempt, reply.len())),
            Some((status, _)) if status == 503 => {}
            Some((_, body)) => return Err(body.into()),
        }
    }
    Err("the apply did not finish".into())
}
