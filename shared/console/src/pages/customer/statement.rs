//! A statement to download: the file that `weir statement --csv` prints.

use std::iter::successors;

use askama::Template;
use futures_util::future::BoxFuture;
use weir_api::ApiRequest;
use weir_rules::{Billing, Id, Time};
use weir_statement::csv::{Csv, text_cell};
use weir_statement::{Period, Source, Statements};

use crate::failure::{Failure, Outcome};
use crate::response::{self, with_status};
use crate::visit::Visit;

/// With the open one, a year's. The oldest is still within the time that usage is kept.
const PERIODS: usize = 13;

/// How much of an id goes into a file's name.
const NAME_LENGTH: usize = 64;

#[derive(Template)]
#[template(path = "customer/no_statement.html")]
struct NoStatement<'a> {
    visit: &'a Visit<'a>,
    id: &'a Id,
    why: String,
}

struct ApiSource<'a>(&'a Visit<'a>);

impl Source for ApiSource<'_> {
    fn get(&self, request: ApiRequest) -> BoxFuture<'_, Result<Vec<u8>, weir_statement::Failure>> {
        Box::pin(async move {
            let reply = self.0.call_with(request).send().await;
            let reply = reply.and_then(|reply| reply.success());
            Ok(reply.map_err(|failure| failure.to_string())?.body)
        })
    }
}

/// Each period's month and its days, newest first.
pub fn periods(billing: &Billing, now: Time) -> Vec<(String, String)> {
    let zone = billing.tz.clone().unwrap_or_default();
    let write = |at: Time, pattern: &str| zone.local(at).strftime(pattern).to_string();
    let periods = successors(Some(billing.period_at(now)), |later| {
        Some(billing.period_at(later.start - 1))
    });
    let described = periods.take(PERIODS).map(|period| {
        let open = if now < period.end {
            " (still open)"
        } else {
            ""
        };
        let days = format!(
            "{} to {}{open}",
            write(period.start, "%-d %b"),
            write(period.end - 1, "%-d %b %Y")
        );
        (write(period.start, "%Y-%m"), days)
    });
    described.collect()
}

pub async fn download(visit: &Visit<'_>, id: &Id) -> Outcome {
    let period = visit.parsed("period")?.unwrap_or(Period::Last);
    let refuse = |why: String| {
        Ok(with_status(
            visit.render(&NoStatement { visit, id, why })?,
            409,
        ))
    };
    let statements = match Statements::read(&ApiSource(visit), Some(id), period, visit.now).await {
        // A file has no place for a warning.
        Ok(statements) if statements.is_behind => {
            return refuse("the period is incomplete. Its usage is still being counted: try again in a moment.".into());
        }
        Ok(statements) => statements,
        Err(why) => return refuse(why.to_string()),
    };
    let units = statements.units.clone();
    let mut csv = Csv::new(&units, visit.param("bom").is_some(), text_cell);
    let mut file = vec![];
    let written = statements.write(&mut csv, &mut file);
    written.map_err(|error| Failure::Internal(error.to_string()))?;
    let short_id = String::from_iter(id.chars().take(NAME_LENGTH));
    let name = format!(
        "statement-{short_id}-{}.csv",
        visit.param("period").unwrap_or("last")
    );
    response::download(
        &name,
        "text/csv; charset=utf-8",
        String::from_utf8_lossy(&file).into(),
    )
}
