//! The range of time that a report covers.

use std::ops::Range;

use weir_rules::{Period, Time, Zone};

use crate::args::{Moment, Month};
use crate::client::Client;

#[derive(clap::Args)]
pub struct RangeArgs {
    /// The time up to now, by the server's clock: 1h, 7d
    #[arg(long, value_name = "PERIOD", conflicts_with_all = ["month", "from", "to"])]
    last: Option<Period>,
    /// One calendar month
    #[arg(long, value_name = "YYYY-MM", conflicts_with_all = ["from", "to"])]
    pub month: Option<Month>,
    /// The start: an RFC 3339 time, or a date
    #[arg(long, value_name = "TIME")]
    from: Option<Moment>,
    /// The end, which is left out [default: now]
    #[arg(long, value_name = "TIME")]
    to: Option<Moment>,
    /// The IANA time zone of dates, days and months, such as Asia/Kolkata
    #[arg(long, value_name = "ZONE", default_value = "UTC")]
    pub tz: Zone,
}

impl RangeArgs {
    /// `length` is for a range that names no start.
    pub async fn resolve(&self, client: &Client, length: i64) -> Result<Range<Time>, String> {
        if let Some(month) = self.month {
            return Ok(month.in_zone(&self.tz));
        }
        let to = match self.to {
            Some(to) => to.in_zone(&self.tz),
            None => client.now().await + 1,
        };
        let from = match self.from {
            Some(from) => from.in_zone(&self.tz),
            None => to - self.last.map_or(length, Period::millis),
        };
        if from < to {
            Ok(from..to)
        } else {
            Err(format!(
                "the range starts at {from}, which is not before its end"
            ))
        }
    }
}
