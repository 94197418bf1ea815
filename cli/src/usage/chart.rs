//! One unit's usage over time, as bars.

use std::{collections::BTreeMap, iter::successors};

use weir_aggregation::Window;
use weir_rules::Time;

use super::label;
use crate::operate::{Table, figure};

const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
const WIDTH: i128 = 40;

/// A line for each window from the first with usage to the last, idle ones included.
pub fn draw(totals: &BTreeMap<Time, i128>, window: Window) -> String {
    let (most, last) = (
        totals.values().copied().max().unwrap_or(0),
        totals.keys().next_back(),
    );
    let starts = successors(totals.keys().next().copied(), |at| {
        (Some(at) < last).then(|| window.end(*at))
    });
    Table::new(&["START (UTC)", "AMOUNT", ""], 1..2).page(starts.map(|start| {
        let amount = totals.get(&start).copied().unwrap_or(0);
        vec![label(start, window), figure(amount), bar(amount, most)]
    }))
}

/// Any amount above 0 shows.
fn bar(amount: i128, most: i128) -> String {
    let eighths = if amount > 0 {
        (amount.saturating_mul(WIDTH * 8) / most).max(1) as usize
    } else {
        0
    };
    "█".repeat(eighths / 8) + EIGHTHS[eighths % 8]
}
