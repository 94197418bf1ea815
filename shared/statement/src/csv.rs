//! Statements as CSV. It has no totals, so that a sum of a column counts nothing twice.

use crate::sheet::{Format, Heading, Totals};
use crate::spool::Row;
use crate::units::Units;

const COLUMNS: &str =
    "customer,period_start,period_end,status,entity,resource,unit,amount,is_money,from,to";

pub struct Csv<'a> {
    units: &'a Units,
    bom: bool,
    cell: fn(&str) -> String,
}

impl<'a> Csv<'a> {
    /// `cell` is [`text_cell`], after any escaping that the destination needs.
    pub fn new(units: &'a Units, bom: bool, cell: fn(&str) -> String) -> Self {
        Self { units, bom, cell }
    }
}

impl Format for Csv<'_> {
    fn start(&mut self) -> String {
        header(COLUMNS, self.bom)
    }

    fn heading(&mut self, _: &Heading) -> String {
        String::new()
    }

    fn lines(&mut self, heading: &Heading, rows: &[Row]) -> String {
        let customer = (self.cell)(heading.customer);
        let start = heading.period.start.timestamp();
        let end = heading.period.end.timestamp();
        let status = if heading.open { "open" } else { "closed" };
        let mut text = String::new();
        for row in rows {
            let entity = (self.cell)(&row.entity);
            let resource = (self.cell)(&row.resource);
            let from = row.from.timestamp();
            let to = row.to.timestamp();
            for (unit, amount) in &row.amounts {
                let is_money = self.units.is_money(unit);
                text += &format!(
                    "{customer},{start},{end},{status},{entity},{resource},{unit},{amount},{is_money},{from},{to}\r\n"
                );
            }
        }
        text
    }

    fn totals(&mut self, _: &Totals) -> String {
        String::new()
    }

    fn end(&mut self) -> String {
        String::new()
    }
}

/// The first line. With a byte-order mark, a spreadsheet takes the file for UTF-8.
pub fn header(columns: &str, bom: bool) -> String {
    format!("{}{columns}\r\n", if bom { "\u{feff}" } else { "" })
}

/// A spreadsheet runs a cell that starts like a formula, quoted or not, unless an apostrophe leads it.
/// An id that starts with an apostrophe gains one too, so that no two ids come out alike.
pub fn text_cell(id: &str) -> String {
    let guarded = id
        .trim_start()
        .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠', '\'']);
    format!(
        "\"{}{}\"",
        if guarded { "'" } else { "" },
        id.replace('"', "\"\"")
    )
}
