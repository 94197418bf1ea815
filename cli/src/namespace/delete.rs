//! `weir namespace delete`.

use weir_control::Erasure;
use weir_rules::Namespace;

use crate::client::{TableName, Target};
use crate::exit::Failure;
use crate::output::confirm::Confirm;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  weir namespace delete staging --stack weir")]
pub struct Options {
    /// The namespace to delete. --namespace and WEIR_NAMESPACE play no part
    name: Namespace,
    #[command(flatten)]
    confirm: Confirm,
    #[command(flatten)]
    table: TableName,
    #[command(flatten)]
    target: Target,
}

impl Options {
    pub async fn run(self) -> Result<(), Failure> {
        let mut table = self.target.table(&self.table).await?;
        table.namespace = self.name;
        crate::erase::run(&table, Erasure::Namespace, &self.confirm).await
    }
}
