//! Usage as a table, or under `--json` as the server's rows.

use std::collections::BTreeMap;

use weir_api::{Amount, UsageRow};
use weir_rules::Name;

use super::rows::by_unit;
use super::selection::Selection;
use crate::client::Client;
use crate::exit::Failure;
use crate::list::print_pages;
use crate::output::{Table, grouped, terminal};

pub async fn print(
    client: &Client,
    selection: &Selection,
    unit: Option<&Name>,
) -> Result<(), Failure> {
    let start = selection.start_heading();
    let headings = [start, "ENTITY", "RESOURCE", "UNIT", "DIRECT", "CONSUMED"];
    let mut table = Table::new(&headings, 4..6);
    let mut totals = BTreeMap::<Name, Amount>::new();
    let render = |rows: Vec<UsageRow>| {
        let mut lines = vec![];
        for row in &rows {
            for usage in by_unit(row, unit) {
                *totals.entry(usage.unit.clone()).or_default() += usage.direct;
                lines.push(vec![
                    selection.label(row.start),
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
    let mut pages = selection.pages(client)?;
    print_pages(client, &mut pages, usize::MAX, render).await?;
    if client.json {
        return Ok(());
    }
    let covered = selection.covered(&pages);
    let caveat = covered.caveat();
    if totals.is_empty() {
        return terminal::print_fitted(&format!("No usage {covered}.\n{caveat}"));
    }
    let totals: Vec<_> = totals
        .iter()
        .map(|(unit, total)| format!("{} {unit}", grouped(total)))
        .collect();
    terminal::print_fitted(&format!(
        "\nTotal direct: {}\n{covered}.\nCONSUMED is DIRECT plus what came from children and by counts_toward.\n{caveat}",
        totals.join(", ")
    ))
}
