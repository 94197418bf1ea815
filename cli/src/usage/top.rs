//! `weir top`.

use std::{cmp::Reverse, collections::BTreeMap, num::NonZeroUsize};

use serde_json::json;
use weir_aggregation::Window;
use weir_rules::{Id, Name, Time};

use super::{Asked, range::Range};
use crate::operate::{Table, figure, print, report};
use crate::{Failure, client::Target};

/// An exact ranking needs a total for every bucket. This bounds their memory.
const MAX_BUCKETS: usize = 1_000_000;

#[derive(clap::Args)]
#[command(
    after_help = "Ranks by direct usage over the last hour, widened to whole hours. Refused requests are not usage.

Examples:
  weir top
  weir top --unit tokens --resource chat --last 7d --limit 25"
)]
pub struct Top {
    /// The unit to rank by
    #[arg(long, default_value = "requests")]
    unit: Name,
    /// Only this resource
    #[arg(long)]
    resource: Option<Id>,
    /// How many entities to show
    #[arg(long, default_value = "10")]
    limit: NonZeroUsize,
    #[command(flatten)]
    range: Range,
    #[command(flatten)]
    target: Target,
}

impl Top {
    pub async fn run(self) -> Result<(), Failure> {
        let (client, unit) = (self.target.connect().await?, &self.unit);
        let (from, to) = self.range.bounds(&client, Time::HOUR).await?;
        // The largest window that fits the range exactly gives the fewest rows.
        let fits = |window: &Window| window.start(from) == from && window.start(to) == to;
        let window = [Window::Month, Window::Day]
            .into_iter()
            .find(fits)
            .unwrap_or(Window::Hour);
        let asked = Asked::new(None, self.resource, window, from, to);
        let mut buckets = BTreeMap::<(Id, Id), i128>::new();
        let add = |row: weir_aggregation::UsageRow| {
            if let Some(amount) = row.direct.get(unit) {
                *buckets.entry((row.entity, row.resource)).or_default() += amount;
            }
            if buckets.len() > MAX_BUCKETS {
                return Err(
                    "too many buckets to rank: shorten the range, or name a --resource".into(),
                );
            }
            Ok(())
        };
        asked.each_row(&client, add).await?;

        let total: i128 = buckets.values().sum();
        let ranked = rank(buckets, self.limit.get());
        if client.json {
            let item = |(entity, direct, resource)| json!({"entity": entity, "direct": direct, "mostly": resource});
            let items: Vec<_> = ranked.into_iter().map(item).collect();
            let body = json!({"from": asked.from, "to": asked.to, "unit": unit, "total": total, "items": items});
            return report(&client, &body, []);
        }
        if ranked.is_empty() {
            return print(&format!("No {unit} used {asked}.\n"));
        }
        let rows = ranked.into_iter().map(|(entity, direct, resource)| {
            let share = if total > 0 {
                format!("{:.1}%", 100.0 * direct as f64 / total as f64)
            } else {
                "-".into()
            };
            vec![
                entity.to_string(),
                figure(direct),
                share,
                resource.to_string(),
            ]
        });
        let table = Table::new(&["ENTITY", "DIRECT", "SHARE", "MOSTLY ON"], 1..3).page(rows);
        print(&format!(
            "{table}\nAll entities: {} {unit} {asked}.\n",
            figure(total)
        ))
    }
}

/// Entities with their totals and busiest resources, heaviest first.
fn rank(buckets: BTreeMap<(Id, Id), i128>, most: usize) -> Vec<(Id, i128, Id)> {
    let buckets = Vec::from_iter(buckets);
    let entities = buckets
        .chunk_by(|(a, _), (b, _)| a.0 == b.0)
        .filter_map(|own| {
            let ((entity, resource), _) = own.iter().max_by_key(|(_, amount)| amount)?;
            Some((
                entity.clone(),
                own.iter().map(|(_, amount)| amount).sum::<i128>(),
                resource.clone(),
            ))
        });
    let mut entities: Vec<_> = entities.collect();
    entities.sort_by_key(|(_, total, _)| Reverse(*total));
    entities.truncate(most);
    entities
}
