//! `weir policy get` and `history`.

use weir_api::{Action, ApiRequest, AuditDetails, AuditEntry, AuditQuery, LARGEST_PAGE, Route};

use super::remote;
use crate::client::{Client, Pages};
use crate::exit::Failure;
use crate::json::Json;
use crate::output::{Table, terminal};

/// How many changed paths a row names.
const NAMED: usize = 2;

pub async fn get(client: &Client, revision: Option<u64>) -> Result<(), Failure> {
    let (revision, document) = remote::fetch(client, revision).await?;
    let indented = terminal::escape_json(&serde_json::to_string_pretty(&document)?);
    // Indenting can take a large policy past what apply accepts.
    let fits = indented.len() < weir_document::MAX_BYTES;
    let text = if fits {
        indented
    } else {
        terminal::escape_json(&serde_json::to_string(&document)?)
    };
    terminal::print(&(text + "\n"))?;
    if !client.json {
        terminal::eprint_lines([format!(
            "Revision {revision} of namespace {}",
            client.namespace
        )])?;
    }
    Ok(())
}

pub async fn list(client: &Client, limit: usize) -> Result<(), Failure> {
    let query = AuditQuery {
        action: Some(Action::ApplyPolicy),
        limit: Some(LARGEST_PAGE),
        ..AuditQuery::default()
    };
    let pages = Pages::new(client, ApiRequest::new(Route::Audit).query(&query)?);
    if client.json {
        let items = Json::Array(pages.take(limit).await?);
        return terminal::print_json(&Json::Object([("items".into(), items)].into()));
    }
    let entries: Vec<AuditEntry> = pages.take(limit).await?;
    if entries.is_empty() {
        let namespace = &client.namespace;
        return terminal::print_lines([format!(
            "No policy has been applied to namespace {namespace}."
        )]);
    }
    let rows: Vec<_> = entries.into_iter().map(row).collect::<Result<_, _>>()?;
    terminal::print(&Table::new(&["REVISION", "AT", "BY", "CHANGES"], 0..1).page(rows))
}

fn row(entry: AuditEntry) -> Result<Vec<String>, Failure> {
    let details: AuditDetails = serde_json::from_value(entry.details.into())?;
    let mut paths = details.paths.unwrap_or_default();
    paths.truncate(NAMED);
    let paths = paths.join(", ");
    let changes = match details.change_count.unwrap_or_default() {
        0 => "none".into(),
        1..=NAMED => paths,
        count => format!("{paths} and {} more", count - NAMED),
    };
    Ok(vec![
        details.revision.unwrap_or_default().to_string(),
        entry.at.to_string(),
        entry.principal,
        changes,
    ])
}
