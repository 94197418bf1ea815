//! `weir entity`.

use std::path::PathBuf;

use serde_json::json;
use weir_api::{
    ApiRequest, EditEntityReply, EntitiesQuery, EntityQuery, EntityRow, LARGEST_PAGE, Route,
};
use weir_rules::{Entity, Id};

use super::erase;
use crate::args::input;
use crate::client::{Client, Target};
use crate::diff;
use crate::exit::Failure;
use crate::json::Json;
use crate::list::print_list;
use crate::output::{Table, terminal};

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
    /// Remove all that is stored of an entity: its record, buckets, usage, alerts, refusals and trail
    #[command(after_help = "Example:\n  weir entity erase acme --children --stack weir")]
    Erase(erase::Options),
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
        let connect = || self.target.connect();
        match self.command {
            Command::Erase(options) => options.run(&self.target).await,
            Command::List { parent } => list(&connect().await?, parent).await,
            Command::Get { id } => {
                let request = ApiRequest::new(Route::GetEntity).query(&EntityQuery { id })?;
                terminal::print_json(&connect().await?.fetch(request).await?.json()?)
            }
            Command::Put { id, file } => {
                let record = input::read(&file, Route::PutEntity.max_body())?;
                edit(&connect().await?, Route::PutEntity, id, record).await
            }
            Command::Set { id, settings } => {
                let patch = serde_json::to_vec(&merge_patch(&settings)?)?;
                edit(&connect().await?, Route::PatchEntity, id, patch).await
            }
            Command::Patch { id, file } => {
                let patch = input::read(&file, Route::PatchEntity.max_body())?;
                edit(&connect().await?, Route::PatchEntity, id, patch).await
            }
            Command::Delete { id } => {
                edit(&connect().await?, Route::DeleteEntity, id, vec![]).await
            }
        }
    }
}

async fn edit(client: &Client, route: Route, id: Id, body: Vec<u8>) -> Result<(), Failure> {
    let request = ApiRequest::new(route)
        .query(&EntityQuery { id })?
        .body(body);
    let reply = client.fetch(request).await?;
    let EditEntityReply { id, changes, .. } = reply.parse()?;
    let mut lines = diff::lines(&changes, changes.len());
    lines.push(match route {
        Route::DeleteEntity => format!("Deleted {id:?}."),
        _ if lines.is_empty() => format!("{id:?} is unchanged."),
        _ => format!("Saved {id:?}."),
    });
    terminal::print_either(client.json, &reply.json()?, lines)
}

async fn list(client: &Client, parent: Option<Id>) -> Result<(), Failure> {
    let query = EntitiesQuery {
        parent,
        limit: Some(LARGEST_PAGE),
        ..EntitiesQuery::default()
    };
    let request = ApiRequest::new(Route::Entities).query(&query)?;
    let mut table = Table::new(&["ID", "PLAN", "PARENT", "MODE", "NAME", "ALSO SETS"], 0..0);
    let render = |entities: Vec<_>| table.page(entities.into_iter().map(row));
    let count = print_list(client, request, usize::MAX, render).await?;
    if count == 0 && !client.json {
        terminal::print("No entity records.\n")?;
    }
    Ok(())
}

fn row(EntityRow { id, mut record, .. }: EntityRow) -> Vec<String> {
    let columns = [
        Some(id.to_string()),
        record.plan.take().map(|plan| plan.to_string()),
        record.parent.take().map(|parent| parent.to_string()),
        record
            .scope
            .rules
            .mode
            .take()
            .and_then(|mode| json!(mode).as_str().map(String::from)),
        record.name.take(),
        Some(keys_of(&record).join(", ")),
    ];
    columns.map(|cell| cell.unwrap_or("-".into())).into()
}

/// The keys that a record sets.
fn keys_of(record: &Entity) -> Vec<String> {
    match Json::of(record) {
        Ok(Json::Object(fields)) => fields.into_keys().collect(),
        _ => vec![],
    }
}

/// A value is JSON if it reads as such, except under keys that take only text: `parent=42` names an entity.
fn merge_patch(settings: &[String]) -> Result<Json, Failure> {
    let mut patch = Json::empty_object();
    for setting in settings {
        let (key, text) = setting
            .split_once('=')
            .ok_or_else(|| format!("{setting:?} is not KEY=VALUE"))?;
        let is_text = matches!(key, "name" | "parent" | "plan") || key.starts_with("metadata.");
        let value = serde_json::from_str(text)
            .ok()
            .filter(|value: &Json| !is_text || value.is_null());
        let mut node = &mut patch;
        for step in key.split('.') {
            let Json::Object(fields) = node else {
                return Err(format!("{setting:?} clashes with an earlier setting").into());
            };
            node = fields.entry(step.into()).or_insert_with(Json::empty_object);
        }
        *node = value.unwrap_or_else(|| Json::Text(text.into()));
    }
    Ok(patch)
}
