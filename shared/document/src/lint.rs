//! Warnings of what is valid, but probably not meant. Those about one limit are found in `limit`, those about
//! `counts_toward` in `budget`, those between levels in `levels`, and those about prices in `money`.

mod budget;
mod levels;
mod limit;
mod money;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use weir_rules::{Document, Kind, Limit, Quota, Reset, Time, places_of};

use self::levels::Wider;
use crate::diagnostics::Diagnostics;
use crate::mistake::{Mistake, Position};
use crate::path::path_to;
use crate::stated::stated_limits;

/// The document's warnings, in the order of the text.
pub(crate) fn check(document: &Document, now: Time, diagnostics: &Diagnostics) -> Vec<Mistake> {
    let mut warnings = Warnings {
        diagnostics,
        groups: BTreeMap::new(),
    };
    let wider = Wider::new(document);
    // Judging a schedule can search years, so equal limits are judged once.
    let mut judged = HashMap::new();
    for stated in stated_limits(document) {
        let path = stated.path();
        if let Some(limit) = stated.limit {
            let json = serde_json::to_string(limit).unwrap_or_default();
            let judge = || {
                let places = places_of(&document.policy.decimals, &limit.unit());
                let in_steps = Arc::new(limit.clone()).in_steps(places);
                in_steps.map_or(vec![], |limit| limit::check(&limit, now))
            };
            for (key, message) in judged.entry(json).or_insert_with(judge) {
                warnings.add(stated.name, format!("{path}{key}"), message.clone());
            }
        }
        if let Some(message) = wider.check(&stated) {
            warnings.add(stated.name, path, message);
        }
    }
    let others = unused_billing(document)
        .into_iter()
        .chain(budget::check(document))
        .chain(money::check(document))
        .chain(diagnostics.take_warnings());
    for (path, message) in others {
        warnings.add("", path, message);
    }
    warnings.finish()
}

/// The path and message of each entity's `billing`, if no limit resets by it.
fn unused_billing(document: &Document) -> Vec<(String, String)> {
    let resets_by_billing =
        |limit: &Limit| matches!(limit.kind(), Kind::Quota(Quota::Calendar(Reset::Billing)));
    if stated_limits(document).any(|stated| stated.limit.is_some_and(resets_by_billing)) {
        return vec![];
    }
    let message = "billing has no effect: no limit has reset: billing";
    document
        .entities
        .iter()
        .filter(|(_, entity)| entity.billing.is_some())
        .map(|(id, _)| (path_to(&path_to("entities", id), "billing"), message.into()))
        .collect()
}

/// Warnings that say the same about limits of one name are given once, at the first of them.
struct Warnings<'a> {
    diagnostics: &'a Diagnostics,
    /// By the limit's name and the message: the path at each position. An alias adds no position.
    groups: BTreeMap<(&'a str, String), BTreeMap<Position, String>>,
}

impl<'a> Warnings<'a> {
    /// `limit_name` is empty for a warning that is not about a limit.
    fn add(&mut self, limit_name: &'a str, path: String, message: String) {
        let position = self.diagnostics.position_of(&path);
        let group = self.groups.entry((limit_name, message)).or_default();
        group.entry(position).or_insert(path);
    }

    fn finish(self) -> Vec<Mistake> {
        let mut warnings = vec![];
        for ((_, mut message), mut paths) in self.groups {
            let Some((position, path)) = paths.pop_first() else {
                continue;
            };
            if !paths.is_empty() {
                message += &format!(" (and {} more like it)", paths.len());
            }
            warnings.push(Mistake {
                path,
                ..position.mistake(message)
            });
        }
        warnings.sort_by_key(|warning| (warning.line, warning.column));
        warnings
    }
}
