//! `weir alerts`.

use std::num::NonZeroUsize;

use weir_api::{Alert, AlertsQuery, ApiRequest, Route};
use weir_rules::{Id, Zone};

use crate::client::Target;
use crate::exit::Failure;
use crate::list::print_list;
use crate::output::{Table, grouped, local_minute, terminal};

const HEADINGS: &[&str] = &["AT (UTC)", "ENTITY", "RESOURCE", "LIMIT", "CROSSED", "LEFT"];

#[derive(clap::Args)]
#[command(
    after_help = "A limit raises alerts if the policy gives it alert_at or alert_below.

Examples:
  weir alerts
  weir alerts acme --json"
)]
pub struct Options {
    /// Only this entity's
    entity: Option<Id>,
    /// The most alerts to show
    #[arg(long, default_value = "50")]
    limit: NonZeroUsize,
    #[command(flatten)]
    target: Target,
}

impl Options {
    pub async fn run(self) -> Result<(), Failure> {
        let client = self.target.connect().await?;
        let query = AlertsQuery {
            entity: self.entity,
            ..AlertsQuery::default()
        };
        let request = ApiRequest::new(Route::Alerts).query(&query)?;
        let mut table = Table::new(HEADINGS, 0..0);
        let render = |alerts: Vec<Alert>| table.page(alerts.iter().map(row));
        match print_list(&client, request, self.limit.get(), render).await? {
            _ if client.json => Ok(()),
            0 => terminal::print("No alerts.\n"),
            count if count == self.limit.get() => {
                terminal::print("There may be older alerts: raise --limit.\n")
            }
            _ => Ok(()),
        }
    }
}

fn row(alert: &Alert) -> Vec<String> {
    let threshold = alert.threshold.to_string();
    let crossed = if threshold.ends_with('%') {
        format!("{threshold} used")
    } else {
        format!("below {}", grouped(threshold))
    };
    vec![
        local_minute(alert.at, &Zone::default()),
        alert.entity.to_string(),
        alert.resource.to_string(),
        alert.limit.to_string(),
        crossed,
        format!("{} {}", grouped(alert.remaining), alert.unit),
    ]
}
