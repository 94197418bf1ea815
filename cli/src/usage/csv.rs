//! Usage as RFC 4180 CSV, one line for each window, bucket and unit.

use weir_api::UsageRow;
use weir_rules::Name;
use weir_statement::csv::header;

use super::rows::{UnitUsage, by_unit};
use super::selection::Selection;
use crate::client::Client;
use crate::exit::Failure;
use crate::list::print_pages;
use crate::output::csv::text_cell;
use crate::output::terminal;

const COLUMNS: &str = "start,end,entity,resource,unit,direct,consumed";

pub async fn print(
    client: &Client,
    selection: &Selection,
    unit: Option<&Name>,
    bom: bool,
) -> Result<(), Failure> {
    let mut header = Some(header(COLUMNS, bom));
    let render = |rows: Vec<UsageRow>| {
        let mut text = header.take().unwrap_or_default();
        for row in &rows {
            let start = row.start.timestamp();
            let end = selection.end_of(row).timestamp();
            let entity = text_cell(&row.entity);
            let resource = text_cell(&row.resource);
            for UnitUsage {
                unit,
                direct,
                consumed,
            } in by_unit(row, unit)
            {
                text +=
                    &format!("{start},{end},{entity},{resource},{unit},{direct},{consumed}\r\n");
            }
        }
        text
    };
    let mut pages = selection.pages(client)?;
    print_pages(client, &mut pages, usize::MAX, render).await?;

    // A CSV has no place for these.
    let covered = selection.covered(&pages);
    let widened = (covered.range != selection.range).then(|| format!("Usage {covered}."));
    let incomplete = (!covered.complete).then(|| format!("warning: {}", terminal::INCOMPLETE));
    terminal::eprint_lines(widened.into_iter().chain(incomplete))
}
