//! `weir top`.

use std::{cmp::Reverse, collections::BTreeMap, num::NonZeroUsize};

use serde::Serialize;
use weir_api::{Amount, UsageRow, UsageWindow};
use weir_rules::{Id, Name, Time};

use super::range::RangeArgs;
use super::rows::{share, sum};
use super::selection::Selection;
use crate::client::Target;
use crate::exit::Failure;
use crate::output::{Table, grouped, terminal};

/// An exact ranking needs a total for every bucket. This bounds their memory.
const MAX_BUCKETS: usize = 1_000_000;

#[derive(clap::Args)]
#[command(
    after_help = "Ranks by direct usage over the last hour, widened to whole hours. Refused requests are not usage.

Examples:
  weir top
  weir top --unit tokens --resource chat --last 7d --limit 25"
)]
pub struct Options {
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
    range: RangeArgs,
    #[command(flatten)]
    target: Target,
}

#[derive(Serialize)]
struct Ranking<'a> {
    from: Time,
    to: Time,
    unit: &'a Name,
    /// Of all entities, listed or not.
    total: Amount,
    items: Vec<RankedEntity>,
}

#[derive(Serialize)]
struct RankedEntity {
    entity: Id,
    direct: Amount,
    /// Its busiest resource.
    mostly: Id,
}

impl Options {
    pub async fn run(self) -> Result<(), Failure> {
        let client = self.target.connect().await?;
        let unit = &self.unit;
        let range = self.range.resolve(&client, Time::HOUR).await?;
        // The largest window that fits the range exactly gives the fewest rows.
        let window = [UsageWindow::Month, UsageWindow::Day]
            .into_iter()
            .find(|window| {
                window.start(range.start) == range.start && window.start(range.end) == range.end
            })
            .unwrap_or(UsageWindow::Hour);
        let selection = Selection::new(None, self.resource, window, range);
        let mut buckets = BTreeMap::<(Id, Id), Amount>::new();
        let add = |row: UsageRow| {
            if let Some(amount) = row.direct.get(unit) {
                *buckets.entry((row.entity, row.resource)).or_default() += *amount;
            }
            if buckets.len() > MAX_BUCKETS {
                return Err(
                    "too many buckets to rank: shorten the range, or name a --resource".into(),
                );
            }
            Ok(())
        };
        selection.each_row(&client, add).await?;

        let ranking = Ranking {
            from: selection.from,
            to: selection.to,
            unit,
            total: sum(buckets.values()),
            items: rank(buckets, self.limit.get()),
        };
        if client.json {
            return terminal::print_json(&ranking);
        }
        if ranking.items.is_empty() {
            return terminal::print(&format!("No {unit} used {selection}.\n"));
        }
        let rows = ranking
            .items
            .iter()
            .map(|ranked| row(ranked, ranking.total));
        let table = Table::new(&["ENTITY", "DIRECT", "SHARE", "MOSTLY ON"], 1..3).page(rows);
        let total = grouped(ranking.total);
        terminal::print(&format!(
            "{table}\nAll entities: {total} {unit} {selection}.\n"
        ))
    }
}

fn row(ranked: &RankedEntity, total: Amount) -> Vec<String> {
    let share =
        share(ranked.direct, total).map_or("-".into(), |share| format!("{:.1}%", 100.0 * share));
    vec![
        ranked.entity.to_string(),
        grouped(ranked.direct),
        share,
        ranked.mostly.to_string(),
    ]
}

/// The `most` heaviest entities, in order. `buckets` has a total for each entity and resource.
fn rank(buckets: BTreeMap<(Id, Id), Amount>, most: usize) -> Vec<RankedEntity> {
    let buckets = Vec::from_iter(buckets);
    let mut entities: Vec<_> = buckets
        .chunk_by(|((a, _), _), ((b, _), _)| a == b)
        .filter_map(|own| {
            let ((entity, resource), _) = own.iter().max_by_key(|(_, amount)| amount)?;
            Some(RankedEntity {
                entity: entity.clone(),
                direct: sum(own.iter().map(|(_, amount)| amount)),
                mostly: resource.clone(),
            })
        })
        .collect();
    entities.sort_by_key(|ranked| Reverse(ranked.direct));
    entities.truncate(most);
    entities
}
