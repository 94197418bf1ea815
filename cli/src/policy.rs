//! `weir policy`.

mod apply;
mod file;
mod history;
mod overview;
mod remote;
mod validate;

use std::{path::PathBuf, process::ExitCode};

use crate::{Failure, client::Target};
use apply::Flags;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check a policy file offline, and say what its limits mean. Exits 0 if it is valid, and 2 if not
    Validate(validate::Options),
    /// Show what applying a policy file would change
    #[command(after_help = "Example:\n  weir policy plan policy.yaml --stack weir")]
    Plan(FileOptions),
    /// Make a file the namespace's policy
    #[command(after_help = "Examples:
  weir policy apply policy.yaml
  weir policy apply policy.yaml --stack weir --if-revision 7 --prune")]
    Apply(FileOptions),
    /// Print the policy, as JSON that apply accepts
    #[command(after_help = "Examples:\n  weir policy get > policy.json\n  weir policy get 6")]
    Get {
        /// An earlier revision [default: the one in force]
        revision: Option<u64>,
        #[command(flatten)]
        target: Target,
    },
    /// List who applied each revision, newest first
    #[command(after_help = "Example:\n  weir policy history --limit 5")]
    History {
        /// The most entries to show
        #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
        limit: u32,
        #[command(flatten)]
        target: Target,
    },
    /// Apply an earlier revision again, as a new one
    #[command(after_help = "Examples:
  weir policy rollback --dry-run
  weir policy rollback
  weir policy rollback 6 --prune")]
    Rollback {
        /// The revision to restore [default: the one before that in force]
        revision: Option<u64>,
        /// Only show what would change
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        flags: Flags,
        #[command(flatten)]
        target: Target,
    },
}

#[derive(clap::Args)]
pub struct FileOptions {
    /// The policy, in YAML or JSON; - reads standard input
    file: PathBuf,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    target: Target,
}

pub async fn run(command: Command) -> Result<ExitCode, Failure> {
    match command {
        Command::Validate(options) => return validate::run(&options),
        Command::Plan(FileOptions {
            file,
            flags,
            target,
        }) => apply::file(&target, &file, flags, true).await?,
        Command::Apply(FileOptions {
            file,
            flags,
            target,
        }) => apply::file(&target, &file, flags, false).await?,
        Command::Get { revision, target } => {
            history::get(&target.connect().await?, revision).await?
        }
        Command::History { limit, target } => {
            history::list(&target.connect().await?, limit as usize).await?
        }
        Command::Rollback {
            revision,
            dry_run,
            flags,
            target,
        } => {
            apply::rollback(&target.connect().await?, revision, flags, dry_run).await?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
