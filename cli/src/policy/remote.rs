//! The policy that a server holds: reading it, and replacing it.

use std::time::Duration;

use weir_api::{ErrorCode, GetPolicyQuery, PutPolicyQuery, PutPolicyReply, Route};
use weir_rules::Document;

use crate::client::{ApiRequest, Client, Reply};
use crate::exit::Failure;
use crate::output::{progress, terminal};

const ATTEMPTS: u32 = 10;
const PAUSE: Duration = Duration::from_millis(500);

/// A revision's number and document, by default those in force.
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
    pub async fn plan(&self, if_revision: Option<u64>) -> Result<PutPolicyReply, Failure> {
        let reply = progress::timed("Comparing", self.put(true, if_revision)).await?;
        reply.success()?.parse()
    }

    /// Applies over `revision` and no other. Each attempt goes on where the last was cut off.
    pub async fn apply(&self, mut revision: u64) -> Result<PutPolicyReply, Failure> {
        for attempt in 1..=ATTEMPTS {
            let cause = match progress::timed("Applying", self.put(false, Some(revision))).await {
                Ok(reply) if reply.has_code(ErrorCode::RevisionMismatch) => {
                    // An attempt that was cut off has usually moved the revision itself.
                    let (current, document) = fetch(self.client, None).await?;
                    if document != *self.document {
                        return Err(reply.failure());
                    }
                    revision = current;
                    continue;
                }
                Ok(reply) if is_interruption(&reply) => reply.failure(),
                Ok(reply) => return reply.success()?.parse(),
                Err(failure) => failure,
            };
            terminal::eprint_lines([format!("Interrupted, going on: {cause}")])?;
            tokio::time::sleep(PAUSE * attempt).await;
        }
        Err(
            "the policy may be partly applied: apply the same file or revision again to finish"
                .into(),
        )
    }

    async fn put(&self, dry_run: bool, if_revision: Option<u64>) -> Result<Reply, Failure> {
        let query = PutPolicyQuery {
            dry_run,
            prune: self.prune,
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
