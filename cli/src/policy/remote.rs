//! The policy that a server holds: reading it, and replacing it.

use std::time::Duration;

use weir_api::{ApiRequest, ErrorCode, GetPolicyQuery, PutPolicyQuery, PutPolicyReply, Route};
use weir_rules::Document;

use crate::client::{Client, Reply};
use crate::exit::Failure;
use crate::output::{progress, terminal};

/// How many calls an apply makes before it looks whether they get anywhere.
const ATTEMPTS: u32 = 10;
const PAUSE: Duration = Duration::from_millis(500);

const UNFINISHED: &str =
    "the policy may be partly applied: apply the same file or revision again to finish";

/// A revision's number and document. By default it is the one in force, with its entities as they now stand.
pub async fn fetch(client: &Client, revision: Option<u64>) -> Result<(u64, Document), Failure> {
    let request = ApiRequest::new(Route::GetPolicy).query(&GetPolicyQuery { revision })?;
    let reply = client.fetch(request).await?;
    let document = weir_document::read(reply.bytes()).map_err(|mistakes| {
        format!("this version of weir cannot read the server's policy: {mistakes}")
    })?;
    let revision = reply
        .revision()
        .ok_or("the policy came without its revision: something removes the ETag header")?;
    Ok((revision, document))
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
    pub fn pruning(self) -> Self {
        Self {
            prune: true,
            ..self
        }
    }

    pub async fn plan(&self, if_revision: Option<u64>) -> Result<PutPolicyReply, Failure> {
        let reply = progress::timed("Comparing", self.put(true, if_revision, None)).await?;
        reply.success()?.parse()
    }

    /// Makes the plan's changes and no others, and gives the revision that holds them. None if an edit came first.
    /// Each attempt goes on where the last was cut off.
    pub async fn apply(&self, plan: &PutPolicyReply) -> Result<Option<u64>, Failure> {
        let mut revision = plan.revision;
        let mut left = plan.count();
        loop {
            for attempt in 1..=ATTEMPTS {
                let put = self.put(false, Some(revision), plan.changes_digest.clone());
                let cause = match progress::timed("Applying", put).await {
                    Ok(reply) if reply.has_code(ErrorCode::RevisionMismatch) => {
                        // An attempt that was cut off has usually moved the revision itself.
                        let current = reply.problem().and_then(|problem| problem.revision);
                        let (current, document) = fetch(self.client, current).await?;
                        if document != *self.document {
                            return Err(reply.failure());
                        }
                        revision = current;
                        continue;
                    }
                    // If the document has got its revision, the edit came after the apply.
                    Ok(reply) if reply.has_code(ErrorCode::ChangedMeanwhile) => {
                        return Ok((revision > plan.revision).then_some(revision));
                    }
                    Ok(reply) if is_interruption(&reply) => reply.failure(),
                    Ok(reply) => {
                        return Ok(Some(reply.success()?.parse::<PutPolicyReply>()?.revision));
                    }
                    Err(failure) => failure,
                };
                terminal::eprint_lines([format!("Interrupted, going on: {cause}")])?;
                tokio::time::sleep(PAUSE * attempt).await;
            }
            match self.plan(None).await {
                Ok(rest) if rest.count() < left => left = rest.count(),
                _ => return Err(UNFINISHED.into()),
            }
        }
    }

    async fn put(
        &self,
        dry_run: bool,
        if_revision: Option<u64>,
        if_changes: Option<String>,
    ) -> Result<Reply, Failure> {
        let query = PutPolicyQuery {
            dry_run,
            prune: self.prune,
            if_changes,
        };
        let request = ApiRequest::new(Route::PutPolicy)
            .query(&query)?
            .if_revision(if_revision)
            .body(self.bytes.into());
        self.client.send(request).await
    }
}

/// Weir's own 500 means a missing table or permission, which waiting does not mend.
fn is_interruption(reply: &Reply) -> bool {
    reply.status == 503 || (reply.problem().is_none() && matches!(reply.status, 429 | 500..))
}
