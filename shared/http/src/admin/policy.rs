//! `/policy`.

use http::HeaderMap;
use weir_api::header::{self, etag, revision_in};
use weir_api::{ErrorCode, GetPolicyQuery, PutPolicyQuery, PutPolicyReply};
use weir_control::{Apply, Control, Error};
use weir_reply::{Failure, Outcome, WithHeader, json};
use weir_rules::Namespace;

use super::error::failure;
use super::etags::listed_in;
use crate::request::RoutedRequest;

pub(super) async fn put(control: &Control, request: &RoutedRequest) -> Outcome {
    let namespace = request.namespace()?;
    let PutPolicyQuery {
        dry_run,
        prune,
        if_changes,
    } = request.query()?;
    let document =
        weir_document::read(&request.body).map_err(|mistakes| failure(mistakes.into()))?;
    let options = Apply {
        dry_run,
        prune,
        if_revision: required_revision(control, &namespace, &request.headers)
            .await
            .map_err(failure)?,
        if_changes: if_changes.as_deref(),
    };
    let applied = control.apply(&namespace, document, options).await;
    let applied = applied
        .map_err(|error| match error {
            Error::InvalidPolicy(mistakes) => weir_document::locate(&request.body, mistakes).into(),
            other => other,
        })
        .map_err(failure)?;
    let body = PutPolicyReply {
        revision: applied.revision,
        dry_run,
        change_count: applied.changes.count,
        changes: applied.changes.listed,
        overwrite_count: applied.changes.overwrite_count,
        changes_digest: Some(applied.changes_digest),
        warnings: applied.warnings,
    };
    Ok(json(200, &body)?.with(header::ETAG, etag(body.revision)))
}

pub(super) async fn get(control: &Control, request: &RoutedRequest) -> Outcome {
    let namespace = request.namespace()?;
    let GetPolicyQuery { revision: wanted } = request.query()?;
    let Some((revision, document)) = control.policy(&namespace, wanted).await.map_err(failure)?
    else {
        let missing = wanted.map_or("policy".into(), |revision| format!("revision {revision}"));
        return Err(Failure::new(
            ErrorCode::NoPolicy,
            format_args!("namespace {namespace:?} has no {missing}"),
        ));
    };
    Ok(json(200, &document)?.with(header::ETAG, etag(revision)))
}

/// The revision that `If-Match` requires. `apply` checks it again as it writes.
async fn required_revision(
    control: &Control,
    namespace: &Namespace,
    headers: &HeaderMap,
) -> Result<Option<u64>, Error> {
    let Some(tags) = listed_in(headers, header::IF_MATCH) else {
        return Ok(None);
    };
    if let [tag] = &tags[..]
        && let Some(revision) = revision_in(tag)
    {
        return Ok(Some(revision));
    }
    let current = control.revision(namespace).await?;
    let names_current = |tag: &String| tag == "*" || revision_in(tag) == current;
    if current.is_some() && tags.iter().any(names_current) {
        return Ok(current);
    }
    Err(Error::RevisionMismatch {
        current: current.unwrap_or(0),
    })
}
