//! Creating an entity's record, never over one that exists.

use askama::Template;
use serde::Deserialize;
use weir_api::{EntityQuery, ErrorCode, NoQuery, Route, header};
use weir_rules::{Document, Entity, Id, Name};

use crate::change::{Change, Done, Review};
use crate::failure::{Failure, Outcome};
use crate::visit::Visit;

pub struct Create;

#[derive(Deserialize)]
struct Fields {
    id: Id,
    name: Option<String>,
    plan: Option<Name>,
    parent: Option<Id>,
}

#[derive(Template)]
#[template(path = "customers/new.html")]
struct Form<'a> {
    visit: &'a Visit<'a>,
    refusal: Option<&'a Failure>,
    id: &'a str,
    /// Each plan, and whether it is chosen.
    plans: Vec<(String, bool)>,
}

impl Change for Create {
    async fn form(&self, visit: &Visit<'_>, refusal: Option<&Failure>) -> Outcome {
        let chosen = visit.field("plan");
        let mut plans = Vec::from_iter(plans(visit).await?.iter().map(Name::to_string));
        // The policy may have lost it since, and the form keeps what was typed.
        if !chosen.is_empty() && !plans.iter().any(|plan| plan == chosen) {
            plans.push(chosen.into());
        }
        let plans = plans.into_iter().map(|plan| {
            let is_chosen = plan == chosen;
            (plan, is_chosen)
        });
        let suggested = visit.param("id").filter(|_| !visit.is_post);
        visit.render(&Form {
            visit,
            refusal,
            id: suggested.unwrap_or(visit.field("id")),
            plans: plans.collect(),
        })
    }

    async fn review(&self, visit: &Visit<'_>) -> Outcome {
        let Fields {
            id,
            name,
            plan,
            parent,
        } = visit.form()?;
        if has_record(visit, &id).await? {
            return Err(taken(&id));
        }
        let mut effects = vec![match name {
            Some(name) => format!("“{id}” gets a record, with the name “{name}”."),
            None => format!("“{id}” gets a record, with no name."),
        }];
        effects.push(match plan {
            Some(plan) => format!("It is on the plan {plan}."),
            None => "It names no plan, so it has the one that the policy gives its parent's children or its id, if any.".into(),
        });
        if let Some(parent) = parent {
            if !has_record(visit, &parent).await? {
                return Err(Failure::Invalid(format!(
                    "The parent “{parent}” has no record. Check its id, or create it first."
                )));
            }
            effects.push(format!(
                "What it spends is also charged to “{parent}”, unless the policy turns that off."
            ));
        }
        effects.push("Any usage that this id already has stays with it.".into());
        let mut warnings = vec![];
        if id.trim() != &*id {
            warnings.push(
                "The id starts or ends with a space. Requests must send that space too.".into(),
            );
        }
        visit.render(&Review {
            visit,
            title: "Create this customer?".into(),
            effects,
            warnings,
            button: "Create customer",
            is_dangerous: false,
            pinned: vec![],
        })
    }

    async fn apply(&self, visit: &Visit<'_>) -> Result<Done, Failure> {
        let Fields {
            id,
            name,
            plan,
            parent,
        } = visit.form()?;
        let record = Entity {
            name,
            plan,
            parent,
            ..Entity::default()
        };
        let call = visit
            .call(Route::PutEntity)
            .query(&EntityQuery { id: id.clone() })
            .header(header::IF_NONE_MATCH, "*")
            .json(&record);
        match call.send().await?.success() {
            Ok(_) => Ok(Done {
                notice: format!("Created “{id}”."),
                to: visit.customer_link(&id),
            }),
            Err(failure) if failure.has_code(ErrorCode::ChangedMeanwhile) => Err(taken(&id)),
            Err(failure) => Err(failure),
        }
    }
}

fn taken(id: &Id) -> Failure {
    Failure::Invalid(format!(
        "“{id}” already has a record. Choose another id, or open that customer to change it."
    ))
}

async fn has_record(visit: &Visit<'_>, id: &Id) -> Result<bool, Failure> {
    let query = EntityQuery { id: id.clone() };
    match visit.get::<Entity, _>(Route::GetEntity, &query).await {
        Ok(_) => Ok(true),
        Err(failure) if failure.has_code(ErrorCode::NotFound) => Ok(false),
        Err(failure) => Err(failure),
    }
}

async fn plans(visit: &Visit<'_>) -> Result<Vec<Name>, Failure> {
    match visit
        .get::<Document, _>(Route::GetPolicy, &NoQuery {})
        .await
    {
        Ok(document) => Ok(document.policy.plans.into_keys().collect()),
        Err(failure) if failure.has_code(ErrorCode::NoPolicy) => Ok(vec![]),
        Err(failure) => Err(failure),
    }
}
