//! `weir entity erase`.

use weir_control::Erasure;
use weir_rules::Id;

use crate::client::{TableName, Target};
use crate::exit::Failure;
use crate::output::confirm::Confirm;

#[derive(clap::Args)]
pub struct Options {
    id: Id,
    /// Also erase every entity below it
    #[arg(long)]
    children: bool,
    #[command(flatten)]
    confirm: Confirm,
    #[command(flatten)]
    table: TableName,
}

impl Options {
    pub async fn run(self, target: &Target) -> Result<(), Failure> {
        let erasure = Erasure::Entity {
            id: &self.id,
            with_children: self.children,
        };
        let table = target.table(&self.table).await?;
        table.warn_if_no_policy().await;
        crate::erase::run(&table, erasure, &self.confirm).await
    }
}
