//! The `weir` command.

mod client;
mod decide;
mod dev;
mod diff;
mod input;
mod load;
mod operate;
mod policy;
mod repair;
mod request;
mod terminal;
mod usage;
mod wording;

use std::io::{stderr, stdout};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// A message for the user that names the cause.
type Failure = Box<dyn std::error::Error + Send + Sync>;

/// The exit status for a request that Weir refuses.
const REFUSED: u8 = 1;
/// The exit status for bad input and failures.
const FAILED: u8 = 2;

const AFTER_HELP: &str = "Examples:
  weir dev --policy policy.yaml
  weir acquire key-1 chat tokens=500
  weir policy apply policy.yaml --stack weir

Exit status: 0 done or allowed, 1 refused, 2 failed.";

/// A serverless rate limiter on DynamoDB.
#[derive(Parser)]
#[command(name = "weir", version, after_help = AFTER_HELP)]
enum Command {
    /// Run Weir on this machine, with an embedded DynamoDB and no authentication
    Dev(dev::Options),
    #[command(flatten)]
    Decide(decide::Command),
    /// Check, apply and roll back policies
    #[command(subcommand)]
    Policy(policy::Command),
    #[command(flatten)]
    Operate(operate::Command),
    /// Show usage as a table, CSV or a chart
    Usage(usage::Options),
    /// Show the heaviest entities
    Top(usage::Top),
    /// Send a bounded load of real requests, and report latency and accuracy
    Load(load::Options),
    /// Count the usage in stream records that the aggregator gave up or skipped
    RepairUsage(repair::Options),
    /// Print a script that completes weir's commands in a shell
    #[command(
        after_help = "Examples:\n  source <(weir completions bash)\n  weir completions fish | source"
    )]
    Completions { shell: clap_complete::Shell },
}

#[tokio::main]
async fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Dev(options) => dev::run(options).await.map(|()| ExitCode::SUCCESS),
        Command::Decide(command) => decide::run(command).await,
        Command::Policy(command) => policy::run(command).await,
        Command::Operate(command) => operate::run(command).await,
        Command::Usage(options) => options.run().await.map(|()| ExitCode::SUCCESS),
        Command::Top(options) => options.run().await.map(|()| ExitCode::SUCCESS),
        Command::Load(options) => options.run().await,
        Command::RepairUsage(options) => options.run().await.map(|()| ExitCode::SUCCESS),
        Command::Completions { shell } => completions(shell),
    };
    outcome.unwrap_or_else(|failure| {
        // Unlike `eprintln!`, this cannot panic on a closed pipe.
        let _ = terminal::write_lines(
            stderr(),
            format!("error: {failure}").lines().map(String::from),
        );
        ExitCode::from(FAILED)
    })
}

fn completions(shell: clap_complete::Shell) -> Result<ExitCode, Failure> {
    // `generate` panics if it cannot write.
    let mut script = vec![];
    clap_complete::generate(shell, &mut Command::command(), "weir", &mut script);
    terminal::write(stdout(), &String::from_utf8(script)?)?;
    Ok(ExitCode::SUCCESS)
}
