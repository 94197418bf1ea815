//! Statements as JSON, written a piece at a time.

use serde::Serialize;
use weir_api::Amount;
use weir_rules::{Id, Name, Time};
use weir_statement::{Format, Heading, Row, Totals};

use crate::output::terminal::escape_json;

pub struct Json {
    /// A list of statements, rather than one.
    is_list: bool,
    is_first_statement: bool,
    is_first_line: bool,
}

#[derive(Serialize)]
struct Line<'a> {
    entity: &'a Id,
    resource: &'a Id,
    unit: &'a Name,
    amount: Amount,
    from: Time,
    to: Time,
}

#[derive(Serialize)]
struct ResourceTotal<'a> {
    resource: &'a Id,
    unit: &'a Name,
    amount: Amount,
}

impl Json {
    pub fn new(is_list: bool) -> Self {
        Self {
            is_list,
            is_first_statement: true,
            is_first_line: true,
        }
    }
}

impl Format for Json {
    fn start(&mut self) -> String {
        if self.is_list { "{\"items\": [\n" } else { "" }.into()
    }

    fn heading(&mut self, heading: &Heading) -> String {
        self.is_first_line = true;
        format!(
            "{}{{\"entity\": {}, \"name\": {}, \"from\": {}, \"to\": {}, \"tz\": {}, \"open\": {}, \"complete\": {},\n \"lines\": [",
            separator(&mut self.is_first_statement, ",\n"),
            json(heading.customer),
            json(&heading.name),
            json(&heading.period.start),
            json(&heading.period.end),
            json(&heading.zone),
            heading.open,
            heading.complete,
        )
    }

    fn lines(&mut self, _: &Heading, rows: &[Row]) -> String {
        let mut text = String::new();
        for row in rows {
            for (unit, amount) in &row.amounts {
                let line = Line {
                    entity: &row.entity,
                    resource: &row.resource,
                    unit,
                    amount: *amount,
                    from: row.from,
                    to: row.to,
                };
                text += separator(&mut self.is_first_line, ",");
                text += &format!("\n  {}", json(&line));
            }
        }
        text
    }

    fn totals(&mut self, totals: &Totals) -> String {
        let resources: Vec<_> = totals
            .by_resource
            .iter()
            .map(|((resource, unit), amount)| ResourceTotal {
                resource,
                unit,
                amount: *amount,
            })
            .collect();
        format!(
            "],\n \"resources\": {},\n \"totals\": {},\n \"money\": {}}}",
            json(&resources),
            json(&totals.by_unit),
            json(&totals.money),
        )
    }

    fn end(&mut self) -> String {
        if self.is_list { "\n]}\n" } else { "\n" }.into()
    }
}

fn separator(is_first: &mut bool, between: &'static str) -> &'static str {
    if std::mem::take(is_first) {
        ""
    } else {
        between
    }
}

fn json(value: &impl Serialize) -> String {
    escape_json(&serde_json::to_string(value).expect("every key here is text"))
}
