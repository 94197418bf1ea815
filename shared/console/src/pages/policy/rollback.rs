//! Going back to an earlier revision, as `weir policy rollback` does.

use std::collections::BTreeSet;

use askama::Template;
use weir_api::{EntityQuery, ErrorCode, PutPolicyReply, Route};
use weir_control::{PolicyServer, RollbackPlanner};
use weir_rules::{Document, Entity, Id};
use weir_words::changes::first_of;

use super::plan::{self, Plan};
use super::remote::{self, Upload, revision_field, revision_in_force};
use crate::change::{Change, Done};
use crate::failure::{Failure, Outcome};
use crate::visit::Visit;

pub struct RollBack;

#[derive(Template)]
#[template(path = "policy/rollback.html")]
struct Form<'a> {
    visit: &'a Visit<'a>,
    to: &'a str,
    refusal: Option<&'a Failure>,
    /// The revision that came first.
    overtaken_by: Option<u64>,
}

struct Server<'a> {
    visit: &'a Visit<'a>,
    prune: bool,
}

/// A failure of Weir's, or the planner's own reason.
struct Unplanned(Failure);

impl Change for RollBack {
    async fn form(&self, visit: &Visit<'_>, refusal: Option<&Failure>) -> Outcome {
        let to = if visit.is_post {
            visit.field("to")
        } else {
            visit.param("to").unwrap_or_default()
        };
        let overtaken_by = refusal.and_then(revision_in_force);
        visit.render(&Form {
            visit,
            to,
            refusal,
            overtaken_by,
        })
    }

    async fn review(&self, visit: &Visit<'_>) -> Outcome {
        let to = revision_field(visit, "to")?;
        let server = Server {
            visit,
            prune: !visit.field("prune").is_empty(),
        };
        let mut planner = RollbackPlanner::new(&server, Some(to)).await?;
        let (restored, reply) = planner.plan().await?;
        let text = json(&restored.document)?;
        let revision = reply.revision;
        let title = format!("Roll back to revision {to}?");
        let upload = server.upload(&text, revision);
        let mut plan = Plan::new(title, "Roll back", upload, reply, &BTreeSet::new()).await;
        if !restored.spared.is_empty() {
            let paths = first_of(&restored.spared);
            plan.notes.push(format!("Left as edited since: {paths}."));
        }
        plan.pinned.push(("revision", revision.to_string()));
        plan.pinned.push(("text", text.clone()));
        visit.render(&plan)
    }

    async fn apply(&self, visit: &Visit<'_>) -> Result<Done, Failure> {
        let to = revision_field(visit, "to")?;
        plan::apply(visit, &format!("Restored revision {to}:")).await
    }
}

fn json(document: &Document) -> Result<String, Failure> {
    serde_json::to_string(document).map_err(|error| Failure::Internal(error.to_string()))
}

impl Server<'_> {
    fn upload<'a>(&'a self, text: &'a str, revision: u64) -> Upload<'a> {
        Upload {
            visit: self.visit,
            text,
            prune: self.prune,
            revision,
        }
    }
}

impl PolicyServer for Server<'_> {
    type Error = Unplanned;

    async fn policy(&self, revision: Option<u64>) -> Result<(u64, Document), Unplanned> {
        remote::fetch(self.visit, revision).await.map_err(Unplanned)
    }

    async fn record(&self, id: &Id) -> Result<Option<Entity>, Unplanned> {
        let query = EntityQuery { id: id.clone() };
        match self.visit.get(Route::GetEntity, &query).await {
            Err(failure) if failure.has_code(ErrorCode::NotFound) => Ok(None),
            record => record.map(Some).map_err(Unplanned),
        }
    }

    async fn dry_run(
        &self,
        document: &Document,
        _restored: u64,
        current: u64,
    ) -> Result<PutPolicyReply, Unplanned> {
        let text = json(document).map_err(Unplanned)?;
        plan::compare(self.upload(&text, current))
            .await
            .map_err(Unplanned)
    }
}

impl From<String> for Unplanned {
    fn from(why: String) -> Self {
        Self(Failure::Invalid(why))
    }
}

impl From<Unplanned> for Failure {
    fn from(Unplanned(failure): Unplanned) -> Self {
        failure
    }
}
