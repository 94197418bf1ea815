//! The review of an edit or a rollback, and the apply that follows it.

use std::collections::BTreeSet;

use askama::Template;
use weir_api::{ErrorCode, PutPolicyReply};
use weir_words::changes::{Omitted, first_of};
use weir_words::{counted, grouped};

use super::diff::Diff;
use super::remote::Upload;
use crate::change::Done;
use crate::failure::Failure;
use crate::visit::Visit;

const MAX_WARNINGS: usize = 50;
const HOW_TO_PRUNE: &str = "go back and tick “Remove the entities that this policy omits”";

#[derive(Template)]
#[template(path = "policy/plan.html")]
pub struct Plan<'a> {
    visit: &'a Visit<'a>,
    title: String,
    button: &'static str,
    revision: u64,
    diff: Diff,
    /// What is lost by applying.
    dangers: Vec<String>,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
    pub pinned: Vec<(&'static str, String)>,
}

impl<'a> Plan<'a> {
    /// `reply` is the upload's dry run. The `contested` paths were changed by someone else meanwhile.
    pub async fn new(
        title: String,
        button: &'static str,
        upload: Upload<'a>,
        reply: PutPolicyReply,
        contested: &BTreeSet<String>,
    ) -> Self {
        let mut dangers = vec![];
        if reply.overwrite_count > 0 {
            let edits = counted(reply.overwrite_count, "edit");
            dangers.push(format!(
                "This overwrites {edits} made to customers outside the policy."
            ));
        }
        let undone = reply
            .changes
            .iter()
            .filter(|change| contested.contains(&change.path))
            .count();
        if undone > 0 {
            let changes = counted(undone, "change");
            dangers.push(format!(
                "This overwrites {changes} that someone else applied while you were editing. \
                 To keep their work, go back and put it in your text."
            ));
        }
        let warnings = reply
            .warnings
            .iter()
            .map(|warning| at_path(&warning.path, &warning.message));
        let warnings = warnings.collect();
        let notes = omissions(upload, &reply).await;
        Self {
            visit: upload.visit,
            title,
            button,
            revision: reply.revision,
            diff: Diff::new(&reply.changes, reply.count(), contested),
            dangers,
            warnings,
            notes,
            pinned: vec![("digest", reply.changes_digest.unwrap_or_default())],
        }
    }

    fn shown_warnings(&self) -> Vec<String> {
        let mut shown: Vec<_> = self.warnings.iter().take(MAX_WARNINGS).cloned().collect();
        if self.warnings.len() > MAX_WARNINGS {
            shown.push(format!(
                "And {} more.",
                grouped(self.warnings.len() - MAX_WARNINGS)
            ));
        }
        shown
    }
}

pub fn at_path(path: &str, message: &str) -> String {
    if path.is_empty() {
        message.into()
    } else {
        format!("{path}: {message}")
    }
}

/// A dry run. If an entity that the policy omits stands in its way, the failure says how to remove it.
pub async fn compare(upload: Upload<'_>) -> Result<PutPolicyReply, Failure> {
    let failure = match upload.dry_run().await {
        Err(failure) if !upload.prune && failure.has_code(ErrorCode::InvalidPolicy) => failure,
        outcome => return outcome,
    };
    upload
        .pruning()
        .dry_run()
        .await
        .map_err(|_| failure.clone())?;
    Err(Failure::Invalid(format!(
        "{failure}. That is an entity which this policy omits: to remove it, tick the box below."
    )))
}

/// It is advice, so it never stops an apply.
async fn omissions(upload: Upload<'_>, reply: &PutPolicyReply) -> Vec<String> {
    if upload.prune {
        return vec![];
    }
    let pruned = upload.pruning().dry_run().await;
    let omitted = pruned
        .map(|pruned| Omitted::between(reply, &pruned))
        .unwrap_or_default();
    let mut notes = vec![];
    if !omitted.kept.is_empty() {
        let names = first_of(&omitted.kept);
        notes.push(format!("These stay in force, though this policy omits them: {names}. To remove them, {HOW_TO_PRUNE}."));
    }
    if omitted.kept_is_cut {
        notes.push(format!("There are too many changes to list every entity that this policy omits. To remove them, {HOW_TO_PRUNE}."));
    }
    notes
}

/// Applies what a review showed. `verb` starts the notice.
pub async fn apply(visit: &Visit<'_>, verb: &str) -> Result<Done, Failure> {
    let reply = match Upload::posted(visit)?.apply(visit.field("digest")).await {
        Err(failure) if failure.has_code(ErrorCode::ChangedMeanwhile) => {
            return Err(Failure::invalid(
                "A customer was edited after your review, so the changes would now be others. Review them again.",
            ));
        }
        reply => reply?,
    };
    let changes = counted(reply.count(), "change");
    Ok(Done {
        notice: format!(
            "{verb} {changes}. The policy is at revision {}.",
            reply.revision
        ),
        to: visit.link("/policy"),
    })
}
