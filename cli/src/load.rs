//! `weir load`: bounded traffic for the user's own stack, and what came of it.

mod balance;
mod baseline;
mod ideal;
mod ideal_limit;
mod report;
mod traffic;

use std::process::ExitCode;

use clap::value_parser;
use weir_api::AcquireBody;
use weir_rules::{Period, Time};

use crate::args::RequestArgs;
use crate::client::Target;
use crate::exit::{FAILED, Failure};
use crate::output::{counted, terminal};
use report::LoadReport;
use traffic::Pace;

const LONGEST: i64 = 10 * Time::MINUTE;

#[derive(clap::Args)]
#[command(
    after_help = "Every admitted request is really charged, and shows in usage: use an entity made for testing.
No lease is settled, so a concurrency limit's slots stay held until its timeout.
Ctrl-C stops the run and still reports.

Examples:
  weir load test-user
  weir load test-user chat tokens=500 --rate 50 --for 30s --stack weir
  weir load test-user --keys 100 --rate 200 --json"
)]
pub struct Options {
    #[command(flatten)]
    request: RequestArgs,
    /// Requests a second, over all keys, up to 1000
    #[arg(long, default_value_t = 10, value_parser = value_parser!(u32).range(1..=1000))]
    rate: u32,
    /// How long to send, up to 10min
    #[arg(long = "for", value_name = "PERIOD", default_value = "5s", value_parser = parse_length)]
    length: Period,
    /// The most requests in flight, up to 512
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = value_parser!(u16).range(1..=512))]
    concurrency: u16,
    /// Charge ENTITY-1 to ENTITY-N in turn, instead of ENTITY, up to 1000
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1000))]
    keys: Option<u16>,
    #[command(flatten)]
    target: Target,
}

impl Options {
    pub async fn run(self) -> Result<ExitCode, Failure> {
        let bodies = self.bodies()?;
        let client = self.target.connect().await?;
        let ideal = baseline::read(&client, &bodies).await?;
        let planned = (self.length.millis().unsigned_abs() * u64::from(self.rate)).div_ceil(1000);
        let entity = &self.request.entity;
        let requests = counted(planned, "request");
        let mut who = self.keys.map_or(entity.to_string(), |keys| {
            format!("{entity}-1 to {entity}-{keys}")
        });
        for other in bodies[0]
            .also
            .iter()
            .filter_map(|also| also.entity.as_ref())
        {
            if other != entity {
                who += &format!(", {other}");
            }
        }
        let notice = format!(
            "This really charges {who} in namespace {}: up to {requests}.",
            client.namespace
        );
        terminal::eprint_lines([notice])?;

        let pace = Pace {
            rate: self.rate,
            planned,
            concurrency: self.concurrency.into(),
        };
        let tally = traffic::send(&client, &bodies, pace).await;
        let report = LoadReport::new(tally, ideal);
        terminal::print_either(client.json, &report, report.lines())?;
        Ok(if report.has_failures() {
            ExitCode::from(FAILED)
        } else {
            ExitCode::SUCCESS
        })
    }

    /// The request of each key.
    fn bodies(&self) -> Result<Vec<AcquireBody>, Failure> {
        let body = self.request.body()?;
        let Some(keys) = self.keys else {
            return Ok(vec![body]);
        };
        let of_key = |key| {
            let entity = format!("{}-{key}", body.entity).parse()?;
            Ok(AcquireBody {
                entity,
                ..body.clone()
            })
        };
        (1..=keys).map(of_key).collect()
    }
}

fn parse_length(text: &str) -> Result<Period, Failure> {
    let period: Period = text.parse()?;
    if period.millis() <= LONGEST {
        Ok(period)
    } else {
        Err("a run lasts at most 10min".into())
    }
}
