//! `weir policy`.

mod apply;
mod compare;
mod history;
mod remote;
mod rollback;
mod test;
mod validate;

use std::{path::PathBuf, process::ExitCode};

use crate::args::file;
use crate::client::Target;
use crate::exit::Failure;
use apply::ApplyArgs;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check a policy file offline, and say what its limits mean. Exits 0 if it is valid, and 2 if not
    Validate(validate::Options),
    /// Run scenarios against a policy file, offline. Exits 1 if one fails, and 2 on a mistake in either file
    #[command(after_help = "Example:
  weir policy test policy.yaml tests.yaml

where tests.yaml has:
  a burst is cut off:
    - { acquire: ada, resource: chat, times: 61, admitted: 60, by: rpm }
    - wait: 30s
    - { balance: ada, resource: chat, remaining: { rpm: 30 } }")]
    Test(test::Options),
    /// Show what applying a policy file would change
    #[command(after_help = "Example:\n  weir policy plan policy.yaml --stack weir")]
    Plan(FileOptions),
    /// Make a file the namespace's policy
    #[command(after_help = "Examples:
  weir policy apply policy.yaml
  weir policy apply policy.yaml --stack weir --if-revision 7 --prune")]
    Apply(FileOptions),
    /// Show what differs between two revisions or files
    Diff(compare::Options),
    /// Print the policy, as JSON that apply accepts
    #[command(after_help = "Examples:\n  weir policy get > policy.json\n  weir policy get 6")]
    Get {
        /// A revision as it was applied [default: the policy as it now stands]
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
    /// Undo what differs from an earlier revision, and keep edits to entities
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
        args: ApplyArgs,
        #[command(flatten)]
        target: Target,
    },
}

#[derive(clap::Args)]
pub struct FileOptions {
    /// The policy, in YAML or JSON; - reads standard input
    file: PathBuf,
    #[command(flatten)]
    args: ApplyArgs,
    #[command(flatten)]
    target: Target,
}

impl Command {
    pub async fn run(self) -> Result<ExitCode, Failure> {
        match self {
            Self::Validate(options) => return options.run(),
            Self::Test(options) => return options.run().await,
            Self::Plan(options) => options.run(true).await?,
            Self::Apply(options) => options.run(false).await?,
            Self::Diff(options) => options.run().await?,
            Self::Get { revision, target } => {
                history::get(&target.connect().await?, revision).await?
            }
            Self::History { limit, target } => {
                history::list(&target.connect().await?, limit as usize).await?
            }
            Self::Rollback {
                revision,
                dry_run,
                args,
                target,
            } => {
                rollback::run(&target.connect().await?, revision, args, dry_run).await?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl FileOptions {
    async fn run(self, dry_run: bool) -> Result<(), Failure> {
        apply::file(&self.target, &self.file, self.args, dry_run).await
    }
}
