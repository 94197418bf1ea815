//! The range of time that a report covers.

use std::ops::Range;

use weir_api::UsageWindow;
use weir_rules::{Period, Time};

use crate::args::parse_time;
use crate::client::Client;

#[derive(clap::Args)]
pub struct RangeArgs {
    /// The time up to now, by the server's clock: 1h, 7d
    #[arg(long, value_name = "PERIOD", conflicts_with_all = ["month", "from", "to"])]
    last: Option<Period>,
    /// One calendar month in UTC
    #[arg(long, value_name = "YYYY-MM", value_parser = parse_month, conflicts_with_all = ["from", "to"])]
    pub month: Option<Time>,
    /// The start: an RFC 3339 time, or a date in UTC
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    from: Option<Time>,
    /// The end, which is left out [default: now]
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    to: Option<Time>,
}

impl RangeArgs {
    /// `length` is for a range that names no start.
    pub async fn resolve(&self, client: &Client, length: i64) -> Result<Range<Time>, String> {
        if let Some(month) = self.month {
            return Ok(month..UsageWindow::Month.end(month));
        }
        let to = match self.to {
            Some(to) => to,
            None => client.now().await + 1,
        };
        let from = self
            .from
            .unwrap_or(to - self.last.map_or(length, Period::millis));
        if from < to {
            Ok(from..to)
        } else {
            Err(format!(
                "the range starts at {from}, which is not before its end"
            ))
        }
    }
}

fn parse_month(text: &str) -> Result<Time, &'static str> {
    format!("{text}-01T00:00:00Z")
        .parse()
        .map_err(|_| "write a month like 2027-03")
}
