//! `weir usage`: its options, and the choice of output.

use weir_api::UsageWindow;
use weir_rules::{Id, Name, Time, Zone};

use super::range::RangeArgs;
use super::selection::Selection;
use super::{chart, csv, table};
use crate::client::Target;
use crate::exit::Failure;

#[derive(clap::Args)]
#[command(
    after_help = "DIRECT is what the entity itself asked of the resource: add these up.
CONSUMED also holds what came from its children and by counts_toward, so a sum of it counts twice.
The range is the last 31 days unless you name one, and widens to whole windows. Refused requests are not usage.

Examples:
  weir usage acme chat --last 1d
  weir usage --month 2027-03 --csv > march.csv
  weir usage acme --month 2027-03 --tz Asia/Kolkata --window day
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
    /// hour, day, month, billing (each entity's own periods) or total [default: month for --month, hour up to 2 days unless one would span the first midnight, or else day]
    #[arg(long)]
    window: Option<UsageWindow>,
    #[command(flatten)]
    range: RangeArgs,
    /// Print CSV
    #[arg(long, conflicts_with_all = ["json", "chart"])]
    csv: bool,
    /// Start the CSV with a byte-order mark, so that a spreadsheet reads it as UTF-8
    #[arg(long, requires = "csv")]
    bom: bool,
    /// Draw one unit over time
    #[arg(long, conflicts_with = "json")]
    chart: bool,
    #[command(flatten)]
    target: Target,
}

impl Options {
    pub async fn run(self) -> Result<(), Failure> {
        let client = self.target.connect().await?;
        let range = self.range.resolve(&client, 31 * Time::DAY).await?;
        let window = self.window.unwrap_or(match range.end - range.start {
            _ if self.range.month.is_some() && !self.chart => UsageWindow::Month,
            _ if is_midnight_off_the_hour(range.start, &self.range.tz) && !self.chart => {
                UsageWindow::Day
            }
            length if length <= 2 * Time::DAY => UsageWindow::Hour,
            _ => UsageWindow::Day,
        });
        if self.chart && matches!(window, UsageWindow::Billing | UsageWindow::Total) {
            return Err(format!("a chart is drawn by hour, day or month, not by {window}").into());
        }
        let selection = Selection {
            entity: self.entity,
            resource: self.of_resource.or(self.resource),
            window,
            zone: self.range.tz,
            range,
        };
        if self.chart {
            chart::print(
                &client,
                &selection,
                &self.unit.unwrap_or_else(Name::requests),
            )
            .await
        } else if self.csv {
            csv::print(&client, &selection, self.unit.as_ref(), self.bom).await
        } else {
            table::print(&client, &selection, self.unit.as_ref()).await
        }
    }
}

/// Hours are those of UTC, so from such a time they would take in some of the day before.
fn is_midnight_off_the_hour(at: Time, zone: &Zone) -> bool {
    let starts = |window: UsageWindow| window.around(at, zone).start == at;
    starts(UsageWindow::Day) && !starts(UsageWindow::Hour)
}
