//! Statements as CSV. It has no totals, so that a sum of a column counts nothing twice.

use super::sheet::{Format, Heading, Totals};
use super::spool::Row;
use super::units::Units;
use crate::output::csv::{header, text_cell};

const COLUMNS: &str =
    "customer,period_start,period_end,status,entity,resource,unit,amount,is_money,from,to";

pub struct Csv<'a> {
    units: &'a Units,
    bom: bool,
}

impl<'a> Csv<'a> {
    pub fn new(units: &'a Units, bom: bool) -> Self {
        Self { units, bom }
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
        let customer = text_cell(heading.customer);
        let start = heading.period.start.timestamp();
        let end = heading.period.end.timestamp();
        let status = if heading.open { "open" } else { "closed" };
        let mut text = String::new();
        for row in rows {
            let entity = text_cell(&row.entity);
            let resource = text_cell(&row.resource);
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
