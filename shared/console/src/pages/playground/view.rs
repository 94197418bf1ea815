//! The playground's one page.

use std::sync::Arc;

use askama::Template;
use weir_api::{BalancesQuery, BalancesReply, EntityRow, Page, Route, Standing};
use weir_rules::{Id, Time};

use super::actions::{Action, MAX_BURST};
use super::answer::{self, Answer};
use super::snippet::{LANGUAGES, Language};
use crate::exchanges::{Exchange, MAX_KEPT, Sent};
use crate::failure::{Failure, Outcome};
use crate::link::Link;
use crate::visit::Visit;

const MAX_SUGGESTED: usize = 50;
const MAX_BALANCES: usize = 12;

/// What each of the clock's buttons sends, and says.
const STEPS: [(&str, &str); 4] = [
    ("10s", "10 seconds"),
    ("1min", "1 minute"),
    ("1h", "1 hour"),
    ("1day", "1 day"),
];

#[derive(Template)]
#[template(path = "playground/page.html")]
struct Playground<'a> {
    visit: &'a Visit<'a>,
    refused: Option<(Action, &'a Failure)>,
    entity: &'a str,
    entities: &'a [EntityRow],
    resource: &'a str,
    resources: Vec<&'a Id>,
    balances: &'a [Standing],
    has_more_balances: bool,
    history: &'a [Arc<Exchange>],
    shown: Option<Shown<'a>>,
}

struct Shown<'a> {
    exchange: &'a Exchange,
    answer: Answer,
    language: &'static Language,
    code: String,
    /// Whether the playground has settled or released the answer's lease.
    is_lease_ended: bool,
}

pub async fn page(visit: &Visit<'_>, refused: Option<(Action, &Failure)>) -> Outcome {
    let first_few = [("limit", MAX_SUGGESTED)];
    let entities: Page<EntityRow> = visit.get(Route::Entities, &first_few).await?;
    let first = entities.items.first().map_or("key-1", |row| &*row.id);
    let entity = typed(visit, "entity").unwrap_or(first);
    let balances = balances(visit, entity).await;
    let limits = balances.as_ref().map_or(&[][..], |reply| &reply.limits);
    let mut resources = Vec::from_iter(limits.iter().map(|limit| &limit.resource));
    resources.sort();
    resources.dedup();
    // A form that was sent with no resource has none in the address either.
    let is_fresh = typed(visit, "call").is_none();
    let suggested = resources.first().copied().filter(|_| is_fresh);
    let history = visit.exchanges.of(&visit.namespace);
    visit.render(&Playground {
        visit,
        refused,
        entity,
        entities: &entities.items,
        resource: typed(visit, "resource").unwrap_or(suggested.map_or("", |id| id)),
        resources,
        balances: &limits[..limits.len().min(MAX_BALANCES)],
        has_more_balances: limits.len() > MAX_BALANCES
            || balances.as_ref().is_some_and(|reply| reply.truncated),
        history: &history,
        shown: shown(visit, &history)?,
    })
}

/// A field of the request's form: as it has just come back, or else as the address has it.
fn typed<'a>(visit: &'a Visit<'_>, name: &str) -> Option<&'a str> {
    match Action::of(visit) {
        Ok(Action::Send) => Some(visit.field(name)),
        _ => visit.param(name),
    }
}

/// The page does without them if the id is bad or there is no policy. Sending a request then says why.
async fn balances(visit: &Visit<'_>, entity: &str) -> Option<BalancesReply> {
    let entity = entity.parse().ok()?;
    let query = BalancesQuery { entity };
    visit.get(Route::Balances, &query).await.ok()
}

/// By default the newest exchange, at its first refusal or else its last answer.
fn shown<'a>(
    visit: &Visit<'_>,
    history: &'a [Arc<Exchange>],
) -> Result<Option<Shown<'a>>, Failure> {
    let number = visit.parsed::<u64>("sent")?;
    let is_wanted = |exchange: &&Arc<Exchange>| number.is_none_or(|it| it == exchange.number);
    let Some(exchange) = history.iter().find(is_wanted) else {
        return Ok(None);
    };
    let replies = &exchange.replies;
    let first_refusal = replies.iter().position(|it| answer::tone(it) != "ok");
    let usual = first_refusal.map_or(replies.len(), |index| index + 1);
    let position = visit.parsed::<usize>("answer")?.unwrap_or(usual);
    let Some(reply) = replies.get(position.wrapping_sub(1)) else {
        return Ok(None);
    };
    let answer = Answer::new(exchange.sent.route(), position, reply);
    let chosen = LANGUAGES
        .iter()
        .find(|it| visit.param("code") == Some(it.id));
    let language = chosen.unwrap_or(&LANGUAGES[0]);
    let lease = answer.said.lease.as_ref();
    Ok(Some(Shown {
        exchange,
        language,
        code: (language.write)(&visit.exchanges.url, exchange),
        is_lease_ended: lease.is_some_and(|lease| history.iter().any(|it| ends(it, lease))),
        answer,
    }))
}

fn ends(exchange: &Exchange, lease: &str) -> bool {
    let named = match &exchange.sent {
        Sent::Request(..) => return false,
        Sent::Settle(body) => &body.lease,
        Sent::Release(body) => &body.lease,
    };
    named == lease && exchange.replies.iter().any(|reply| reply.status == 200)
}

impl Playground<'_> {
    fn typed(&self, name: &str) -> Option<&str> {
        typed(self.visit, name)
    }

    /// Why this form came back.
    fn refusal(&self, actions: &[Action]) -> Option<&Failure> {
        let refused = self.refused.filter(|(action, _)| actions.contains(action));
        refused.map(|(_, why)| why)
    }

    fn link_to(&self, exchange: &Exchange) -> Link {
        let here = self.visit.here().without("answer");
        here.with("sent", exchange.number)
    }

    /// Limits refill by the second, so the minute is not enough here.
    fn second(&self, at: &Time) -> String {
        let zone = &self.visit.zone;
        format!("{} {zone}", zone.local(*at).strftime("%Y-%m-%d %H:%M:%S"))
    }
}

impl Shown<'_> {
    fn is(&self, exchange: &Exchange) -> bool {
        self.exchange.number == exchange.number
    }
}
