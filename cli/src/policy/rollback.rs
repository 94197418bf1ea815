//! `weir policy rollback`.

use weir_api::{EntityQuery, ErrorCode, Route};
use weir_control::{Restored, Rollback};
use weir_rules::Document;

use super::apply::{ApplyArgs, MAX_PLANS, Plan, Restoring, keeps_changing};
use super::remote::{self, Upload};
use crate::client::{ApiRequest, Client};
use crate::exit::Failure;

pub async fn run(
    client: &Client,
    revision: Option<u64>,
    args: ApplyArgs,
    dry_run: bool,
) -> Result<(), Failure> {
    let (current, mut standing) = remote::fetch(client, None).await?;
    let revision = revision
        .or(current.checked_sub(1))
        .ok_or("no policy has been applied, so none can be undone")?;
    let (_, earlier) = remote::fetch(client, Some(revision)).await?;
    let (_, in_force) = remote::fetch(client, Some(current)).await?;
    let mut rollback = Rollback::new(earlier, in_force);
    for _ in 0..MAX_PLANS {
        let Restored { document, spared } = rollback.document(&standing).map_err(|mistakes| {
            format!("revision {revision} does not suit the entities as they were edited since: {mistakes}")
        })?;
        let upload = Upload {
            client,
            document: &document,
            bytes: &serde_json::to_vec(&document)?,
            prune: args.prune,
        };
        let restoring = Restoring { revision, spared };
        let plan = Plan::make(upload, args.if_revision.or(Some(current)), Some(restoring)).await?;
        let found_edits = rollback.spare(&plan.reply.changes);
        // This reading catches an edit from before the plan, and the plan's digest one from after it.
        let seen = std::mem::replace(&mut standing, read_standing(client, &rollback).await?);
        if !found_edits && seen == standing && plan.carry_out(dry_run).await? {
            return Ok(());
        }
    }
    Err(keeps_changing())
}

async fn read_standing(client: &Client, rollback: &Rollback) -> Result<Document, Failure> {
    let (_, mut standing) = remote::fetch(client, None).await?;
    for id in rollback.edited_elsewhere() {
        let request = ApiRequest::new(Route::GetEntity).query(&EntityQuery { id: id.clone() })?;
        let reply = client.send(request).await?;
        if !reply.has_code(ErrorCode::NotFound) {
            standing
                .entities
                .insert(id.clone(), reply.success()?.parse()?);
        }
    }
    Ok(standing)
}
