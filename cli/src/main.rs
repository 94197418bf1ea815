//! The `weir` command.
//!
//! Each command, or family of commands, is a module: `decide`, `policy`, `operate`, `usage`, `statement`, `load`,
//! `transfer`, `repair`, `dev`, `serve` and `console`. They build on the other modules, and never on each other.

mod args;
mod client;
mod clock;
mod common_options;
mod console;
mod decide;
mod dev;
mod diff;
mod erase;
mod exit;
mod gate;
mod list;
mod load;
mod namespace;
mod operate;
mod output;
mod policy;
mod repair;
mod serve;
mod statement;
mod stop;
mod transfer;
mod usage;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use weir_words::json;

use exit::{FAILED, Failure};
use output::terminal;

const AFTER_HELP: &str = "Examples:
  weir dev --policy policy.yaml
  weir acquire key-1 chat tokens=500
  weir policy apply policy.yaml --stack weir

Exit status: 0 done or allowed, 1 refused, 2 failed.";

/// A serverless rate limiter on DynamoDB.
#[derive(Parser)]
#[command(name = "weir", version, after_help = AFTER_HELP, max_term_width = 80)]
enum Command {
    /// Run Weir on this machine, with an embedded DynamoDB and no authentication
    Dev(dev::Options),
    /// Serve the API from this process, on a deployed stack's table
    Serve(serve::Options),
    /// Serve the web console on this machine, for a deployed stack
    Console(console::Options),
    #[command(flatten)]
    Decide(decide::Command),
    /// Check, apply and roll back policies
    #[command(subcommand)]
    Policy(policy::Command),
    #[command(flatten)]
    Operate(operate::Command),
    /// List and delete namespaces
    #[command(subcommand)]
    Namespace(namespace::Command),
    /// Show usage as a table, CSV or a chart
    Usage(usage::Options),
    /// Show the heaviest entities, or the most refused
    Top(usage::TopOptions),
    /// Show what a customer and its children used in a billing period
    Statement(statement::Options),
    /// Send a bounded load of real requests, and report latency and accuracy
    Load(load::Options),
    /// Write a namespace to a file: its policy, entities, balances and usage
    Export(transfer::Export),
    /// Fill an unused namespace from such a file
    Import(transfer::Import),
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
    let command = parse().unwrap_or_else(|said| said.exit());
    run(command).await.unwrap_or_else(|failure| {
        let message = format!("error: {failure}");
        let _ = terminal::eprint_lines(message.lines().map(String::from));
        ExitCode::from(FAILED)
    })
}

fn definition() -> clap::Command {
    common_options::declare(Command::command())
}

fn parse() -> Result<Command, clap::Error> {
    let definition = definition();
    let words = common_options::move_behind_command(&definition, std::env::args_os());
    Command::from_arg_matches(&definition.try_get_matches_from(words)?)
}

async fn run(command: Command) -> Result<ExitCode, Failure> {
    match command {
        Command::Decide(command) => return command.run().await,
        Command::Policy(command) => return command.run().await,
        Command::Operate(command) => return command.run().await,
        Command::Load(options) => return options.run().await,
        Command::Dev(options) => dev::run(options).await?,
        Command::Serve(options) => options.run().await?,
        Command::Console(options) => options.run().await?,
        Command::Namespace(command) => command.run().await?,
        Command::Usage(options) => options.run().await?,
        Command::Top(options) => options.run().await?,
        Command::Statement(options) => options.run().await?,
        Command::Export(options) => options.run().await?,
        Command::Import(options) => options.run().await?,
        Command::RepairUsage(options) => options.run().await?,
        Command::Completions { shell } => print_completions(shell)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn print_completions(shell: clap_complete::Shell) -> Result<(), Failure> {
    // `generate` panics if it cannot write.
    let mut script = vec![];
    clap_complete::generate(shell, &mut definition(), "weir", &mut script);
    terminal::print(&String::from_utf8(script)?)
}
