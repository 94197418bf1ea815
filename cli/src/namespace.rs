//! `weir namespace`.

mod delete;
mod list;

use crate::exit::Failure;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the namespaces that have a policy, with their revision and last change
    List(list::Options),
    /// Remove all that a namespace has: its policy, entities, balances, usage and audit
    Delete(delete::Options),
}

impl Command {
    pub async fn run(self) -> Result<(), Failure> {
        match self {
            Self::Delete(options) => options.run().await,
            Self::List(options) => options.run().await,
        }
    }
}
