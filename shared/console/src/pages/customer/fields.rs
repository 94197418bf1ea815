//! What the customer's forms share: their addresses, their fields and their words.

use std::{fmt::Display, str::FromStr};

use askama::Template;
use weir_api::{BucketReply, Expires, Standing};
use weir_rules::{Block, Id, Kind, Name, Time};

use super::lookup;
use crate::failure::{Failure, Outcome};
use crate::link::Link;
use crate::visit::Visit;

/// A link to a form.
pub struct Offer {
    pub label: &'static str,
    pub link: Link,
}

#[derive(Template)]
#[template(path = "customer/form.html")]
pub struct Form<'a> {
    pub visit: &'a Visit<'a>,
    pub id: &'a Id,
    pub title: &'a str,
    pub about: String,
    pub refusal: Option<&'a Failure>,
    pub fields: Vec<Field>,
}

pub struct Field {
    pub name: &'static str,
    pub label: &'static str,
    /// An input's `type`, unless it has choices.
    pub kind: &'static str,
    pub value: String,
    pub hint: String,
    /// Values and their labels.
    pub choices: Vec<(String, String)>,
}

impl Form<'_> {
    pub fn show(self) -> Outcome {
        self.visit.render(&self)
    }
}

impl Field {
    /// It holds what was typed.
    pub fn new(
        visit: &Visit<'_>,
        name: &'static str,
        label: &'static str,
        hint: impl Into<String>,
    ) -> Self {
        Self {
            name,
            label,
            kind: "text",
            value: visit.field(name).into(),
            hint: hint.into(),
            choices: vec![],
        }
    }

    pub fn time(visit: &Visit<'_>, name: &'static str, label: &'static str, hint: &str) -> Self {
        Self {
            kind: "datetime-local",
            ..Self::new(visit, name, label, format!("In {}. {hint}", visit.zone))
        }
    }
}

pub fn link(visit: &Visit<'_>, action: &str, id: &Id) -> Link {
    visit.link(&format!("/customer/{action}")).with("id", id)
}

/// What can be done to a limit. Only quotas and rate limits take a top-up.
pub fn offers(visit: &Visit<'_>, limit: &Standing, kind: Option<&Kind>) -> Vec<Offer> {
    let offer = |label, action| Offer {
        label,
        link: link(visit, action, &limit.entity)
            .with("resource", &limit.resource)
            .with("limit", &limit.name),
    };
    let top_up =
        matches!(kind, Some(Kind::Quota(_) | Kind::Rate(_))).then(|| offer("Top up", "top-up"));
    top_up
        .into_iter()
        .chain([offer("Reset", "reset")])
        .collect()
}

/// The limit that the address names, and its bucket.
pub async fn named_limit(visit: &Visit<'_>, id: &Id) -> Result<(Standing, BucketReply), Failure> {
    let (resource, name) = limit_in_address(visit)?;
    let bucket = lookup::bucket(visit, id, &resource).await?;
    let limit = bucket
        .limits
        .iter()
        .find(|limit| limit.name == name)
        .cloned();
    let missing = || Failure::NotFound(format!("{id} has no limit “{name}” on {resource}."));
    Ok((limit.ok_or_else(missing)?, bucket))
}

pub fn limit_in_address(visit: &Visit<'_>) -> Result<(Id, Name), Failure> {
    let resource = visit
        .parsed("resource")?
        .unwrap_or_else(Id::default_resource);
    let name = visit
        .parsed("limit")?
        .ok_or_else(|| Failure::invalid("The address names no limit."))?;
    Ok((resource, name))
}

/// `None` if it is empty.
pub fn parsed<T: FromStr<Err: Display>>(text: &str, label: &str) -> Result<Option<T>, Failure> {
    let value = (!text.is_empty()).then(|| text.parse()).transpose();
    value.map_err(|why| Failure::invalid(format!("{label}: {why}")))
}

/// A time to come, typed in the visit's zone.
pub fn future_time(visit: &Visit<'_>, name: &str, label: &str) -> Result<Option<Time>, Failure> {
    let Some(local) = parsed::<jiff::civil::DateTime>(visit.field(name).trim(), label)? else {
        return Ok(None);
    };
    let zoned = jiff::tz::TimeZoneDatabase::bundled()
        .get(&visit.zone.to_string())
        .and_then(|zone| zone.to_timestamp(local));
    let at = Time::from(zoned.map_err(|why| Failure::invalid(format!("{label}: {why}")))?);
    if at <= visit.now {
        return Err(Failure::invalid(format!(
            "{label}: choose a time after {}.",
            visit.time(visit.now)
        )));
    }
    Ok(Some(at))
}

pub fn lasting(visit: &Visit<'_>, expires: Expires) -> String {
    match expires {
        Expires::Reset => "until the limit next resets".into(),
        Expires::Never => "as credit that never expires".into(),
        Expires::At(at) => format!("as credit until {}", visit.time(at)),
    }
}

/// `for chat, until it is lifted`.
pub fn block_terms(visit: &Visit<'_>, block: &Block) -> String {
    let resource = block.resource.as_deref().unwrap_or("every resource");
    let until = block
        .until
        .map_or("it is lifted".into(), |at| visit.time(at));
    format!("for {resource}, until {until}")
}
