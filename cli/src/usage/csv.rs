//! Usage as RFC 4180 CSV, one line for each window, bucket and unit.

use weir_aggregation::{UsageRow, Window};
use weir_rules::Name;

use super::by_unit;

pub const HEADER: &str = "start,end,entity,resource,unit,direct,consumed\r\n";

pub fn lines(
    row: &UsageRow,
    unit: &Option<Name>,
    window: Window,
    show: fn(&str) -> String,
) -> String {
    let (start, end) = (row.start.timestamp(), window.end(row.start).timestamp());
    let (entity, resource) = (text(&show(&row.entity)), text(&show(&row.resource)));
    let line = |(unit, direct, consumed)| {
        format!("{start},{end},{entity},{resource},{unit},{direct},{consumed}\r\n")
    };
    by_unit(row, unit).map(line).collect()
}

/// A spreadsheet runs a cell that starts like a formula, quoted or not, unless an apostrophe leads it.
/// An id that starts with an apostrophe gains one too, so that no two ids come out alike.
fn text(id: &str) -> String {
    let guarded = id
        .trim_start()
        .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠', '\'']);
    format!(
        "\"{}{}\"",
        if guarded { "'" } else { "" },
        id.replace('"', "\"\"")
    )
}
