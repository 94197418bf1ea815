//! `weir statement`: its options, and the choice of format.

use std::io::{BufWriter, stdout};

use weir_rules::Id;
use weir_statement::csv::Csv;
use weir_statement::{Format, Period, Statements};

use super::json::Json;
use super::source::ApiSource;
use super::text::Text;
use crate::client::Target;
use crate::exit::Failure;
use crate::output::csv::text_cell;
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
        let source = ApiSource::new(&client);
        let statements = Statements::read(&source, self.entity.as_ref(), self.period, now).await?;
        // That takes its progress line off the terminal.
        drop(source);
        if let Some(unknown) = statements.stranger() {
            terminal::eprint_lines([format!(
                "warning: {unknown:?} has no record, and no usage in this period"
            )])?;
        }

        let units = statements.units.clone();
        let mut format: Box<dyn Format> = if client.json {
            Box::new(Json::new(self.all))
        } else if self.csv {
            if statements.is_behind {
                terminal::eprint_lines([format!("warning: {}", terminal::INCOMPLETE)])?;
            }
            Box::new(Csv::new(&units, self.bom, text_cell))
        } else {
            Box::new(Text::new(&units))
        };
        match statements.write(format.as_mut(), &mut BufWriter::new(stdout().lock())) {
            Err(error) if terminal::is_reader_gone(&error) => Ok(()),
            printed => Ok(printed?),
        }
    }
}
