//! Statements for a person.

use console::Term;
use weir_rules::Time;
use weir_statement::{Format, Heading, Row, Totals, Units};

use crate::output::terminal::{INCOMPLETE, escape};
use crate::output::wrap::{width_of, wrap};
use crate::output::{Table, local_span};

const LINE_HEADINGS: &[&str] = &["ENTITY", "RESOURCE", "UNIT", "AMOUNT", ""];
const TOTAL_HEADINGS: &[&str] = &["TOTAL OF", "UNIT", "AMOUNT"];

pub struct Text<'a> {
    units: &'a Units,
    /// That of the statement in hand.
    table: Option<Table>,
}

impl<'a> Text<'a> {
    pub fn new(units: &'a Units) -> Self {
        Self { units, table: None }
    }
}

impl Format for Text<'_> {
    fn start(&mut self) -> String {
        String::new()
    }

    fn heading(&mut self, heading: &Heading) -> String {
        let mut text = match self.table.replace(Table::new(LINE_HEADINGS, 3..4)) {
            Some(_) => format!("\n{}\n\n", "-".repeat(72)),
            None => String::new(),
        };
        let name = heading.name.map(|name| format!(" ({name})"));
        let title = format!("{}{}", heading.customer, name.unwrap_or_default());
        text += &format!("Statement for {}\n", escape(&title));
        text += &format!("Period {}\n", local_span(&heading.period, &heading.zone));
        text += if heading.open {
            "OPEN: the period has not ended, so these figures can still change.\n"
        } else {
            "Closed.\n"
        };
        if !heading.complete {
            text += &format!("Incomplete: {INCOMPLETE}.\n");
        }
        wrap(&text, width_of(&Term::stdout())) + "\n"
    }

    fn lines(&mut self, heading: &Heading, rows: &[Row]) -> String {
        let units = self.units;
        let lines = rows.iter().flat_map(|row| {
            row.amounts.iter().map(move |(unit, amount)| {
                vec![
                    row.entity.to_string(),
                    row.resource.to_string(),
                    unit.to_string(),
                    units.show(unit, *amount),
                    part_of_period(row, heading),
                ]
            })
        });
        let table = self.table.as_mut();
        table.map(|table| table.page(lines)).unwrap_or_default()
    }

    fn totals(&mut self, totals: &Totals) -> String {
        if totals.by_unit.is_empty() {
            return "No usage.\n".into();
        }
        let of_one = totals
            .by_resource
            .iter()
            .map(|((resource, unit), amount)| (resource.to_string(), unit, amount));
        let of_all = totals
            .by_unit
            .iter()
            .map(|(unit, amount)| ("(all resources)".into(), unit, amount));
        let mut rows: Vec<_> = of_one.collect();
        if rows.iter().any(|row| row.0 != rows[0].0) {
            rows.extend(of_all);
        }
        let rows = rows.into_iter().map(|(resource, unit, amount)| {
            vec![resource, unit.to_string(), self.units.show(unit, *amount)]
        });
        let mut text = format!("\n{}", Table::new(TOTAL_HEADINGS, 2..3).page(rows));
        if !totals.money.is_empty() {
            text += "\n";
        }
        for (unit, amount) in &totals.money {
            text += &format!("Total cost: {} {unit}\n", self.units.show(unit, *amount));
        }
        text
    }

    fn end(&mut self) -> String {
        match self.table {
            Some(_) => String::new(),
            None => "No entity has a record, or any usage in that period.\n".into(),
        }
    }
}

/// When the entity was the customer's, unless that was all along.
fn part_of_period(row: &Row, heading: &Heading) -> String {
    let day = |at: Time| heading.zone.local(at).strftime("%b %-d").to_string();
    match (heading.period.start < row.from, row.to < heading.period.end) {
        (false, false) => String::new(),
        (true, false) => format!("from {}", day(row.from)),
        (false, true) => format!("until {}", day(row.to - 1)),
        (true, true) => format!("{} to {}", day(row.from), day(row.to - 1)),
    }
}
