//! `weir policy plan`, `apply` and `rollback`: show the changes, then make exactly those.

use std::io::{stderr, stdout};
use std::{collections::BTreeSet, path::Path};

use serde_json::json;

use super::file::PolicyFile;
use super::remote::{self, Outcome, Upload};
use crate::client::{Client, Target};
use crate::{Failure, diff, terminal, wording::counted};

/// How many of the entities that stay behind are named.
const NAMED: usize = 10;

#[derive(Clone, Copy, clap::Args)]
pub struct Flags {
    /// Remove the entities that another revision declared and this policy omits
    #[arg(long)]
    prune: bool,
    /// Fail unless this revision is the one in force
    #[arg(long, value_name = "REVISION")]
    if_revision: Option<u64>,
}

pub async fn file(
    target: &Target,
    path: &Path,
    flags: Flags,
    dry_run: bool,
) -> Result<(), Failure> {
    let file = PolicyFile::open(path)?;
    let document = match weir_document::read(&file.bytes) {
        Ok(document) => document,
        Err(mistakes) => {
            terminal::write_lines(stderr(), file.point_at("error", &mistakes))?;
            return Err(format!("{} is not valid, so it was not sent", file.name).into());
        }
    };
    let client = &target.connect().await?;
    let upload = Upload {
        client,
        document: &document,
        bytes: &file.bytes,
        prune: flags.prune,
    };
    change(upload, flags.if_revision, dry_run, None).await
}

pub async fn rollback(
    client: &Client,
    revision: Option<u64>,
    flags: Flags,
    dry_run: bool,
) -> Result<(), Failure> {
    let (current, _) = remote::fetch(client, None).await?;
    let revision = revision
        .or(current.checked_sub(1))
        .ok_or("no policy has been applied, so none can be undone")?;
    let (_, document) = remote::fetch(client, Some(revision)).await?;
    let upload = Upload {
        client,
        document: &document,
        bytes: &serde_json::to_vec(&document)?,
        prune: flags.prune,
    };
    change(
        upload,
        flags.if_revision.or(Some(current)),
        dry_run,
        Some(revision),
    )
    .await
}

async fn change(
    upload: Upload<'_>,
    over: Option<u64>,
    dry_run: bool,
    restored: Option<u64>,
) -> Result<(), Failure> {
    // A bare second rollback would restore the bad revision, so the advice names the good one.
    let pruning = restored.map_or("add --prune".into(), |revision| {
        format!("repeat with `rollback {revision} --prune`")
    });
    let pruned = Upload {
        prune: true,
        ..upload
    };
    let plan = match upload.plan(over).await {
        Err(failure) if !upload.prune && pruned.plan(over).await.is_ok() => {
            return Err(format!(
                "{failure}. That is an entity which this policy omits: to remove it, {pruning}"
            )
            .into());
        }
        plan => plan?,
    };
    let Kept {
        paths: kept,
        is_cut,
    } = if upload.prune {
        Kept::default()
    } else {
        left_behind(pruned, &plan).await
    };
    let json = upload.client.json;
    if !json {
        terminal::write_lines(stdout(), diff::lines_out_of(&plan.changes, plan.count()))?;
    }
    let revision = if dry_run {
        plan.revision
    } else {
        upload.apply(plan.revision).await?.revision
    };
    if json {
        let body = json!({
            "revision": revision,
            "dry_run": dry_run,
            "change_count": plan.count(),
            "changes": plan.changes,
            "kept": kept,
            "kept_is_cut": is_cut,
            "restored": restored,
        });
        return Ok(terminal::write_json(stdout(), &body)?);
    }
    let (namespace, count) = (&upload.client.namespace, counted(plan.count(), "change"));
    let verdict = match restored {
        _ if dry_run => {
            format!("{count} to revision {revision} of namespace {namespace}. Nothing was applied.")
        }
        Some(old) => format!(
            "Restored revision {old}: {count}. Namespace {namespace} is at revision {revision}."
        ),
        None => format!("Applied {count}. Namespace {namespace} is at revision {revision}."),
    };
    let note = (!kept.is_empty()).then(|| {
        let more = kept
            .len()
            .checked_sub(NAMED + 1)
            .map(|more| format!(" and {} more", more + 1));
        let names = kept[..kept.len().min(NAMED)].join(", ") + &more.unwrap_or_default();
        format!(
            "Still in force, though this policy omits them: {names}. To remove them, {pruning}."
        )
    });
    let unlisted = is_cut.then(|| {
        format!("There are too many changes to list every entity that this policy omits. To remove them, {pruning}.")
    });
    Ok(terminal::write_lines(
        stdout(),
        [verdict].into_iter().chain(note).chain(unlisted),
    )?)
}

/// The entities that only pruning would remove.
#[derive(Default)]
struct Kept {
    paths: Vec<String>,
    is_cut: bool,
}

/// It is advice, so it never stops an apply.
async fn left_behind(pruned: Upload<'_>, plan: &Outcome) -> Kept {
    let entities = |outcome: &Outcome| -> BTreeSet<String> {
        outcome
            .changes
            .iter()
            .filter_map(|change| diff::entity(change["path"].as_str()?))
            .map(Into::into)
            .collect()
    };
    let Ok(all) = pruned.plan(Some(plan.revision)).await else {
        return Kept::default();
    };
    Kept {
        paths: entities(&all)
            .difference(&entities(plan))
            .cloned()
            .collect(),
        is_cut: all.count() > all.changes.len() && all.count() > plan.count(),
    }
}
