//! `weir statement`: its options, and its steps in order.

use std::io::{self, BufWriter, Write, stdout};

use weir_rules::Id;

use super::csv::Csv;
use super::family::Family;
use super::json::Json;
use super::period::Period;
use super::shares::Billed;
use super::sheet::{Format, Heading};
use super::spool::Spool;
use super::text::Text;
use super::units::Units;
use super::{gather, history, sheet};
use crate::client::Target;
use crate::exit::Failure;
use crate::output::terminal;

#[derive(clap::Args)]
#[command(
    after_help = "Each request stands on one line, under the entity that made it, so the lines add up.
A closed period whose usage is still being counted is not printed: the exit status is 2.

Examples:
  weir statement acme
  weir statement acme --period current
  weir statement --all --period 2027-03 --csv --bom > march.csv"
)]
pub struct Options {
    /// The customer. All its descendants are included
    #[arg(required_unless_present = "all")]
    entity: Option<Id>,
    /// Every top-level entity, each for its own billing period
    #[arg(long, conflicts_with = "entity")]
    all: bool,
    /// last, current, or YYYY-MM for the period that starts in that month
    #[arg(long, default_value = "last")]
    period: Period,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Start the CSV with a byte-order mark, so that a spreadsheet reads it as UTF-8
    #[arg(long, requires = "csv")]
    bom: bool,
    #[command(flatten)]
    target: Target,
}

impl Options {
    pub async fn run(self) -> Result<(), Failure> {
        let client = self.target.connect().await?;
        let now = client.now().await;
        let mut units = Units::of_policy(&client).await?;
        let mut family = Family::read(&client, |record| units.learn(record)).await?;
        let customer = self.entity.as_ref();
        let since = self.period.earliest_start(&family, customer, now)?;
        history::read(&client, &mut family, since).await?;

        let billed = Billed {
            family: &family,
            customer,
            period: self.period,
            now,
        };
        let mut spool = Spool::new()?;
        let behind = gather::read(&client, &billed, &mut spool).await?;
        if let Some(unknown) = customer.filter(|id| !family.knows(id) && spool.is_empty()) {
            terminal::eprint_lines([format!(
                "warning: {unknown:?} has no record, and no usage in this period"
            )])?;
        }

        let mut format: Box<dyn Format> = if client.json {
            Box::new(Json::new(self.all))
        } else if self.csv {
            if behind {
                terminal::eprint_lines([format!("warning: {}", terminal::INCOMPLETE)])?;
            }
            Box::new(Csv::new(&units, self.bom))
        } else {
            Box::new(Text::new(&units))
        };
        match print(&billed, behind, &units, spool, format.as_mut()) {
            Err(error) if terminal::is_reader_gone(&error) => Ok(()),
            printed => Ok(printed?),
        }
    }
}

fn print(
    billed: &Billed,
    behind: bool,
    units: &Units,
    spool: Spool,
    format: &mut dyn Format,
) -> io::Result<()> {
    let mut out = BufWriter::new(stdout().lock());
    let mut sorted = spool.sort(billed.always_listed())?;
    out.write_all(format.start().as_bytes())?;
    while let Some((customer, rows)) = sorted.next_customer() {
        let period = billed.period_of(&customer);
        let open = billed.now < period.end;
        let heading = Heading {
            name: billed.family.name(&customer),
            zone: billed.family.billing(&customer).tz.unwrap_or_default(),
            customer: &customer,
            period,
            open,
            complete: !(open && behind),
        };
        sheet::write(&heading, rows, units, format, &mut out)?;
    }
    out.write_all(format.end().as_bytes())?;
    out.flush()
}
