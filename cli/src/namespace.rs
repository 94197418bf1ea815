//! `weir namespace`.

mod list;

use crate::exit::Failure;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the namespaces that have a policy, with their revision and last change
    List(list::Options),
}

impl Command {
    pub async fn run(self) -> Result<(), Failure> {
        match self {
            Self::List(options) => options.run().await,
        }
    }
}
