//! One customer's statement, in any format: a heading, lines and totals.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::Range;

use weir_api::{Amount, UnitAmounts};
use weir_rules::{Id, Name, Time, Zone};

use crate::spool::Row;
use crate::units::Units;

/// A table aligns this many rows at a time.
const ROWS_AT_ONCE: usize = 1000;

pub struct Heading<'a> {
    pub customer: &'a Id,
    pub name: Option<&'a str>,
    pub period: Range<Time>,
    pub zone: Zone,
    /// The period has not ended.
    pub open: bool,
    pub complete: bool,
}

#[derive(Default)]
pub struct Totals {
    pub by_resource: BTreeMap<(Id, Name), Amount>,
    pub by_unit: UnitAmounts,
    /// The part of `by_unit` that prices are paid in.
    pub money: UnitAmounts,
}

/// Each method gives escaped text.
pub trait Format {
    /// Before the first statement.
    fn start(&mut self) -> String;
    fn heading(&mut self, heading: &Heading) -> String;
    fn lines(&mut self, heading: &Heading, rows: &[Row]) -> String;
    fn totals(&mut self, totals: &Totals) -> String;
    /// After the last statement.
    fn end(&mut self) -> String;
}

pub fn write(
    heading: &Heading,
    mut rows: impl Iterator<Item = io::Result<Row>>,
    units: &Units,
    format: &mut dyn Format,
    out: &mut impl Write,
) -> io::Result<()> {
    out.write_all(format.heading(heading).as_bytes())?;
    let mut totals = Totals::default();
    loop {
        let some = rows.by_ref().take(ROWS_AT_ONCE);
        let some = some.collect::<io::Result<Vec<_>>>()?;
        if some.is_empty() {
            return out.write_all(format.totals(&totals).as_bytes());
        }
        some.iter().for_each(|row| totals.add(row, units));
        out.write_all(format.lines(heading, &some).as_bytes())?;
    }
}

impl Totals {
    fn add(&mut self, row: &Row, units: &Units) {
        for (unit, amount) in &row.amounts {
            let key = (row.resource.clone(), unit.clone());
            *self.by_resource.entry(key).or_default() += *amount;
            *self.by_unit.entry(unit.clone()).or_default() += *amount;
            if units.is_money(unit) {
                *self.money.entry(unit.clone()).or_default() += *amount;
            }
        }
    }
}
