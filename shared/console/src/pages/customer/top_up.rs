//! Adding to one limit, or taking credit back.

use weir_api::{Amount, BucketReply, Expires, Route, Standing, TopUpBody, TopUpReply, header};
use weir_rules::{Id, Kind, Quota, places_of};

use super::fields::{self, Field, Form};
use crate::change::{Change, Done, Review};
use crate::failure::{Failure, Outcome};
use crate::format;
use crate::visit::Visit;

pub struct TopUp(pub Id);

fn kind<'a>(limit: &Standing, bucket: &'a BucketReply) -> Option<&'a Kind> {
    bucket.rules.limits.get(&limit.name).map(|rule| rule.kind())
}

fn body(visit: &Visit<'_>, limit: &Standing, bucket: &BucketReply) -> Result<TopUpBody, Failure> {
    let amount: Option<Amount> = fields::parsed(visit.field("amount").trim(), "Amount")?;
    let amount = amount.filter(|amount| !amount.quantity().is_zero());
    let amount = amount.ok_or_else(|| Failure::invalid("Amount: write a number other than 0."))?;
    let places = places_of(&bucket.rules.decimals, &limit.unit);
    if amount.quantity().places() > places {
        return Err(Failure::invalid(format!(
            "Amount: {} has {places} decimal places, and nothing is rounded.",
            limit.unit
        )));
    }
    let expires = match (
        visit.field("lasts"),
        fields::future_time(visit, "until", "Expires")?,
    ) {
        ("until", Some(at)) => Some(Expires::At(at)),
        ("until", None) => return Err(Failure::invalid("Expires: choose a time.")),
        (_, Some(_)) => {
            return Err(Failure::invalid(
                "Expires: clear this time, or choose that it lasts until then.",
            ));
        }
        ("never", None) => Some(Expires::Never),
        _ => None,
    };
    let body = TopUpBody {
        entity: limit.entity.clone(),
        resource: Some(limit.resource.clone()),
        limit: limit.name.clone(),
        amount,
        expires,
    };
    body.checked_amount()?;
    Ok(body)
}

impl Change for TopUp {
    async fn form(&self, visit: &Visit<'_>, refusal: Option<&Failure>) -> Outcome {
        let (limit, bucket) = fields::named_limit(visit, &self.0).await?;
        let unit = &limit.unit;
        let mut inputs = vec![Field::new(
            visit,
            "amount",
            "Amount",
            format!("In {unit}, without commas."),
        )];
        if let Some(Kind::Quota(quota)) = kind(&limit, &bucket) {
            inputs[0].hint += " Below 0, it takes credit back.";
            let mut lasts = Field::new(
                visit,
                "lasts",
                "It lasts",
                "Credit outlasts resets, and can be taken back.",
            );
            let choices = [
                ("reset", "Until the next reset"),
                ("never", "Until it is spent, as credit"),
                ("until", "Until the time below, as credit"),
            ];
            let choices = choices
                .into_iter()
                .skip(usize::from(*quota == Quota::Lifetime));
            lasts
                .choices
                .extend(choices.map(|(value, label)| (value.into(), label.into())));
            inputs.extend([
                lasts,
                Field::time(visit, "until", "Expires", "Only for credit that expires."),
            ]);
        }
        let about = format!(
            "The limit “{}” on {} has {} left.",
            limit.name,
            limit.resource,
            format::amount(limit.remaining, unit)
        );
        Form {
            visit,
            id: &self.0,
            title: "Top up",
            about,
            refusal,
            fields: inputs,
        }
        .show()
    }

    async fn review(&self, visit: &Visit<'_>) -> Outcome {
        let (limit, bucket) = fields::named_limit(visit, &self.0).await?;
        let body = body(visit, &limit, &bucket)?;
        let asked = body.amount.quantity();
        let amount = format::amount(asked.abs(), &limit.unit);
        let target = format!(
            "the limit “{}” of {} on {}",
            limit.name, self.0, limit.resource
        );
        let effect = match kind(&limit, &bucket) {
            _ if asked.is_negative() => {
                format!("Takes back up to {amount} of credit from {target}.")
            }
            Some(Kind::Rate(_)) => format!(
                "Adds up to {amount} to {target}. It holds no more than {}.",
                format::amount(limit.capacity, &limit.unit)
            ),
            _ => format!(
                "Adds {amount} to {target}, {}.",
                fields::lasting(visit, body.expires.unwrap_or_default())
            ),
        };
        let debt = (limit.remaining.quantity().is_negative() && !asked.is_negative())
            .then(|| "The limit is in debt, and the top-up pays that first.".into());
        visit.render(&Review {
            visit,
            title: format!("Top up {}?", self.0),
            effects: vec![
                effect,
                format!(
                    "It has {} left now.",
                    format::amount(limit.remaining, &limit.unit)
                ),
            ],
            warnings: Vec::from_iter(debt),
            button: if asked.is_negative() {
                "Take back"
            } else {
                "Top up"
            },
            is_dangerous: asked.is_negative(),
            pinned: vec![],
        })
    }

    async fn apply(&self, visit: &Visit<'_>) -> Result<Done, Failure> {
        let (limit, bucket) = fields::named_limit(visit, &self.0).await?;
        let body = body(visit, &limit, &bucket)?;
        let call = visit
            .call(Route::TopUp)
            .json(&body)
            .header(header::IDEMPOTENCY_KEY, visit.form_id());
        let reply: TopUpReply = call.fetch().await?;
        let size = |amount: Amount| format::amount(amount.quantity().abs(), &limit.unit);
        let added = reply.added.unwrap_or(body.amount);
        let part = if added == body.amount {
            String::new()
        } else {
            format!(" of the {} asked for", size(body.amount))
        };
        let (verb, towards) = if body.amount.quantity().is_negative() {
            ("Took back", "from")
        } else {
            ("Added", "to")
        };
        let left = reply
            .remaining
            .map(|left| format!(" That left it with {}.", format::amount(left, &limit.unit)));
        Ok(Done {
            notice: format!(
                "{verb} {}{part} {towards} “{}” on {}.{}",
                size(added),
                limit.name,
                limit.resource,
                left.unwrap_or_default()
            ),
            to: visit.customer_link(&self.0),
        })
    }
}
