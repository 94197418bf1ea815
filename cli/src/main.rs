//! The `weir` command.

mod dev;

use std::process::ExitCode;

use clap::Parser;

/// A message for the user that names the cause.
type Failure = Box<dyn std::error::Error + Send + Sync>;

/// A serverless rate limiter on DynamoDB.
#[derive(Parser)]
#[command(name = "weir", version)]
enum Command {
    /// Run Weir on this machine, with an embedded DynamoDB and no authentication
    Dev(dev::Options),
}

#[tokio::main]
async fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Dev(options) => dev::run(options).await,
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            eprintln!("error: {failure}");
            ExitCode::FAILURE
        }
    }
}
