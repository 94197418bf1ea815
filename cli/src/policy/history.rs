//! `weir policy get` and `history`.

use std::io::{stderr, stdout};
use std::ops::ControlFlow;

use serde_json::{Value, json};

use super::remote;
use crate::operate::Table;
use crate::{Failure, client::Client, terminal};

/// How many changed paths a row names.
const NAMED: usize = 2;

pub async fn get(client: &Client, revision: Option<u64>) -> Result<(), Failure> {
    let (revision, document) = remote::fetch(client, revision).await?;
    let indented = terminal::safe_json(&serde_json::to_string_pretty(&document)?);
    // Indenting can take a large policy past what apply accepts.
    let fits = indented.len() < weir_document::MAX_BYTES;
    let text = if fits {
        indented
    } else {
        terminal::safe_json(&serde_json::to_string(&document)?)
    };
    terminal::write(stdout(), &(text + "\n"))?;
    let note =
        (!client.json).then(|| format!("Revision {revision} of namespace {}", client.namespace));
    Ok(terminal::write_lines(stderr(), note)?)
}

pub async fn list(client: &Client, limit: usize) -> Result<(), Failure> {
    let mut entries = vec![];
    let gather = |page| {
        entries.extend(page);
        if entries.len() < limit {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    };
    client
        .pages(
            "audit",
            &[("action", "apply-policy".into()), ("limit", "1000".into())],
            gather,
        )
        .await?;
    entries.truncate(limit);
    if client.json {
        terminal::write_json(stdout(), &json!({ "items": entries }))?;
    } else if entries.is_empty() {
        terminal::write_lines(
            stdout(),
            [format!(
                "No policy has been applied to namespace {}.",
                client.namespace
            )],
        )?;
    } else {
        let mut table = Table::new(&["REVISION", "AT", "BY", "CHANGES"], 0..1);
        terminal::write(stdout(), &table.page(entries.iter().map(row)))?;
    }
    Ok(())
}

fn row(entry: &Value) -> Vec<String> {
    let text = |key: &str| entry[key].as_str().unwrap_or_default().to_owned();
    let paths = entry["paths"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .take(NAMED);
    let paths = Vec::from_iter(paths).join(", ");
    let changes = match entry["change_count"].as_u64().unwrap_or_default() {
        0 => "none".into(),
        count if count <= NAMED as u64 => paths,
        count => format!("{paths} and {} more", count - NAMED as u64),
    };
    vec![
        entry["revision"].to_string(),
        text("at"),
        text("principal"),
        changes,
    ]
}
