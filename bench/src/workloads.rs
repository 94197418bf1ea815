//! The workloads, as Weir runs them. The peers' script runs the same ones.

use serde_json::Value;
use weir::{Limiter, Request};

use crate::clocked;
use crate::error::BoxError;
use crate::figures::{Answer, measure, timed};
use crate::rig::Rig;

/// No workload that runs under these limits reaches them.
pub const WITHIN: &str =
    "limits: { rpm: { rate: 100000/min }, tpm: { rate: 100000000/min, unit: tokens } }";
const EMPTY: &str = "units: [tokens]\nlimits: { rph: { rate: 1/h } }";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Workload {
    /// One caller on one key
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
    /// Ten keys that each send a request every 20 s, with usage
    Spread,
    /// An acquire on three levels and a budget, its settlement and its usage
    Model,
    /// The same, with an idempotency key
    ModelKeyed,
    /// A settlement that gives tokens back to a quiet bucket of 32 shards
    Refund,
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

async fn acquire(limiter: &Limiter, key: usize) -> Result<Answer, BoxError> {
    let request = || Request::new(format!("key-{key}"), "chat").consume("tokens", 100);
    timed(limiter, request).await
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
    let Options { port, requests, .. } = options;
    let figures = match options.workload {
        Workload::Spread => clocked::spread(port, requests).await?,
        Workload::Model => clocked::model(port, requests, false).await?,
        Workload::ModelKeyed => clocked::model(port, requests, true).await?,
        Workload::Refund => clocked::refund(port, requests).await?,
        _ => on_the_real_clock(options).await?,
    };
    println!("{figures}");
    Ok(())
}

async fn on_the_real_clock(options: Options) -> Result<Value, BoxError> {
    let rig = Rig::at(options.port);
    let workload = options.workload;
    let keys = keys(&options);
    let policy = match workload {
        Workload::Flood => EMPTY,
        _ => WITHIN,
    };
    rig.create_table(policy).await?;
    let instances = |count| (0..count).map(|_| rig.instance()).collect::<Result<_, _>>();
    let callers: Vec<Limiter> = match workload {
        Workload::Sixteen => instances(16)?,
        Workload::Zipf => instances(20)?,
        Workload::SixtyFour => vec![rig.instance()?; 64],
        _ => instances(1)?,
    };
    for caller in &callers {
        acquire(caller, 0).await?;
    }
    if workload == Workload::Known {
        let other = rig.instance()?;
        for key in &keys {
            acquire(&other, *key).await?;
        }
    }

    rig.take_bills()?;
    let call = |(turn, caller)| {
        let own = keys.iter().skip(turn).step_by(callers.len());
        async move {
            let mut answers = vec![];
            for key in own {
                answers.push(acquire(caller, *key).await?);
            }
            Ok(answers)
        }
    };
    let mut figures = measure(callers.iter().enumerate().map(call)).await?;
    if matches!(workload, Workload::Warm | Workload::Zipf) {
        rig.usage().catch_up().await?;
    }
    figures["bills"] = rig.take_bills()?;
    Ok(figures)
}
