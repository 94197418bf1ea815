//! The `weir` command.

mod dev;
mod policy;
mod terminal;
mod wording;

use std::process::ExitCode;

use clap::Parser;

/// A message for the user that names the cause.
type Failure = Box<dyn std::error::Error + Send + Sync>;

/// The exit status for bad input and failures. 1 is kept for a request that Weir refuses.
const FAILED: u8 = 2;

/// A serverless rate limiter on DynamoDB.
#[derive(Parser)]
#[command(name = "weir", version)]
enum Command {
    /// Run Weir on this machine, with an embedded DynamoDB and no authentication
    Dev(dev::Options),
    /// Work with policy files
    #[command(subcommand)]
    Policy(policy::Command),
}

#[tokio::main]
async fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Dev(options) => dev::run(options).await.map(|()| ExitCode::SUCCESS),
        Command::Policy(command) => policy::run(command),
    };
    outcome.unwrap_or_else(|failure| {
        eprintln!("error: {failure}");
        ExitCode::from(FAILED)
    })
}
