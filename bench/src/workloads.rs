//! The workloads, as Weir runs them. The peers' script runs the same ones.

use std::io::{Read, Write};
use std::sync::Arc;
use std::time::Instant;

use aws_sdk_dynamodb::config::{Builder, Credentials, Region};
use futures_util::future::try_join_all;
use serde_json::{Value, json};
use weir_aggregation::Aggregator;
use weir_control::{Apply, Control};
use weir_limiter::{Limiter, Settings, SystemClock};
use weir_local::{Endpoint, TABLE};
use weir_rules::{Amounts, Namespace, Request};
use weir_store::Store;

use crate::error::BoxError;
use crate::process::{cpu_seconds, peak_megabytes};

/// No workload that runs under these limits reaches them.
pub const WITHIN: &str =
    "limits: { rpm: { rate: 100000/min }, tpm: { rate: 100000000/min, unit: tokens } }";
const EMPTY: &str = "units: [tokens]\nlimits: { rph: { rate: 1/h } }";

/// Records in one batch of the stream.
const BATCH: usize = 100;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Workload {
    /// One caller on one key, with the aggregator's usage snapshots
    Warm,
    /// One caller, and a key that was never used for each request
    New,
    /// The same, with keys that another instance has just used
    Known,
    /// 16 instances on one key at once
    Sixteen,
    /// One caller on an empty bucket
    Flood,
    /// 64 callers on one key, in one instance
    SixtyFour,
    /// 20 instances, and keys drawn with Zipf's popularity
    Zipf,
}

#[derive(clap::Args)]
pub struct Options {
    /// Of a table that nothing has used yet
    port: u16,
    workload: Workload,
    requests: usize,
    /// How many keys `zipf` draws from
    #[arg(long, default_value_t = 10_000)]
    keys: usize,
}

pub fn instance(url: &str) -> Arc<Limiter> {
    let credentials = Credentials::new("local", "local", None, None, "dummy");
    let config = Builder::new()
        .endpoint_url(url)
        .region(Region::new("us-east-1"))
        .credentials_provider(credentials);
    Arc::new(Limiter::new(
        Store::new(config, TABLE),
        Arc::new(SystemClock),
        Settings::default(),
    ))
}

/// Whether it was admitted, and how many milliseconds that took.
async fn acquire(limiter: &Limiter, key: usize) -> Result<(bool, f64), BoxError> {
    let began = Instant::now();
    let tokens = Amounts::from([("tokens".parse()?, 100)]);
    let request = Request::new(format!("key-{key}").parse()?, "chat".parse()?, tokens);
    let decision = limiter.acquire(&Namespace::default(), &[request]).await?;
    Ok((decision.allowed, began.elapsed().as_secs_f64() * 1000.0))
}

fn take_bill(port: u16) -> Result<Value, BoxError> {
    let mut socket = std::net::TcpStream::connect(("127.0.0.1", port))?;
    let mut reply = String::new();
    socket.write_all(b"POST /_meter HTTP/1.0\r\nContent-Length: 0\r\n\r\n")?;
    socket.read_to_string(&mut reply)?;
    Ok(serde_json::from_str(
        reply.split("\r\n\r\n").nth(1).unwrap_or_default(),
    )?)
}

/// The key of each request. Key 0 is the one that instances warm up on.
fn keys(
    Options {
        workload,
        requests,
        keys,
        ..
    }: &Options,
) -> Vec<usize> {
    match workload {
        Workload::New | Workload::Known => (1..=*requests).collect(),
        Workload::Zipf => {
            let mut total = 0.0;
            let below: Vec<f64> = (1..=*keys)
                .map(|rank| {
                    total += 1.0 / rank as f64;
                    total
                })
                .collect();
            let mut rng = fastrand::Rng::with_seed(1);
            (0..*requests)
                .map(|_| rng.f64() * total)
                .map(|point| 1 + below.partition_point(|sum| *sum < point))
                .collect()
        }
        _ => vec![0; *requests],
    }
}

pub async fn run(options: Options) -> Result<(), BoxError> {
    let url = format!("http://127.0.0.1:{}", options.port);
    let workload = options.workload;
    let keys = keys(&options);
    let first = instance(&url);
    first.store().create_table().await?;
    let document = weir_document::read(
        if workload == Workload::Flood {
            EMPTY
        } else {
            WITHIN
        }
        .as_bytes(),
    )?;
    Control::new(first.store().clone(), first.clone())
        .apply(&Namespace::default(), document, Apply::default())
        .await?;
    let callers = match workload {
        Workload::Sixteen => (0..16).map(|_| instance(&url)).collect(),
        Workload::Zipf => (0..20).map(|_| instance(&url)).collect(),
        Workload::SixtyFour => vec![instance(&url); 64],
        _ => vec![instance(&url)],
    };
    for caller in &callers {
        acquire(caller, 0).await?;
    }
    for key in keys.iter().filter(|_| workload == Workload::Known) {
        acquire(&first, *key).await?;
    }

    take_bill(options.port)?;
    let began = Instant::now();
    let cpu_before = cpu_seconds()?;
    let call = |(turn, caller): (usize, _)| {
        let own = keys.iter().skip(turn).step_by(callers.len());
        async move {
            let mut answers = vec![];
            for key in own {
                answers.push(acquire(caller, *key).await?);
            }
            Ok::<_, BoxError>(answers)
        }
    };
    let answers = try_join_all(callers.iter().map(|caller| &**caller).enumerate().map(call))
        .await?
        .concat();
    let seconds = began.elapsed().as_secs_f64();
    let cpu = cpu_seconds()? - cpu_before;
    let megabytes = peak_megabytes()?;
    let bill = take_bill(options.port)?;
    if workload == Workload::Warm {
        aggregate(&url).await?;
    }
    let figures = json!({
        "requests": answers.len(),
        "admitted": answers.iter().filter(|(admitted, _)| *admitted).count(),
        "latencies_ms": answers.iter().map(|(_, millis)| (millis * 1000.0).round() / 1000.0).collect::<Vec<_>>(),
        "seconds": seconds,
        "cpu_seconds": cpu,
        "peak_mb": megabytes,
        "bill": bill,
        "usage_bill": take_bill(options.port)?,
    });
    println!("{figures}");
    Ok(())
}

async fn aggregate(url: &str) -> Result<(), BoxError> {
    let aggregator = Aggregator::new(instance(url), "bench".into());
    let mut stream = Endpoint::at(url).stream();
    loop {
        let event = stream.next(BATCH).await?;
        if event.records.is_empty() {
            return Ok(());
        }
        if !aggregator
            .process(event)
            .await
            .response
            .batch_item_failures
            .is_empty()
        {
            return Err("the aggregator failed a batch".into());
        }
    }
}
