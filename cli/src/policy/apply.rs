//! `weir policy plan`, `apply` and `rollback`: show the changes, then make exactly those.

use std::{collections::BTreeSet, path::Path};

use serde::Serialize;
use weir_api::{Change, PolicyWarning, PutPolicyReply};

use super::file::PolicyFile;
use super::remote::{self, Upload};
use crate::client::{Client, Target};
use crate::diff;
use crate::exit::Failure;
use crate::output::{counted, terminal};

/// How many of the entities that stay behind are named.
const NAMED: usize = 10;

#[derive(Clone, Copy, clap::Args)]
pub struct ApplyArgs {
    /// Remove the entities that another revision declared and this policy omits
    #[arg(long)]
    prune: bool,
    /// Fail unless this revision is the one in force
    #[arg(long, value_name = "REVISION")]
    if_revision: Option<u64>,
}

/// What a plan, an apply or a rollback came to, as `--json` prints it.
#[derive(Serialize)]
struct Summary<'a> {
    revision: u64,
    dry_run: bool,
    change_count: usize,
    changes: &'a [Change],
    warnings: &'a [PolicyWarning],
    #[serde(flatten)]
    omitted: Omitted,
    /// The revision that a rollback goes back to.
    restored: Option<u64>,
}

/// The entities that the policy omits, and that only pruning would remove.
#[derive(Default, Serialize)]
struct Omitted {
    kept: Vec<String>,
    kept_is_cut: bool,
}

pub async fn file(
    target: &Target,
    path: &Path,
    args: ApplyArgs,
    dry_run: bool,
) -> Result<(), Failure> {
    let file = PolicyFile::open(path)?;
    let document = match weir_document::read(&file.bytes) {
        Ok(document) => document,
        Err(mistakes) => {
            terminal::eprint_lines(file.annotate("error", &mistakes))?;
            return Err(format!("{} is not valid, so it was not sent", file.name).into());
        }
    };
    let client = &target.connect().await?;
    let upload = Upload {
        client,
        document: &document,
        bytes: &file.bytes,
        prune: args.prune,
    };
    plan_and_apply(upload, args.if_revision, dry_run, None).await
}

pub async fn rollback(
    client: &Client,
    revision: Option<u64>,
    args: ApplyArgs,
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
        prune: args.prune,
    };
    plan_and_apply(
        upload,
        args.if_revision.or(Some(current)),
        dry_run,
        Some(revision),
    )
    .await
}

async fn plan_and_apply(
    upload: Upload<'_>,
    if_revision: Option<u64>,
    dry_run: bool,
    restored: Option<u64>,
) -> Result<(), Failure> {
    let client = upload.client;
    let pruning = Upload {
        prune: true,
        ..upload
    };
    let plan = match upload.plan(if_revision).await {
        Err(failure) if !upload.prune && pruning.plan(if_revision).await.is_ok() => {
            let advice = how_to_prune(restored);
            return Err(format!(
                "{failure}. That is an entity which this policy omits: to remove it, {advice}"
            )
            .into());
        }
        plan => plan?,
    };
    let omitted = if upload.prune {
        Omitted::default()
    } else {
        omitted(pruning, &plan).await
    };
    if !client.json {
        terminal::print_lines(diff::lines(&plan.changes, plan.count()))?;
        terminal::eprint_lines(plan.warnings.iter().map(warning_line))?;
    }
    let revision = if dry_run {
        plan.revision
    } else {
        upload.apply(plan.revision).await?.revision
    };
    let summary = Summary {
        revision,
        dry_run,
        change_count: plan.count(),
        changes: &plan.changes,
        warnings: &plan.warnings,
        omitted,
        restored,
    };
    terminal::print_either(client.json, &summary, summary.lines(&client.namespace))
}

impl Summary<'_> {
    fn lines(&self, namespace: &str) -> Vec<String> {
        let revision = self.revision;
        let count = counted(self.change_count, "change");
        let mut lines = vec![match self.restored {
            _ if self.dry_run => {
                format!(
                    "{count} to revision {revision} of namespace {namespace}. Nothing was applied."
                )
            }
            Some(old) => format!(
                "Restored revision {old}: {count}. Namespace {namespace} is at revision {revision}."
            ),
            None => format!("Applied {count}. Namespace {namespace} is at revision {revision}."),
        }];
        let advice = how_to_prune(self.restored);
        let kept = &self.omitted.kept;
        if !kept.is_empty() {
            let mut names = kept[..kept.len().min(NAMED)].join(", ");
            if kept.len() > NAMED {
                names += &format!(" and {} more", kept.len() - NAMED);
            }
            lines.push(format!(
                "Still in force, though this policy omits them: {names}. To remove them, {advice}."
            ));
        }
        if self.omitted.kept_is_cut {
            lines.push(format!(
                "There are too many changes to list every entity that this policy omits. To remove them, {advice}."
            ));
        }
        lines
    }
}

fn warning_line(PolicyWarning { path, message }: &PolicyWarning) -> String {
    let separator = if path.is_empty() { "" } else { ": " };
    format!("warning: {path}{separator}{message}")
}

/// A bare second rollback would restore the bad revision, so the advice names the good one.
fn how_to_prune(restored: Option<u64>) -> String {
    match restored {
        Some(revision) => format!("repeat with `rollback {revision} --prune`"),
        None => "add --prune".into(),
    }
}

/// Compares `plan` with one that prunes. It is advice, so it never stops an apply.
async fn omitted(pruning: Upload<'_>, plan: &PutPolicyReply) -> Omitted {
    let Ok(pruned) = pruning.plan(Some(plan.revision)).await else {
        return Omitted::default();
    };
    Omitted {
        kept: changed_entities(&pruned)
            .difference(&changed_entities(plan))
            .map(ToString::to_string)
            .collect(),
        kept_is_cut: pruned.count() > pruned.changes.len() && pruned.count() > plan.count(),
    }
}

fn changed_entities(plan: &PutPolicyReply) -> BTreeSet<&str> {
    plan.changes
        .iter()
        .filter_map(|change| diff::entity_path(&change.path))
        .collect()
}
