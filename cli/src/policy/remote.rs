//! The policy that a server holds: reading it, and replacing it.

use std::io::{IsTerminal, stderr};
use std::time::{Duration, Instant};

use http::Method;
use serde::Deserialize;
use serde_json::Value;
use weir_rules::Document;

use crate::client::{Client, Reply};
use crate::{Failure, terminal};

const ATTEMPTS: u32 = 10;
const PAUSE: Duration = Duration::from_millis(500);

#[derive(Deserialize)]
pub struct Outcome {
    /// After a dry run, the revision still in force.
    pub revision: u64,
    pub changes: Vec<Value>,
    /// A server of version 0.1 gives none, and never cuts `changes`.
    change_count: Option<usize>,
}

impl Outcome {
    pub fn count(&self) -> usize {
        self.change_count.unwrap_or(self.changes.len())
    }
}

/// A revision's number and document, by default those in force.
pub async fn fetch(client: &Client, revision: Option<u64>) -> Result<(u64, Document), Failure> {
    let query = Vec::from_iter(revision.map(|revision| ("revision", revision.to_string())));
    let reply = client
        .send(Method::GET, "policy", &query, &[], vec![])
        .await?;
    let tag = reply.headers.get("etag").and_then(|tag| tag.to_str().ok());
    let revision = tag.and_then(|tag| tag.trim_start_matches("W/").trim_matches('"').parse().ok());
    let document =
        weir_document::read(reply.success()?.to_string().as_bytes()).map_err(|mistakes| {
            format!("this version of weir cannot read the server's policy: {mistakes}")
        })?;
    Ok((
        revision
            .ok_or("the policy came without its revision: something removes the ETag header")?,
        document,
    ))
}

/// A document on its way to a server.
#[derive(Clone, Copy)]
pub struct Upload<'a> {
    pub client: &'a Client,
    pub document: &'a Document,
    /// As written, so that the server's mistakes have the file's lines.
    pub bytes: &'a [u8],
    pub prune: bool,
}

impl Upload<'_> {
    pub async fn plan(&self, if_revision: Option<u64>) -> Result<Outcome, Failure> {
        outcome(with_progress("Comparing", self.put(true, if_revision)).await?)
    }

    /// Applies over `revision` and no other. Each attempt goes on where the last was cut off.
    pub async fn apply(&self, mut revision: u64) -> Result<Outcome, Failure> {
        for attempt in 1..=ATTEMPTS {
            let cause = match with_progress("Applying", self.put(false, Some(revision))).await {
                Ok(reply) if reply.status == 412 => {
                    // An attempt that was cut off has usually moved the revision itself.
                    let (current, document) = fetch(self.client, None).await?;
                    if document != *self.document {
                        return outcome(reply);
                    }
                    revision = current;
                    continue;
                }
                Ok(reply) if is_interruption(&reply) => reply.failure(),
                Ok(reply) => return outcome(reply),
                Err(failure) => failure,
            };
            terminal::write_lines(stderr(), [format!("Interrupted, going on: {cause}")])?;
            tokio::time::sleep(PAUSE * attempt).await;
        }
        Err(
            "the policy may be partly applied: apply the same file or revision again to finish"
                .into(),
        )
    }

    async fn put(&self, dry_run: bool, if_revision: Option<u64>) -> Result<Reply, Failure> {
        let query = [
            ("dry_run", dry_run.to_string()),
            ("prune", self.prune.to_string()),
        ];
        let headers =
            Vec::from_iter(if_revision.map(|revision| ("If-Match", format!("\"{revision}\""))));
        self.client
            .send(Method::PUT, "policy", &query, &headers, self.bytes.into())
            .await
    }
}

/// Weir's own 500 means a missing table or permission, which waiting does not mend.
fn is_interruption(reply: &Reply) -> bool {
    reply.status == 503 || (reply.code().is_none() && matches!(reply.status, 429 | 500..))
}

fn outcome(reply: Reply) -> Result<Outcome, Failure> {
    Ok(serde_json::from_value(reply.success()?)?)
}

/// Counts the seconds on a terminal while `work` runs.
async fn with_progress<T>(doing: &str, work: impl Future<Output = T>) -> T {
    if !stderr().is_terminal() {
        return work.await;
    }
    let (mut work, start) = (std::pin::pin!(work), Instant::now());
    loop {
        let done = tokio::time::timeout(Duration::from_secs(1), &mut work).await;
        let line = if done.is_ok() {
            String::new()
        } else {
            format!("{doing}... {} s", start.elapsed().as_secs())
        };
        let _ = terminal::write(stderr(), &format!("\r\x1b[K{line}"));
        if let Ok(value) = done {
            return value;
        }
    }
}
