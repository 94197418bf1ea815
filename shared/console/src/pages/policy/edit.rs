//! The editor. Its form holds the `revision` that must be in force, and `since`, the one that its text started from.

use std::collections::BTreeSet;

use askama::Template;
use weir_api::Mistake;
use weir_control::Changes;

use super::diff::Diff;
use super::plan::{self, Plan, at_path};
use super::remote::{self, Upload, revision_field, revision_in_force};
use super::yaml;
use crate::change::{Change, Done};
use crate::failure::{Failure, Outcome};
use crate::visit::Visit;

const STARTER: &str = "\
# Each customer may make 60 requests a minute, and 10,000 a day.
limits:
  rpm: { rate: 60/min }
  daily: { capacity: 10000, reset: \"0 0 * * *\" }

# A plan replaces the limits that it names.
plans:
  pro:
    limits:
      rpm: { rate: 600/min }
";

const MIN_ROWS: usize = 20;

/// How much of a line is quoted with its mistake.
const QUOTED_CHARS: usize = 160;

pub struct Edit;

#[derive(Template)]
#[template(path = "policy/edit.html")]
struct Editor<'a> {
    visit: &'a Visit<'a>,
    text: String,
    revision: u64,
    since: u64,
    refusal: Option<&'a Failure>,
    mistakes: &'a [Mistake],
    /// What the revisions that came first changed.
    meanwhile: Option<Diff>,
}

impl Change for Edit {
    async fn form(&self, visit: &Visit<'_>, refusal: Option<&Failure>) -> Outcome {
        let problem = refusal.and_then(Failure::problem);
        let mut editor = Editor {
            visit,
            text: visit.field("text").into(),
            revision: revision_field(visit, "revision").unwrap_or_default(),
            since: revision_field(visit, "since").unwrap_or_default(),
            refusal,
            mistakes: problem
                .map(|problem| problem.mistakes.as_slice())
                .unwrap_or_default(),
            meanwhile: None,
        };
        if !visit.is_post {
            let wants_starter = visit.param("starter").is_some();
            let found = remote::find(visit, None).await?;
            let found = found.filter(|(revision, _)| *revision > 0 || !wants_starter);
            (editor.revision, editor.text) = match found {
                Some((revision, document)) => (revision, yaml::text(&document)?),
                None => (0, STARTER.into()),
            };
            editor.since = editor.revision;
        }
        // If the revisions cannot be read, the text still comes back, and is refused again.
        if let Some(current) = refusal.and_then(revision_in_force)
            && let Ok(changes) = changes_between(visit, editor.since, current).await
        {
            editor.meanwhile = Some(Diff::new(&changes.listed, changes.count, &BTreeSet::new()));
            editor.revision = current;
        }
        visit.render(&editor)
    }

    async fn review(&self, visit: &Visit<'_>) -> Outcome {
        let upload = Upload::posted(visit)?;
        let reply = plan::compare(upload).await?;
        let since = revision_field(visit, "since")?;
        let mut contested = BTreeSet::new();
        if since != upload.revision {
            let changes = changes_between(visit, since, upload.revision).await?;
            contested.extend(changes.listed.into_iter().map(|change| change.path));
        }
        let title = "Apply this policy?".into();
        let mut plan = Plan::new(title, "Apply", upload, reply, &contested).await;
        // A text that leans on a stored parent cannot be reviewed alone, and goes without this advice.
        if let Ok((_, doubts)) = weir_document::review(upload.text.as_bytes(), visit.now) {
            plan.warnings.extend(doubts.iter().map(|doubt| {
                format!(
                    "Line {}: {}",
                    doubt.line,
                    at_path(&doubt.path, &doubt.message)
                )
            }));
        }
        visit.render(&plan)
    }

    async fn apply(&self, visit: &Visit<'_>) -> Result<Done, Failure> {
        plan::apply(visit, "Applied").await
    }
}

async fn changes_between(visit: &Visit<'_>, from: u64, to: u64) -> Result<Changes, Failure> {
    let (from, to) = tokio::try_join!(remote::applied(visit, from), remote::applied(visit, to))?;
    Ok(Changes::between(&from, &to))
}

impl Editor<'_> {
    fn line_count(&self) -> usize {
        self.text.split('\n').count()
    }

    fn rows(&self) -> usize {
        MIN_ROWS.max(self.line_count() + 1)
    }

    /// Each line's number, and whether it has a mistake.
    fn gutter(&self) -> Vec<(usize, bool)> {
        let wrong: BTreeSet<_> = self.mistakes.iter().map(|mistake| mistake.line).collect();
        (1..=self.line_count())
            .map(|line| (line, wrong.contains(&line)))
            .collect()
    }

    /// The mistake's line, around its column.
    fn quote(&self, mistake: &Mistake) -> String {
        let line = self.text.split('\n').nth(mistake.line.saturating_sub(1));
        let chars = line.unwrap_or_default().chars();
        let start = mistake.column.saturating_sub(QUOTED_CHARS / 2);
        chars
            .skip(start)
            .take(QUOTED_CHARS)
            .collect::<String>()
            .trim()
            .into()
    }
}
