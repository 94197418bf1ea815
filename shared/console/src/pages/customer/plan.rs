//! Changing a customer's plan, only if its record is still as it was when the form was opened.

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};
use weir_api::{EditEntityReply, EntityQuery, ErrorCode, Route, header};
use weir_rules::{Id, Name};

use super::fields::{self, Field, Form};
use super::lookup;
use crate::change::{Change, Done, Review};
use crate::failure::{Failure, Outcome};
use crate::visit::Visit;

/// The version of a record that does not exist.
const NO_RECORD: &str = "none";

pub struct ChangePlan(pub Id);

/// What matters here of a policy.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Names {
    plans: BTreeMap<String, IgnoredAny>,
    entities: BTreeMap<String, IgnoredAny>,
}

impl ChangePlan {
    /// The plan that the record names, and the record's version.
    async fn current(&self, visit: &Visit<'_>) -> Result<(Option<Name>, String), Failure> {
        let record = lookup::record(visit, &self.0).await?;
        Ok(record.map_or((None, NO_RECORD.into()), |(record, etag)| {
            (record.plan, etag)
        }))
    }
}

fn words(plan: Option<&Name>) -> String {
    plan.map_or("no plan of its own".into(), |plan| {
        format!("the plan {plan}")
    })
}

fn changed_meanwhile() -> Failure {
    Failure::invalid(
        "Someone else changed this customer after you opened the form. See what it has now, and go on if you still want to.",
    )
}

impl Change for ChangePlan {
    async fn form(&self, visit: &Visit<'_>, refusal: Option<&Failure>) -> Outcome {
        let (plan, version) = self.current(visit).await?;
        let names: Names = visit.call(Route::GetPolicy).fetch().await?;
        let mut choice = Field::new(
            visit,
            "plan",
            "Plan",
            "With none, it takes the plan that its parent or the start of its id gives it, if any.",
        );
        choice
            .choices
            .push((String::new(), "None of its own".into()));
        choice
            .choices
            .extend(names.plans.into_keys().map(|name| (name.clone(), name)));
        if !visit.is_post {
            choice.value = plan.as_deref().unwrap_or_default().into();
        }
        let version = Field {
            kind: "hidden",
            value: version,
            ..Field::new(visit, "version", "", "")
        };
        let about = format!("It now has {}.", words(plan.as_ref()));
        Form {
            visit,
            id: &self.0,
            title: "Change plan",
            about,
            refusal,
            fields: vec![choice, version],
        }
        .show()
    }

    async fn review(&self, visit: &Visit<'_>) -> Outcome {
        let id = &self.0;
        let wanted: Option<Name> = fields::parsed(visit.field("plan"), "Plan")?;
        let (plan, version) = self.current(visit).await?;
        if version != visit.field("version") {
            return Err(changed_meanwhile());
        }
        if wanted == plan {
            return Err(Failure::invalid(format!(
                "It already has {}.",
                words(plan.as_ref())
            )));
        }
        let names: Names = visit.call(Route::GetPolicy).fetch().await?;
        let mut effects = vec![
            format!(
                "{id} goes from {} to {}.",
                words(plan.as_ref()),
                words(wanted.as_ref())
            ),
            "The new limits apply within seconds. Its usage so far is kept.".into(),
        ];
        effects
            .extend((version == NO_RECORD).then(|| "It has no record yet, so one is made.".into()));
        let declared = names.entities.contains_key(&**id).then(|| {
            "The policy declares this customer. Change its plan in the policy file too, or the next apply of that file will undo this.".into()
        });
        visit.render(&Review {
            visit,
            title: format!("Change the plan of {id}?"),
            effects,
            warnings: Vec::from_iter(declared),
            button: "Change plan",
            is_dangerous: false,
            pinned: vec![],
        })
    }

    async fn apply(&self, visit: &Visit<'_>) -> Result<Done, Failure> {
        let plan: Option<Name> = fields::parsed(visit.field("plan"), "Plan")?;
        let query = EntityQuery { id: self.0.clone() };
        let call = visit
            .call(Route::PatchEntity)
            .query(&query)
            .json(&BTreeMap::from([("plan", &plan)]));
        let call = match visit.field("version") {
            NO_RECORD => call.header(header::IF_NONE_MATCH, "*"),
            etag => call.header(header::IF_MATCH, etag),
        };
        match call.fetch::<EditEntityReply>().await {
            Err(failure) if failure.has_code(ErrorCode::ChangedMeanwhile) => {
                Err(changed_meanwhile())
            }
            Err(failure) => Err(failure),
            Ok(_) => Ok(Done {
                notice: format!("{} now has {}.", self.0, words(plan.as_ref())),
                to: visit.customer_link(&self.0),
            }),
        }
    }
}
