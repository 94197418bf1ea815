//! Usage as a table, or under `--json` as the server's rows.

use std::collections::BTreeMap;

use weir_api::{Amount, UsageRow};
use weir_rules::Name;

use super::rows::{by_unit, label};
use super::selection::Selection;
use crate::client::Client;
use crate::exit::Failure;
use crate::list::print_list;
use crate::output::{Table, grouped, terminal};

const HEADINGS: &[&str] = &[
    "START (UTC)",
    "ENTITY",
    "RESOURCE",
    "UNIT",
    "DIRECT",
    "CONSUMED",
];

pub async fn print(
    client: &Client,
    selection: &Selection,
    unit: Option<&Name>,
) -> Result<(), Failure> {
    let mut table = Table::new(HEADINGS, 4..6);
    let mut totals = BTreeMap::<Name, Amount>::new();
    let render = |rows: Vec<UsageRow>| {
        let mut lines = vec![];
        for row in &rows {
            for usage in by_unit(row, unit) {
                *totals.entry(usage.unit.clone()).or_default() += usage.direct;
                lines.push(vec![
                    label(row.start, selection.window),
                    row.entity.to_string(),
                    row.resource.to_string(),
                    usage.unit.to_string(),
                    grouped(usage.direct),
                    grouped(usage.consumed),
                ]);
            }
        }
        table.page(lines)
    };
    print_list(client, selection.request()?, usize::MAX, render).await?;
    if client.json {
        return Ok(());
    }
    if totals.is_empty() {
        return terminal::print(&format!("No usage {selection}.\n"));
    }
    let totals: Vec<_> = totals
        .iter()
        .map(|(unit, total)| format!("{} {unit}", grouped(total)))
        .collect();
    terminal::print(&format!(
        "\nTotal direct: {} {selection}.\nCONSUMED is DIRECT plus what came from children and by counts_toward.\n",
        totals.join(", ")
    ))
}
