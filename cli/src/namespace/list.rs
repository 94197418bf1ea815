//! `weir namespace list`.

use serde_json::json;
use weir_api::{ApiRequest, NamespaceRow, Route};
use weir_rules::Zone;

use crate::client::{Pages, TableName, Target};
use crate::exit::Failure;
use crate::output::{Table, local_minute, progress, terminal};

const HEADINGS: &[&str] = &["NAMESPACE", "REVISION", "CHANGED (UTC)", "ACTION", "BY"];

#[derive(clap::Args)]
#[command(
    after_help = "A policy that version 0.1 applied is listed once it has been read or applied \
again, or after one --scan. On weir dev, the table is always scanned.

Examples:
  weir namespace list --stack weir
  weir namespace list --stack weir --scan"
)]
pub struct Options {
    /// Read the whole table, which also finds namespaces that have only blocks or entities
    #[arg(long)]
    scan: bool,
    #[command(flatten)]
    table: TableName,
    #[command(flatten)]
    target: Target,
}

impl Options {
    pub async fn run(self) -> Result<(), Failure> {
        let (mut rows, as_json) = self.rows().await?;
        rows.retain(|row| self.scan || row.revision > 0);
        if as_json {
            terminal::print_json(&json!({"items": rows}))
        } else if rows.is_empty() {
            terminal::print("No namespace with a policy was found.\n")
        } else {
            terminal::print(&Table::new(HEADINGS, 1..2).page(rows.into_iter().map(cells)))
        }
    }

    /// And whether the user asked for JSON.
    async fn rows(&self) -> Result<(Vec<NamespaceRow>, bool), Failure> {
        let table = if self.scan {
            Some(self.target.table(&self.table).await?)
        } else {
            self.target.table_of_dev().await
        };
        if let Some(table) = table {
            let scan = weir_control::scan_namespaces(&table.store);
            return Ok((progress::timed("Scanning", scan).await?, table.json));
        }
        let client = self.target.connect().await?;
        let pages = Pages::new(&client, ApiRequest::new(Route::Namespaces));
        Ok((pages.take(usize::MAX).await?, client.json))
    }
}

fn cells(row: NamespaceRow) -> Vec<String> {
    let revision = match row.revision {
        0 => "no policy".into(),
        revision => revision.to_string(),
    };
    let change = match row.last_change {
        Some(change) => [
            local_minute(change.at, &Zone::default()),
            change.action,
            change.principal,
        ],
        None => ["-"; 3].map(String::from),
    };
    [row.name.to_string(), revision]
        .into_iter()
        .chain(change)
        .collect()
}
