//! `weir policy plan` and `apply`: show the changes, then make exactly those.

use std::path::Path;

use serde::Serialize;
use weir_api::{Change, PolicyWarning, PutPolicyReply};
use weir_control::{KEEPS_CHANGING, MAX_PLANS};
use weir_words::changes::{Omitted, first_of};

use super::file::PolicyFile;
use super::remote::Upload;
use crate::client::Target;
use crate::diff;
use crate::exit::Failure;
use crate::output::{counted, terminal};

#[derive(Clone, Copy, clap::Args)]
pub struct ApplyArgs {
    /// Remove the entities that another revision declared and this policy omits
    #[arg(long)]
    pub prune: bool,
    /// Fail unless this revision is the one in force
    #[arg(long, value_name = "REVISION")]
    pub if_revision: Option<u64>,
}

/// What a plan, an apply or a rollback came to, as `--json` prints it.
#[derive(Serialize)]
struct Summary<'a> {
    revision: u64,
    dry_run: bool,
    change_count: usize,
    changes: &'a [Change],
    overwrite_count: usize,
    warnings: &'a [PolicyWarning],
    #[serde(flatten)]
    omitted: Omitted,
    /// The revision that a rollback goes back to.
    restored: Option<u64>,
    /// The paths that a rollback leaves as they were edited.
    spared: &'a [String],
}

/// What a rollback adds to a plan.
pub struct Restoring {
    pub revision: u64,
    pub spared: Vec<String>,
}

/// A dry run, which can then be made true.
pub struct Plan<'a> {
    pub upload: Upload<'a>,
    pub reply: PutPolicyReply,
    pub restoring: Option<Restoring>,
}

pub async fn file(
    target: &Target,
    path: &Path,
    args: ApplyArgs,
    dry_run: bool,
) -> Result<(), Failure> {
    let file = PolicyFile::open(path)?;
    let document = file.document("sent")?;
    let client = &target.connect().await?;
    let upload = Upload {
        client,
        document: &document,
        bytes: &file.bytes,
        prune: args.prune,
    };
    let mut if_revision = args.if_revision;
    for _ in 0..MAX_PLANS {
        let reply = compare(upload, if_revision, None).await?;
        let plan = Plan {
            upload,
            reply,
            restoring: None,
        };
        if_revision = Some(plan.reply.revision);
        if plan.carry_out(dry_run).await? {
            return Ok(());
        }
    }
    Err(KEEPS_CHANGING.into())
}

/// A dry run. If an entity that the policy omits stands in its way, the failure says how to remove it.
pub async fn compare(
    upload: Upload<'_>,
    if_revision: Option<u64>,
    restored: Option<u64>,
) -> Result<PutPolicyReply, Failure> {
    match upload.plan(if_revision).await {
        Err(failure) if !upload.prune && upload.pruning().plan(if_revision).await.is_ok() => {
            let advice = how_to_prune(restored);
            Err(format!(
                "{failure}. That is an entity which this policy omits: to remove it, {advice}"
            )
            .into())
        }
        reply => reply,
    }
}

impl Plan<'_> {
    /// Shows the changes, and makes them. False if an edit came first, so that they would be others.
    pub async fn carry_out(self, dry_run: bool) -> Result<bool, Failure> {
        let Self {
            upload,
            reply: plan,
            restoring,
        } = self;
        let client = upload.client;
        let omitted = if upload.prune {
            Omitted::default()
        } else {
            omitted(upload.pruning(), &plan).await
        };
        if !client.json {
            terminal::print_lines(diff::lines(&plan.changes, plan.count()))?;
            terminal::eprint_lines(plan.warnings.iter().map(diff::warning_line))?;
        }
        let revision = if dry_run {
            Some(plan.revision)
        } else {
            upload.apply(&plan).await?
        };
        let Some(revision) = revision else {
            let news = "An entity was edited meanwhile, so that was not applied. Comparing again.";
            return terminal::eprint_lines([news.into()]).map(|()| false);
        };
        let summary = Summary {
            revision,
            dry_run,
            change_count: plan.count(),
            changes: &plan.changes,
            overwrite_count: plan.overwrite_count,
            warnings: &plan.warnings,
            omitted,
            restored: restoring.as_ref().map(|restoring| restoring.revision),
            spared: restoring
                .as_ref()
                .map_or(&[], |restoring| &restoring.spared),
        };
        terminal::print_either(client.json, &summary, summary.lines(&client.namespace))?;
        Ok(true)
    }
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
        if self.overwrite_count > 0 {
            let count = counted(self.overwrite_count, "edit");
            let verb = if self.dry_run {
                "would overwrite"
            } else {
                "overwrote"
            };
            lines.push(format!(
                "This {verb} {count} made with `weir entity` or through /entity."
            ));
        }
        if !self.spared.is_empty() {
            lines.push(format!("Left as edited since: {}.", first_of(self.spared)));
        }
        let advice = how_to_prune(self.restored);
        if !self.omitted.kept.is_empty() {
            let names = first_of(&self.omitted.kept);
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
    Omitted::between(plan, &pruned)
}
