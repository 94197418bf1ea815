//! `weir audit`.

use std::{collections::BTreeMap, num::NonZeroUsize};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use weir_api::{Action, ApiRequest, AuditQuery, Change, Route};
use weir_rules::{Id, Time};

use crate::client::Target;
use crate::diff;
use crate::exit::Failure;
use crate::json::Json;
use crate::list::print_list;
use crate::output::{Table, terminal};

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
    #[arg(long, value_parser = action_parser())]
    action: Option<Action>,
    /// The most entries to show
    #[arg(long, default_value = "50")]
    limit: NonZeroUsize,
    #[command(flatten)]
    target: Target,
}

impl Options {
    pub async fn run(self) -> Result<(), Failure> {
        let client = self.target.connect().await?;
        let query = AuditQuery {
            entity: self.entity,
            action: self.action,
            ..AuditQuery::default()
        };
        let request = ApiRequest::new(Route::Audit).query(&query)?;
        let mut table = Table::new(&["AT", "BY", "ACTION", "ENTITY", "DETAILS"], 0..0);
        let render = |entries: Vec<_>| table.page(entries.into_iter().map(row));
        match print_list(&client, request, self.limit.get(), render).await? {
            _ if client.json => Ok(()),
            0 => terminal::print("No change is on record.\n"),
            count if count == self.limit.get() => {
                terminal::print("There may be older entries: raise --limit.\n")
            }
            _ => Ok(()),
        }
    }
}

/// Help and completions list the actions.
fn action_parser() -> impl TypedValueParser<Value = Action> {
    PossibleValuesParser::new(Action::ALL.map(Action::as_str))
        .try_map(|name| name.parse::<Action>())
}

/// An entry is read as plain JSON, which keeps the digits of its amounts.
fn row(mut entry: BTreeMap<String, Json>) -> Vec<String> {
    let [at, principal, action, entity] =
        ["at", "principal", "action", "entity"].map(|key| match entry.remove(key) {
            Some(Json::Text(text)) => text,
            _ => String::new(),
        });
    let details: Vec<_> = entry
        .iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(name, value)| format!("{name}={}", detail(value)))
        .collect();
    let to_the_second = |at: Time| format!("{:.0}", at.timestamp());
    let at = at.parse().map_or(at, to_the_second);
    vec![at, principal, action, entity, details.join(" ")]
}

/// Any detail is shown, also one that only a later version writes.
fn detail(value: &Json) -> String {
    let Json::Array(items) = value else {
        return value.to_string();
    };
    let mut shown: Vec<_> = items.iter().take(ITEMS_SHOWN).map(list_item).collect();
    if items.len() > ITEMS_SHOWN {
        shown.push("...".into());
    }
    format!("[{}]", shown.join(", "))
}

fn list_item(item: &Json) -> String {
    match (item, item.read_as::<Change>()) {
        (Json::Text(text), _) => text.clone(),
        (_, Ok(change)) => diff::lines_of(&change).join(", "),
        (other, Err(_)) => other.to_string(),
    }
}
