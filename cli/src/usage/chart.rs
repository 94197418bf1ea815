//! One unit's usage over time, as bars.

use std::{collections::BTreeMap, iter::successors};

use weir_api::{Amount, UsageRow};
use weir_rules::{Name, Time};

use super::rows::{share, sum};
use super::selection::Selection;
use crate::client::Client;
use crate::exit::Failure;
use crate::output::{Table, grouped, terminal};

const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
const WIDTH: f64 = 40.0;

pub async fn print(client: &Client, selection: &Selection, unit: &Name) -> Result<(), Failure> {
    // Over more than one bucket, only `direct` adds up.
    let one_bucket = selection.entity.is_some() && selection.resource.is_some();
    let mut totals = BTreeMap::<Time, Amount>::new();
    let add = |row: UsageRow| {
        let amounts = if one_bucket { row.consumed } else { row.direct };
        if let Some(amount) = amounts.get(unit) {
            *totals.entry(row.start).or_default() += *amount;
        }
        Ok(())
    };
    let covered = selection.each_row(client, add).await?;

    let mut text = draw(&totals, selection);
    if !totals.is_empty() {
        text += "\n";
    }
    let measure = if one_bucket { "consumed" } else { "direct" };
    let total = grouped(sum(totals.values()));
    text += &format!("Total {measure}: {total} {unit}\n{covered}.\n");
    if selection.entity.is_some() && !one_bucket {
        text += "Name a resource to count its children too.\n";
    }
    terminal::print_fitted(&(text + &covered.caveat()))
}

/// A line for each window from the first with usage to the last, idle ones included.
fn draw(totals: &BTreeMap<Time, Amount>, selection: &Selection) -> String {
    let most = totals.values().copied().max().unwrap_or_default();
    let last = totals.keys().next_back();
    let starts = successors(totals.keys().next().copied(), |at| {
        (Some(at) < last).then(|| selection.window_at(*at).end)
    });
    Table::new(&[selection.start_heading(), "AMOUNT", ""], 1..2).page(starts.map(|start| {
        let amount = totals.get(&start).copied().unwrap_or_default();
        vec![selection.label(start), grouped(amount), bar(amount, most)]
    }))
}

/// Any amount above 0 shows.
fn bar(amount: Amount, most: Amount) -> String {
    let eighths = match share(amount, most) {
        Some(share) if share > 0.0 => (share * WIDTH * 8.0).max(1.0) as usize,
        _ => 0,
    };
    "█".repeat(eighths / 8) + EIGHTHS[eighths % 8]
}
