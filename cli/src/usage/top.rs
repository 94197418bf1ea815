//! `weir top`.

use std::{cmp::Reverse, collections::BTreeMap, num::NonZeroUsize, ops::Range};

use serde::Serialize;
use weir_api::{Amount, UsageRow, UsageWindow};
use weir_rules::{Id, Name, Time, Zone};

use super::range::RangeArgs;
use super::refused;
use super::rows::{share, sum};
use super::selection::Selection;
use crate::client::Target;
use crate::exit::Failure;
use crate::output::{Table, grouped, terminal};

/// An exact ranking needs a total for every bucket. This bounds their memory.
const MAX_BUCKETS: usize = 1_000_000;

#[derive(clap::Args)]
#[command(
    after_help = "Ranks by direct usage over the last hour, widened to whole hours.
Refused requests are not usage: --refused ranks those.

Examples:
  weir top
  weir top --unit tokens --resource chat --last 7d --limit 25
  weir top --refused"
)]
pub struct Options {
    /// The unit to rank by
    #[arg(long, default_value = "requests")]
    unit: Name,
    /// Rank by refused requests, and by those that shadow limits would have refused
    #[arg(long, conflicts_with = "unit")]
    refused: bool,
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
struct Heaviest<'a> {
    from: Time,
    to: Time,
    complete: bool,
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
        let zone = self.range.tz;
        if self.refused {
            let resource = self.resource.as_ref();
            return refused::print(&client, range, &zone, resource, self.limit.get()).await;
        }
        let selection = Selection {
            entity: None,
            resource: self.resource,
            window: UsageWindow::Total,
            range: whole_hours(range, &zone),
            zone,
        };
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
        let covered = selection.each_row(&client, add).await?;

        let ranking = Heaviest {
            from: covered.range.start,
            to: covered.range.end,
            complete: covered.complete,
            unit,
            total: sum(buckets.values()),
            items: rank(buckets, self.limit.get()),
        };
        if client.json {
            return terminal::print_json(&ranking);
        }
        let caveat = covered.caveat();
        if ranking.items.is_empty() {
            return terminal::print_fitted(&format!("No {unit} used {covered}.\n{caveat}"));
        }
        let rows = ranking
            .items
            .iter()
            .map(|ranked| row(ranked, ranking.total));
        let table = Table::new(&["ENTITY", "DIRECT", "SHARE", "MOSTLY ON"], 1..3).page(rows);
        let total = grouped(ranking.total);
        terminal::print_fitted(&format!(
            "{table}\nAll entities: {total} {unit}\n{covered}.\n{caveat}"
        ))
    }
}

/// By the zone's clock, so that a local day stays what it is.
fn whole_hours(range: Range<Time>, zone: &Zone) -> Range<Time> {
    let hour_of = |at: Time| {
        at - i64::from(zone.local(at).minute()) * Time::MINUTE - at.millis() % Time::MINUTE
    };
    hour_of(range.start)..hour_of(range.end - 1) + Time::HOUR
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
