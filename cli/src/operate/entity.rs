//! `weir entity`.

use std::path::PathBuf;

use http::Method;
use serde_json::{Value, json};
use weir_http::Route;
use weir_rules::Id;

use super::{Table, filter, list, print, report};
use crate::client::{Client, Target};
use crate::{Failure, diff, input};

#[derive(clap::Args)]
pub struct Options {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print a record, as `put` takes it
    #[command(after_help = "Example:\n  weir entity get acme > acme.json")]
    Get { id: Id },
    /// Replace a record
    #[command(
        after_help = "Examples:\n  weir entity put acme acme.yaml\n  echo 'plan: pro' | weir entity put acme -"
    )]
    Put {
        id: Id,
        /// YAML or JSON; - is standard input
        file: PathBuf,
    },
    /// Change some keys of a record, making it if there is none
    #[command(after_help = "Examples:
  weir entity set acme plan=pro shards=4
  weir entity set key-1 resources.chat.limits.rpm.rate=100/min
  weir entity set acme mode=null")]
    Set {
        id: Id,
        /// Dots lead into the record, and null drops a key. For a name that holds a dot, use `patch`
        #[arg(required = true, value_name = "KEY=VALUE")]
        settings: Vec<String>,
    },
    /// Apply a JSON merge patch to a record
    #[command(
        after_help = "Example:\n  echo '{\"resources\": {\"gpt-4.1\": {\"shards\": 4}}}' | weir entity patch acme -"
    )]
    Patch {
        id: Id,
        /// JSON; - is standard input
        file: PathBuf,
    },
    /// Delete a record. Its balances, blocks and usage stay
    #[command(after_help = "Example:\n  weir entity delete key-1")]
    Delete { id: Id },
    /// List records
    #[command(after_help = "Example:\n  weir entity list --parent acme")]
    List {
        /// Only this entity's children
        #[arg(long)]
        parent: Option<Id>,
    },
}

impl Options {
    pub async fn run(self) -> Result<(), Failure> {
        let mut client = self.target.connect().await?;
        let (method, id, body) = match self.command {
            Command::List { parent } => return show_all(&client, parent).await,
            Command::Get { id } => {
                client.json = true;
                return report(
                    &client,
                    &client.get("entity", &[("id", id.to_string())]).await?,
                    [],
                );
            }
            Command::Put { id, file } => (
                Method::PUT,
                id,
                input::read(&file, Route::PutEntity.max_body())?,
            ),
            Command::Set { id, settings } => {
                (Method::PATCH, id, patch(&settings)?.to_string().into())
            }
            Command::Patch { id, file } => (
                Method::PATCH,
                id,
                input::read(&file, Route::PutEntity.max_body())?,
            ),
            Command::Delete { id } => (Method::DELETE, id, vec![]),
        };
        let reply = client
            .send(
                method.clone(),
                "entity",
                &[("id", id.to_string())],
                &[],
                body,
            )
            .await?
            .success()?;
        let mut lines = reply["changes"]
            .as_array()
            .map_or(vec![], |changes| diff::lines(changes));
        lines.push(match method {
            Method::DELETE => format!("Deleted {id:?}."),
            _ if lines.is_empty() => format!("{id:?} is unchanged."),
            _ => format!("Saved {id:?}."),
        });
        report(&client, &reply, lines)
    }
}

async fn show_all(client: &Client, parent: Option<Id>) -> Result<(), Failure> {
    const COLUMNS: [&str; 5] = ["id", "plan", "parent", "mode", "name"];
    let query: Vec<_> = filter("parent", &parent)
        .into_iter()
        .chain([("limit", "1000".into())])
        .collect();
    let mut table = Table::new(&["ID", "PLAN", "PARENT", "MODE", "NAME", "ALSO SETS"], 0..0);
    let row = |record: &Value| {
        let keys = record
            .as_object()
            .into_iter()
            .flat_map(|record| record.keys())
            .map(String::as_str);
        let others = keys
            .filter(|key| !COLUMNS.contains(key))
            .collect::<Vec<_>>()
            .join(", ");
        COLUMNS
            .iter()
            .map(|key| record[key].as_str().unwrap_or("-").into())
            .chain([others])
            .collect()
    };
    let render = |records: Vec<Value>| table.page(records.iter().map(row));
    let count = list(client, "entities", &query, usize::MAX, render).await?;
    if count == 0 && !client.json {
        print("No entity records.\n")
    } else {
        Ok(())
    }
}

/// A value is JSON if it reads as such, except under keys that take only text: `parent=42` names an entity.
fn patch(settings: &[String]) -> Result<Value, Failure> {
    let mut patch = json!({});
    for setting in settings {
        let (key, text) = setting
            .split_once('=')
            .ok_or_else(|| format!("{setting:?} is not KEY=VALUE"))?;
        let is_text = matches!(key, "name" | "parent" | "plan") || key.starts_with("metadata.");
        let value = serde_json::from_str(text)
            .ok()
            .filter(|value: &Value| !is_text || value.is_null());
        let mut place = &mut patch;
        for step in key.split('.') {
            let fields = place
                .as_object_mut()
                .ok_or_else(|| format!("{setting:?} clashes with an earlier setting"))?;
            place = fields.entry(step).or_insert(json!({}));
        }
        *place = value.unwrap_or_else(|| text.into());
    }
    Ok(patch)
}
