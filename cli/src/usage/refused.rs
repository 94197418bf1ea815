//! `weir top --refused`.

use std::ops::Range;

use weir_api::{ApiRequest, LARGEST_PAGE, RefusalRow, RefusalsPage, RefusalsQuery, Route};
use weir_rules::{Id, Time, Zone};

use crate::client::Client;
use crate::exit::Failure;
use crate::output::{Table, grouped, local_span, terminal};

const HEADINGS: &[&str] = &["ENTITY", "RESOURCE", "LIMIT", "REFUSED", "SHADOWED"];

#[derive(serde::Serialize)]
struct MostRefused {
    from: Time,
    to: Time,
    truncated: bool,
    /// The most refused, and then those of the most shadowed that are not among them.
    items: Vec<RefusalRow>,
}

pub async fn print(
    client: &Client,
    range: Range<Time>,
    zone: &Zone,
    resource: Option<&Id>,
    most: usize,
) -> Result<(), Failure> {
    let ranking = rank(client, range, resource, most).await?;
    if client.json {
        return terminal::print_json(&ranking);
    }
    let span = local_span(&(ranking.from..ranking.to), zone);
    let mut text = if ranking.items.is_empty() {
        format!("No refusals {span}.\n")
    } else {
        let table = Table::new(HEADINGS, 3..5).page(ranking.items.iter().map(cells));
        format!(
            "{table}\nCounted {span}. Counts may be low.\n\
             SHADOWED requests were admitted, but a shadow limit would have refused them.\n"
        )
    };
    if ranking.truncated {
        text += "Only the newest part of the range was read: shorten it.\n";
    }
    terminal::print_fitted(&text)
}

/// A shadow limit refuses nothing, so its rows come last, and every page has to be read.
async fn rank(
    client: &Client,
    range: Range<Time>,
    resource: Option<&Id>,
    most: usize,
) -> Result<MostRefused, Failure> {
    let mut query = RefusalsQuery {
        from: Some(range.start),
        to: Some(range.end),
        limit: Some(LARGEST_PAGE),
        ..RefusalsQuery::default()
    };
    let mut items = vec![];
    let mut shadowed = vec![];
    loop {
        let request = ApiRequest::new(Route::Refusals).query(&query)?;
        let page: RefusalsPage = client.fetch(request).await?.parse()?;
        let wanted = |row: &RefusalRow| resource.is_none_or(|resource| *resource == row.resource);
        for row in page.items.into_iter().filter(wanted) {
            if row.refused > 0 && items.len() < most {
                items.push(row);
            } else if row.shadowed > 0 {
                shadowed.push(row);
            }
        }
        shadowed.sort_by_key(|row| std::cmp::Reverse(row.shadowed));
        shadowed.truncate(most);
        query.cursor = page.next;
        if query.cursor.is_none() {
            items.extend(shadowed);
            return Ok(MostRefused {
                from: page.from,
                to: page.to,
                truncated: page.truncated,
                items,
            });
        }
    }
}

fn cells(row: &RefusalRow) -> Vec<String> {
    vec![
        row.entity.to_string(),
        row.resource.to_string(),
        row.limit.to_string(),
        grouped(row.refused),
        grouped(row.shadowed),
    ]
}
