//! Reading a namespace's policy, and replacing it.

use weir_api::{ErrorCode, GetPolicyQuery, PutPolicyQuery, PutPolicyReply, Route, header};
use weir_rules::Document;

use crate::failure::Failure;
use crate::visit::Visit;

/// A revision's number and document. By default it is the one in force, with its entities as they now stand, which
/// reads every one of them.
pub async fn fetch(visit: &Visit<'_>, revision: Option<u64>) -> Result<(u64, Document), Failure> {
    let call = visit
        .call(Route::GetPolicy)
        .query(&GetPolicyQuery { revision });
    let reply = call.send().await?.success()?;
    let document = weir_document::read(&reply.body).map_err(|mistakes| {
        Failure::Internal(format!(
            "This version of the console cannot read the policy: {mistakes}"
        ))
    })?;
    let revision = reply.revision().ok_or_else(|| {
        let why = "The policy came without its revision: something removes the ETag header.";
        Failure::Unreachable(why.into())
    })?;
    Ok((revision, document))
}

/// None if there is no such policy or revision.
pub async fn find(
    visit: &Visit<'_>,
    revision: Option<u64>,
) -> Result<Option<(u64, Document)>, Failure> {
    match fetch(visit, revision).await {
        Err(failure) if failure.has_code(ErrorCode::NoPolicy) => Ok(None),
        found => found.map(Some),
    }
}

/// A revision as it was applied. Revision 0 is empty, unless the deployment has a default limit.
pub async fn applied(visit: &Visit<'_>, revision: u64) -> Result<Document, Failure> {
    match fetch(visit, Some(revision)).await {
        Err(failure) if revision == 0 && failure.has_code(ErrorCode::NoPolicy) => {
            Ok(Document::default())
        }
        found => Ok(found?.1),
    }
}

/// A document on its way to Weir.
#[derive(Clone, Copy)]
pub struct Upload<'a> {
    pub visit: &'a Visit<'a>,
    /// As written, so that mistakes have its lines.
    pub text: &'a str,
    pub prune: bool,
    /// The revision that must be in force.
    pub revision: u64,
}

impl<'a> Upload<'a> {
    /// From the fields `text`, `prune` and `revision`.
    pub fn posted(visit: &'a Visit<'a>) -> Result<Self, Failure> {
        let text = visit.field("text");
        if text.len() > weir_document::MAX_BYTES {
            return Err(Failure::invalid(
                "A policy may take at most 4 MiB, and this text is larger.",
            ));
        }
        Ok(Self {
            visit,
            text,
            prune: !visit.field("prune").is_empty(),
            revision: revision_field(visit, "revision")?,
        })
    }

    pub fn pruning(self) -> Self {
        Self {
            prune: true,
            ..self
        }
    }

    pub async fn dry_run(self) -> Result<PutPolicyReply, Failure> {
        self.put(true, None).await
    }

    /// Makes the changes that have this digest, and no others.
    pub async fn apply(self, digest: &str) -> Result<PutPolicyReply, Failure> {
        let outcome = self.put(false, Some(digest)).await;
        let Some(revision) = outcome.as_ref().err().and_then(revision_in_force) else {
            return outcome;
        };
        // An attempt that was cut off has usually moved the revision itself, and this one finishes it.
        let in_force = applied(self.visit, revision).await?;
        if weir_document::read(self.text.as_bytes()) != Ok(in_force) {
            return outcome;
        }
        Self { revision, ..self }.put(false, Some(digest)).await
    }

    async fn put(self, dry_run: bool, digest: Option<&str>) -> Result<PutPolicyReply, Failure> {
        let query = PutPolicyQuery {
            dry_run,
            prune: self.prune,
            if_changes: digest.filter(|digest| !digest.is_empty()).map(Into::into),
        };
        let call = self.visit.call(Route::PutPolicy).query(&query);
        let call = call.header(header::IF_MATCH, header::etag(self.revision));
        call.body(self.text).fetch().await
    }
}

pub fn revision_field(visit: &Visit<'_>, name: &str) -> Result<u64, Failure> {
    let text = visit.field(name).trim();
    text.parse()
        .map_err(|_| Failure::Invalid(format!("{text:?} is not the number of a revision.")))
}

/// If the failure is that another revision came first.
pub fn revision_in_force(failure: &Failure) -> Option<u64> {
    let problem = failure.problem()?;
    problem
        .revision
        .filter(|_| failure.has_code(ErrorCode::RevisionMismatch))
}
