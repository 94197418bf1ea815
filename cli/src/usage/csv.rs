//! Usage as RFC 4180 CSV, one line for each window, bucket and unit.

use std::io::{IsTerminal, stdout};

use weir_api::UsageRow;
use weir_rules::Name;

use super::rows::{UnitUsage, by_unit};
use super::selection::Selection;
use crate::client::Client;
use crate::exit::Failure;
use crate::list::print_list;
use crate::output::terminal::escape;

const HEADER: &str = "start,end,entity,resource,unit,direct,consumed\r\n";

pub async fn print(
    client: &Client,
    selection: &Selection,
    unit: Option<&Name>,
) -> Result<(), Failure> {
    // A file gets each id as it is.
    let show = if stdout().is_terminal() {
        escape
    } else {
        str::to_owned
    };
    let mut header = Some(HEADER);
    let render = |rows: Vec<UsageRow>| {
        let mut text = header.take().unwrap_or_default().to_owned();
        for row in &rows {
            let start = row.start.timestamp();
            let end = selection.window.end(row.start).timestamp();
            let entity = text_cell(&show(&row.entity));
            let resource = text_cell(&show(&row.resource));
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
    print_list(client, selection.request()?, usize::MAX, render).await?;
    Ok(())
}

/// A spreadsheet runs a cell that starts like a formula, quoted or not, unless an apostrophe leads it.
/// An id that starts with an apostrophe gains one too, so that no two ids come out alike.
fn text_cell(id: &str) -> String {
    let guarded = id
        .trim_start()
        .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠', '\'']);
    format!(
        "\"{}{}\"",
        if guarded { "'" } else { "" },
        id.replace('"', "\"\"")
    )
}
