//! `weir balances`.

use weir_api::{ApiRequest, BalancesQuery, BalancesReply, Route, Standing};
use weir_rules::{Id, Zone};
use weir_words::{explanation::BALANCES_CUT, standing_notes};

use crate::client::Target;
use crate::exit::Failure;
use crate::output::{Table, grouped, local_minute, terminal};

const HEADINGS: &[&str] = &[
    "ENTITY",
    "RESOURCE",
    "LIMIT",
    "LEFT",
    "OF",
    "UNIT",
    "RESETS (UTC)",
];

#[derive(clap::Args)]
#[command(after_help = "Example:\n  weir balances acme")]
pub struct Options {
    /// Whose balances to show
    entity: Id,
    #[command(flatten)]
    target: Target,
}

impl Options {
    pub async fn run(self) -> Result<(), Failure> {
        let client = self.target.connect().await?;
        let query = BalancesQuery {
            entity: self.entity,
        };
        let request = ApiRequest::new(Route::Balances).query(&query)?;
        let reply = client.fetch(request).await?;
        if client.json {
            return terminal::print_json(&reply.json()?);
        }
        let BalancesReply {
            limits, truncated, ..
        } = reply.parse()?;
        if limits.is_empty() {
            return terminal::print_lines([format!(
                "The policy names no limited resource for {:?}, and it has used none lately.",
                query.entity
            )]);
        }
        terminal::print(&Table::new(HEADINGS, 3..5).page(limits.iter().map(row)))?;
        let cut = truncated.then(|| BALANCES_CUT.into());
        terminal::print_lines(limits.iter().filter_map(remark).chain(cut))
    }
}

fn row(limit: &Standing) -> Vec<String> {
    let resets = limit.resets_at.map(|at| local_minute(at, &Zone::default()));
    vec![
        limit.entity.to_string(),
        limit.resource.to_string(),
        limit.name.to_string(),
        grouped(limit.remaining),
        grouped(limit.capacity),
        limit.unit.to_string(),
        resets.unwrap_or("-".into()),
    ]
}

/// What has no room in the table.
fn remark(limit: &Standing) -> Option<String> {
    let mut notes = standing_notes(limit);
    notes.extend(limit.locked_until.map(|at| format!("locked until {at}")));
    let Standing {
        name,
        entity,
        resource,
        ..
    } = limit;
    (!notes.is_empty())
        .then(|| format!("{name} of {entity:?} on {resource:?}: {}", notes.join("; ")))
}
