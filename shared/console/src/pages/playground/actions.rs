//! What the playground's forms do.

use serde::Deserialize;
use weir_api::{AcquireBody, ReleaseBody, Route, SettleBody, UnitAmounts};
use weir_rules::{Id, Period};

use crate::exchanges::Sent;
use crate::failure::Failure;
use crate::link::Link;
use crate::once::Applied;
use crate::response::redirect;
use crate::visit::{DONE, Visit};

pub const MAX_BURST: usize = 50;

/// The request's form. Once it is sent, the address holds it too.
const REQUEST_FIELDS: [&str; 5] = ["entity", "resource", "amounts", "call", "times"];

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Send,
    Settle,
    Release,
    Advance,
}

impl Action {
    pub fn of(visit: &Visit<'_>) -> Result<Self, Failure> {
        #[derive(Deserialize)]
        struct Form {
            task: Action,
        }
        visit.form().map(|Form { task }| task)
    }

    pub async fn apply(self, visit: &Visit<'_>) -> Result<Applied, Failure> {
        let lease = visit.field("lease").to_owned();
        let to = match self {
            Self::Advance => return advance(visit).await,
            Self::Send => {
                let sent = send(visit, request(visit)?, times(visit)?).await?;
                let keep = |link: Link, name| link.with(name, visit.field(name));
                REQUEST_FIELDS.into_iter().fold(sent, keep)
            }
            Self::Settle => {
                let body = SettleBody {
                    lease,
                    consumed: amounts(visit.field("consumed"), "True totals")?,
                    also: vec![],
                };
                send(visit, Sent::Settle(body), 1).await?
            }
            Self::Release => send(visit, Sent::Release(ReleaseBody { lease }), 1).await?,
        };
        Ok(Applied {
            response: redirect(&to)?,
            notice: None,
        })
    }
}

fn request(visit: &Visit<'_>) -> Result<Sent, Failure> {
    let id = |name, label| {
        let id = visit.field(name).parse::<Id>();
        id.map_err(|why| Failure::Invalid(format!("{label}: {why}")))
    };
    let route = match visit.field("call") {
        "acquire" => Route::Acquire,
        "check" => Route::Check,
        "record" => Route::Record,
        _ => return Err(Failure::invalid("Call: choose acquire, check or record")),
    };
    let body = AcquireBody {
        entity: id("entity", "Entity")?,
        resource: match visit.field("resource") {
            "" => None,
            _ => Some(id("resource", "Resource")?),
        },
        consume: amounts(visit.field("amounts"), "Amounts")?,
        also: vec![],
        lease_ttl_s: None,
    };
    Ok(Sent::Request(route, body))
}

fn amounts(text: &str, label: &str) -> Result<UnitAmounts, Failure> {
    let amounts = weir_words::parse_amounts(text.split_whitespace());
    amounts.map_err(|why| Failure::Invalid(format!("{label}: {why}")))
}

fn times(visit: &Visit<'_>) -> Result<usize, Failure> {
    let times = visit.field("times").trim().parse().ok();
    let times = times.filter(|times| (1..=MAX_BURST).contains(times));
    times.ok_or_else(|| Failure::Invalid(format!("Times: give a number from 1 to {MAX_BURST}")))
}

/// One after another, so that the answers have an order. Gives the page that shows them.
async fn send(visit: &Visit<'_>, sent: Sent, times: usize) -> Result<Link, Failure> {
    let mut replies = vec![];
    for _ in 0..times {
        replies.push(visit.call(sent.route()).body(sent.body()).send().await?);
    }
    let namespace = visit.namespace.clone();
    let number = visit.exchanges.add(namespace, visit.now, sent, replies);
    Ok(visit.here().with("sent", number).without("answer"))
}

async fn advance(visit: &Visit<'_>) -> Result<Applied, Failure> {
    let by: Period = visit.field("by").trim().parse()?;
    let body = serde_json::json!({ "advance_ms": by.millis(), "even_if_real": true });
    visit.move_clock(&body).await?;
    Ok(Applied {
        response: redirect(&visit.here().with(DONE, visit.form_id()))?,
        notice: Some(format!("Moved the clock forward by {by}.")),
    })
}
