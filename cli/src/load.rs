//! `weir load`: bounded traffic for the user's own stack, and what came of it.

mod ideal;
mod report;
mod survey;
mod traffic;

use std::io::{stderr, stdout};
use std::process::ExitCode;

use clap::value_parser;
use serde_json::{Value, json};
use weir_rules::{Id, Period, Time};

use crate::client::Target;
use crate::request::Request;
use crate::wording::counted;
use crate::{FAILED, Failure, terminal};
use report::Report;
use traffic::Pace;

const LONGEST: i64 = 10 * Time::MINUTE;

#[derive(clap::Args)]
#[command(
    after_help = "Every admitted request is really charged, and shows in usage: use an entity made for testing.
Ctrl-C stops the run and still reports.

Examples:
  weir load test-user
  weir load test-user chat tokens=500 --rate 50 --for 30s --stack weir
  weir load test-user --keys 100 --rate 200 --json"
)]
pub struct Options {
    #[command(flatten)]
    request: Request,
    /// Requests a second, over all keys, up to 1000
    #[arg(long, default_value_t = 10, value_parser = value_parser!(u32).range(1..=1000))]
    rate: u32,
    /// How long to send, up to 10min
    #[arg(long = "for", value_name = "PERIOD", default_value = "5s", value_parser = length)]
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
        let start = survey::read(&client, &bodies).await?;
        let planned = (self.length.millis().unsigned_abs() * u64::from(self.rate)).div_ceil(1000);
        let (entity, requests) = (&self.request.entity, counted(planned as usize, "request"));
        let who = self.keys.map_or(entity.to_string(), |keys| {
            format!("{entity}-1 to {entity}-{keys}")
        });
        let notice = format!(
            "This really charges {who} in namespace {}: up to {requests}.",
            client.namespace
        );
        terminal::write_lines(stderr(), [notice])?;

        let pace = Pace {
            rate: self.rate,
            planned,
            concurrency: self.concurrency.into(),
        };
        let run = traffic::send(&client, &bodies, pace).await;
        let report = Report::new(run, start);
        if client.json {
            terminal::write_json(stdout(), &serde_json::to_value(&report)?)?;
        } else {
            terminal::write_lines(stdout(), report.lines())?;
        }
        Ok(if report.has_failures() {
            ExitCode::from(FAILED)
        } else {
            ExitCode::SUCCESS
        })
    }

    /// The request of each key.
    fn bodies(&self) -> Result<Vec<Value>, Failure> {
        let weir_rules::Request {
            entity,
            resource,
            consume,
        } = self.request.parse()?;
        let entities: Vec<Id> = match self.keys {
            Some(keys) => (1..=keys)
                .map(|key| format!("{entity}-{key}").parse())
                .collect::<Result<_, _>>()?,
            None => vec![entity],
        };
        Ok(entities
            .iter()
            .map(|entity| json!({"entity": entity, "resource": resource, "consume": consume}))
            .collect())
    }
}

fn length(text: &str) -> Result<Period, Failure> {
    let period: Period = text.parse()?;
    if period.millis() <= LONGEST {
        Ok(period)
    } else {
        Err("a run lasts at most 10min".into())
    }
}
