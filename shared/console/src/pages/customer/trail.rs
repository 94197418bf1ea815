//! A customer's children, alerts and changes, a page at a time.

use serde::de::DeserializeOwned;
use weir_api::{AuditDetails, AuditEntry, Page, Route};
use weir_rules::Id;
use weir_words::changes::differences;

use crate::failure::Failure;
use crate::format::number;
use crate::link::Link;
use crate::visit::Visit;

const PAGE: &str = "10";

/// One page of a list. If it cannot be read, the rest of the customer is still shown.
pub struct Listed<T> {
    pub items: Vec<T>,
    pub first: Option<Link>,
    pub next: Option<Link>,
    pub failure: Option<Failure>,
}

/// `name` is the parameter of this page's address that holds the list's cursor.
pub async fn list<T: DeserializeOwned>(
    visit: &Visit<'_>,
    name: &str,
    route: Route,
    filter: &str,
    id: &Id,
) -> Listed<T> {
    let cursor = visit.param(name);
    let query = [
        (filter, Some(&**id)),
        ("limit", Some(PAGE)),
        ("cursor", cursor),
    ];
    let call = visit.call(route).query(&query);
    let (page, failure) = match call.fetch::<Page<T>>().await {
        Ok(page) => (page, None),
        Err(failure) => (
            Page {
                items: vec![],
                next: None,
            },
            Some(failure),
        ),
    };
    Listed {
        items: page.items,
        first: cursor.map(|_| visit.here().without(name)),
        next: page.next.map(|next| visit.here().with(name, next)),
        failure,
    }
}

/// What an entry says besides its action.
pub fn details(visit: &Visit<'_>, entry: &AuditEntry) -> Vec<String> {
    // By way of text, since an amount is read from its digits.
    let json = serde_json::to_string(entry).unwrap_or_default();
    let details: AuditDetails = serde_json::from_str(&json).unwrap_or_default();
    let limits = details.limit.iter().chain(details.limits.iter().flatten());
    let limits = Vec::from_iter(limits.map(ToString::to_string)).join(", ");
    let facts = [
        details
            .resource
            .map(|resource| format!("{limits} on {resource}").trim_start().to_owned()),
        details
            .added
            .map(|added| format!("added {}", number(added))),
        details
            .amount
            .filter(|asked| Some(*asked) != details.added)
            .map(|asked| format!("asked for {}", number(asked))),
        details
            .expires
            .map(|expires| super::fields::lasting(visit, expires)),
        details
            .until
            .map(|until| format!("until {}", visit.time(until))),
        details.reason.map(|reason| format!("reason: {reason}")),
    ];
    let facts = Vec::from_iter(facts.into_iter().flatten()).join(", ");
    let changes = details.changes.iter().flatten().flat_map(differences);
    let changes = changes.map(|change| match (change.from, change.to) {
        (Some(from), Some(to)) => format!("{}: from {from} to {to}", change.path),
        (None, Some(to)) => format!("{}: set to {to}", change.path),
        (from, None) => format!("{}: removed {}", change.path, from.unwrap_or_default()),
    });
    Some(facts)
        .filter(|facts| !facts.is_empty())
        .into_iter()
        .chain(changes)
        .collect()
}
