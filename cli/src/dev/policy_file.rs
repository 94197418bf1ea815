//! `--policy`: applies the file, and again whenever it is saved.
//!
//! It looks at the path rather than ask for events, which follow a file that an editor has renamed away, and do not
//! cross into containers.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use weir_control::{Applied, Apply, Control, Error};
use weir_limiter::Limiter;
use weir_rules::Namespace;

use crate::args::file::PolicyFile;
use crate::diff;
use crate::exit::Failure;
use crate::output::{counted, terminal};

/// A save counts once two looks this far apart find the same, since the start of a policy is often a policy too.
const BETWEEN_LOOKS: Duration = Duration::from_millis(300);

/// When the file was written and what it holds, or why it cannot be read.
type Sight = Result<(Option<SystemTime>, Vec<u8>), String>;

pub struct Watcher {
    path: PathBuf,
    control: Control,
    namespace: Namespace,
    /// Those that must see a change at once. Under a manual clock their caches would never run out.
    limiters: Vec<Arc<Limiter>>,
    last_sight: Option<Sight>,
    is_handled: bool,
    /// What the file held when it was applied, unless a complaint has been made since.
    applied: Option<Vec<u8>>,
}

#[derive(Debug, PartialEq)]
enum News {
    Applied(Vec<String>),
    Kept(Vec<String>),
}

impl Watcher {
    /// Applies the file as it was read at the start.
    pub async fn start(
        path: &Path,
        file: PolicyFile,
        control: Control,
        namespace: Namespace,
        limiters: Vec<Arc<Limiter>>,
    ) -> Result<Self, Failure> {
        let mut watcher = Self {
            path: path.into(),
            control,
            namespace,
            limiters,
            last_sight: None,
            is_handled: false,
            applied: None,
        };
        if let Err(lines) = watcher.apply(file, Apply::default()).await {
            terminal::eprint_lines(lines)?;
            return Err(format!("cannot apply the policy in {path:?}").into());
        }
        Ok(watcher)
    }

    pub async fn follow(mut self) {
        // A pipe can be read only once.
        if self.path == Path::new("-") || self.path.metadata().is_ok_and(|it| !it.is_file()) {
            return;
        }
        loop {
            tokio::time::sleep(BETWEEN_LOOKS).await;
            // A closed output is no reason to stop.
            let _ = match self.look().await {
                Some(News::Applied(lines)) => terminal::print_lines(lines),
                Some(News::Kept(lines)) => terminal::eprint_lines(lines),
                None => Ok(()),
            };
        }
    }

    async fn look(&mut self) -> Option<News> {
        let sight = self.read();
        if self.last_sight.as_ref() != Some(&sight) {
            self.last_sight = Some(sight);
            self.is_handled = false;
            return None;
        }
        if std::mem::replace(&mut self.is_handled, true) {
            return None;
        }
        let name = self.path.display().to_string();
        let outcome = match sight {
            Ok((_, bytes)) if self.applied.as_ref() == Some(&bytes) => return None,
            Ok((_, bytes)) => {
                let name = name.clone();
                // An entity that is deleted from the file should go.
                let options = Apply {
                    prune: true,
                    ..Apply::default()
                };
                self.apply(PolicyFile { name, bytes }, options).await
            }
            Err(cause) => Err(vec![format!("error: {cause}")]),
        };
        Some(match outcome {
            Ok(applied) => News::Applied(summary(&name, &applied)),
            Err(mut lines) => {
                self.applied = None;
                lines.push(format!(
                    "{name} was not applied: the last good policy stays."
                ));
                News::Kept(lines)
            }
        })
    }

    fn read(&self) -> Sight {
        let file = PolicyFile::open(&self.path).map_err(|cause| cause.to_string())?;
        let written = self.path.metadata().and_then(|file| file.modified());
        Ok((written.ok(), file.bytes))
    }

    /// Fails with the lines that say why.
    async fn apply(
        &mut self,
        file: PolicyFile,
        options: Apply<'_>,
    ) -> Result<Applied, Vec<String>> {
        let document = weir_document::read(&file.bytes)
            .map_err(|mistakes| file.annotate("error", &mistakes))?;
        let applied = self.control.apply(&self.namespace, document, options).await;
        let applied = applied.map_err(|error| match error {
            Error::InvalidPolicy(mistakes) => {
                file.annotate("error", &weir_document::locate(&file.bytes, mistakes))
            }
            other => vec![format!("error: {other}")],
        })?;
        for limiter in &self.limiters {
            limiter.forget(&self.namespace);
        }
        self.applied = Some(file.bytes);
        Ok(applied)
    }
}

fn summary(name: &str, applied: &Applied) -> Vec<String> {
    let changes = &applied.changes;
    let mut lines = diff::lines(&changes.listed, changes.count);
    lines.extend(applied.warnings.iter().map(diff::warning_line));
    lines.push(format!(
        "Applied {name}: {}. The policy is at revision {}.",
        counted(changes.count, "change"),
        applied.revision
    ));
    lines
}

#[cfg(test)]
mod tests;
