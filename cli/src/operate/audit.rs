//! `weir audit` and `weir rotate-key`.

use std::num::NonZeroUsize;

use http::Method;
use serde_json::Value;
use weir_rules::Id;
use weir_store::AuditEntry;

use super::{Table, filter, list, print, report};
use crate::{Failure, client::Target, diff};

/// Of a list among an entry's details. `--json` has them all.
const ITEMS_SHOWN: usize = 3;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  weir audit acme\n  weir audit --action apply-policy --limit 5"
)]
pub struct Options {
    /// Only changes to this entity
    entity: Option<Id>,
    /// Only this kind of change
    #[arg(long, value_parser = weir_control::ACTIONS)]
    action: Option<String>,
    /// The most entries to show
    #[arg(long, default_value = "50")]
    limit: NonZeroUsize,
    #[command(flatten)]
    target: Target,
}

impl Options {
    pub async fn run(self) -> Result<(), Failure> {
        let client = self.target.connect().await?;
        let query: Vec<_> = filter("entity", &self.entity)
            .into_iter()
            .chain(filter("action", &self.action))
            .collect();
        let mut table = Table::new(&["AT", "BY", "ACTION", "ENTITY", "DETAILS"], 0..0);
        let render = |entries: Vec<_>| table.page(entries.into_iter().map(row));
        match list(&client, "audit", &query, self.limit.get(), render).await? {
            _ if client.json => Ok(()),
            0 => print("No change is on record.\n"),
            count if count == self.limit.get() => {
                print("There may be older entries: raise --limit.\n")
            }
            _ => Ok(()),
        }
    }
}

fn row(entry: AuditEntry) -> Vec<String> {
    let details = entry
        .details
        .iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(name, value)| match value {
            Value::Array(items) => {
                let show = |item: &Value| {
                    item.as_str()
                        .map_or_else(|| diff::lines_of(item).join(", "), String::from)
                };
                let shown = items
                    .iter()
                    .take(ITEMS_SHOWN)
                    .map(show)
                    .chain(items.get(ITEMS_SHOWN).map(|_| "...".into()));
                format!("{name}=[{}]", shown.collect::<Vec<_>>().join(", "))
            }
            value => format!("{name}={value}"),
        });
    let (details, entity) = (
        details.collect::<Vec<_>>().join(" "),
        entry.entity.as_deref().unwrap_or_default().into(),
    );
    vec![
        format!("{:.0}", entry.at.timestamp()),
        entry.principal,
        entry.action,
        entity,
        details,
    ]
}

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  weir rotate-key\n  weir rotate-key --revoke")]
pub struct RotateKey {
    /// Also void every open lease, after a leak. Their estimates stand as the charge
    #[arg(long)]
    revoke: bool,
    #[command(flatten)]
    target: Target,
}

impl RotateKey {
    pub async fn run(self) -> Result<(), Failure> {
        let (client, query) = (
            self.target.connect().await?,
            [("revoke", self.revoke.to_string())],
        );
        let reply = client
            .send(Method::POST, "rotate-key", &query, &[], vec![])
            .await?
            .success()?;
        let open = if self.revoke {
            "are revoked"
        } else {
            "stay valid"
        };
        report(
            &client,
            &reply,
            [format!(
                "Leases are now signed with key {}. Open leases {open}.",
                reply["key"]
            )],
        )
    }
}
