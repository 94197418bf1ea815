//! `weir usage` and `weir top`.

mod chart;
mod csv;
mod range;
mod top;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, IsTerminal};
use std::{fmt, ops::ControlFlow};

use weir_aggregation::{UsageRow, Window};
use weir_rules::{Id, Name, Time};

use crate::client::{Client, Target};
use crate::operate::{Progress, Table, figure, filter, list, print};
use crate::{Failure, terminal::safe};
pub use top::Top;

#[derive(clap::Args)]
#[command(
    after_help = "DIRECT is what the entity itself asked of the resource: add these up.
CONSUMED also holds what came from its children and by counts_toward, so a sum of it counts twice.
The range is the last 31 days unless you name one, and widens to whole windows. Refused requests are not usage.

Examples:
  weir usage acme chat --last 1d
  weir usage --month 2027-03 --csv > march.csv
  weir usage --chart --unit tokens --last 14d"
)]
pub struct Options {
    /// Only this entity
    entity: Option<Id>,
    /// Only this resource
    #[arg(value_name = "RESOURCE", conflicts_with = "resource")]
    of_resource: Option<Id>,
    /// Only this resource, for every entity
    #[arg(long)]
    resource: Option<Id>,
    /// Only this unit [default: all, and requests in a chart]
    #[arg(long, conflicts_with = "json")]
    unit: Option<Name>,
    /// hour, day or month, in UTC [default: hour up to 2 days, month for --month, or else day]
    #[arg(long)]
    window: Option<Window>,
    #[command(flatten)]
    range: range::Range,
    /// Print CSV
    #[arg(long, conflicts_with_all = ["json", "chart"])]
    csv: bool,
    /// Draw one unit over time
    #[arg(long, conflicts_with = "json")]
    chart: bool,
    #[command(flatten)]
    target: Target,
}

impl Options {
    pub async fn run(self) -> Result<(), Failure> {
        let client = self.target.connect().await?;
        let (from, to) = self.range.bounds(&client, 31 * Time::DAY).await?;
        let window = self.window.unwrap_or(match to - from {
            _ if self.range.month.is_some() && !self.chart => Window::Month,
            length if length <= 2 * Time::DAY => Window::Hour,
            _ => Window::Day,
        });
        let asked = Asked::new(
            self.entity,
            self.of_resource.or(self.resource),
            window,
            from,
            to,
        );
        match (self.chart, self.csv) {
            (true, _) => as_chart(&client, &asked, self.unit.unwrap_or_else(Name::requests)).await,
            (_, true) => as_csv(&client, &asked, self.unit).await,
            _ => as_table(&client, &asked, self.unit).await,
        }
    }
}

async fn as_table(client: &Client, asked: &Asked, unit: Option<Name>) -> Result<(), Failure> {
    let mut table = Table::new(
        &[
            "START (UTC)",
            "ENTITY",
            "RESOURCE",
            "UNIT",
            "DIRECT",
            "CONSUMED",
        ],
        4..6,
    );
    let mut totals = BTreeMap::<Name, i128>::new();
    let render = |rows: Vec<UsageRow>| {
        let mut lines = vec![];
        for row in &rows {
            for (unit, direct, consumed) in by_unit(row, &unit) {
                *totals.entry(unit.clone()).or_default() += direct;
                let (start, entity, resource) =
                    (label(row.start, asked.window), &row.entity, &row.resource);
                let names = [&*start, entity, resource, unit].map(String::from);
                lines.push(
                    names
                        .into_iter()
                        .chain([figure(direct), figure(consumed)])
                        .collect(),
                );
            }
        }
        table.page(lines)
    };
    list(client, "usage", &asked.query(), usize::MAX, render).await?;
    let totals: Vec<_> = totals
        .iter()
        .map(|(unit, total)| format!("{} {unit}", figure(*total)))
        .collect();
    match &totals[..] {
        _ if client.json => Ok(()),
        [] => print(&format!("No usage {asked}.\n")),
        _ => print(&format!(
            "\nTotal direct: {} {asked}.\nCONSUMED is DIRECT plus what came from children and by counts_toward.\n",
            totals.join(", ")
        )),
    }
}

async fn as_csv(client: &Client, asked: &Asked, unit: Option<Name>) -> Result<(), Failure> {
    // A file gets each id as it is.
    let show = if io::stdout().is_terminal() {
        safe
    } else {
        str::to_owned
    };
    let mut header = csv::HEADER;
    let render = |rows: Vec<UsageRow>| {
        let lines = rows
            .iter()
            .map(|row| csv::lines(row, &unit, asked.window, show));
        std::iter::once(std::mem::take(&mut header).to_owned())
            .chain(lines)
            .collect()
    };
    list(client, "usage", &asked.query(), usize::MAX, render)
        .await
        .map(drop)
}

async fn as_chart(client: &Client, asked: &Asked, unit: Name) -> Result<(), Failure> {
    // Over more than one bucket, only `direct` adds up.
    let one_bucket = asked.entity.is_some() && asked.resource.is_some();
    let mut totals = BTreeMap::<Time, i128>::new();
    let add = |row: UsageRow| {
        if let Some(amount) = if one_bucket {
            &row.consumed
        } else {
            &row.direct
        }
        .get(&unit)
        {
            *totals.entry(row.start).or_default() += amount;
        }
        Ok(())
    };
    asked.each_row(client, add).await?;
    let (measure, total) = (
        if one_bucket { "consumed" } else { "direct" },
        figure(totals.values().sum::<i128>()),
    );
    let bars = chart::draw(&totals, asked.window) + if totals.is_empty() { "" } else { "\n" };
    let hint = if asked.entity.is_some() && !one_bucket {
        "Name a resource to count its children too.\n"
    } else {
        ""
    };
    print(&format!(
        "{bars}Total {measure}: {total} {unit} {asked}.\n{hint}"
    ))
}

/// A query, with its range in whole windows as the server takes it.
struct Asked {
    entity: Option<Id>,
    resource: Option<Id>,
    window: Window,
    from: Time,
    to: Time,
}

impl Asked {
    fn new(entity: Option<Id>, resource: Option<Id>, window: Window, from: Time, to: Time) -> Self {
        Self {
            entity,
            resource,
            window,
            from: window.start(from),
            to: window.end(to - 1),
        }
    }

    fn query(&self) -> Vec<(&'static str, String)> {
        let range = [
            ("window", self.window.to_string()),
            ("from", self.from.to_string()),
            ("to", self.to.to_string()),
        ];
        range
            .into_iter()
            .chain(filter("entity", &self.entity))
            .chain(filter("resource", &self.resource))
            .collect()
    }

    async fn each_row(
        &self,
        client: &Client,
        mut add: impl FnMut(UsageRow) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let (mut progress, mut count, mut outcome) = (Progress::default(), 0, Ok(()));
        let each = |items: Vec<_>| {
            count += items.len();
            progress.show(count);
            outcome = items
                .into_iter()
                .try_for_each(|item| add(serde_json::from_value(item)?));
            if outcome.is_ok() {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        };
        client.pages("usage", &self.query(), each).await?;
        outcome
    }
}

impl fmt::Display for Asked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "from {} to {} UTC",
            label(self.from, Window::Hour),
            label(self.to, Window::Hour)
        )
    }
}

/// Each unit, or just the wanted one, with its direct and consumed amounts.
fn by_unit<'a>(
    row: &'a UsageRow,
    wanted: &'a Option<Name>,
) -> impl Iterator<Item = (&'a Name, i128, i128)> {
    let units: BTreeSet<_> = row.consumed.keys().chain(row.direct.keys()).collect();
    units
        .into_iter()
        .filter(|unit| wanted.as_ref().is_none_or(|wanted| wanted == *unit))
        .map(|unit| {
            let [direct, consumed] =
                [&row.direct, &row.consumed].map(|amounts| amounts.get(unit).copied().unwrap_or(0));
            (unit, direct, consumed)
        })
}

fn label(start: Time, window: Window) -> String {
    let format = match window {
        Window::Hour => "%Y-%m-%d %H:%M",
        Window::Day => "%Y-%m-%d",
        Window::Month => "%Y-%m",
    };
    start.timestamp().strftime(format).to_string()
}
