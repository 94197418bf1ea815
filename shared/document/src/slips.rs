//! What is valid, but probably not meant. Slips inside one limit are found in `limit`, those of
//! `counts_toward` in `budget`, and those between levels here.

mod budget;
mod limit;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use weir_rules::{Document, Limit, Name, Reset, Time};

use crate::{Mistake, Stated, mistake::Report, path_to, stated_limits};

pub(crate) fn find(document: &Document, now: Time, report: &Report) -> Vec<Mistake> {
    // The places of each slip, by the name that it is under and its message. An alias adds no place.
    let mut found = BTreeMap::<(&str, String), BTreeMap<(usize, usize), String>>::new();
    let mut warn = |name, path: String, message| {
        let place = report.place_of(&path);
        found
            .entry((name, message))
            .or_default()
            .entry((place.line, place.column))
            .or_insert(path);
    };
    let (wider, mut judged, mut bills) = (Wider::new(document), HashMap::new(), false);
    for stated in stated_limits(document) {
        let (name, path, replaced) = (&**stated.name, stated.path(), wider.units(&stated));
        let Some(limit) = stated.limit else {
            if replaced.is_empty() {
                warn(
                    name,
                    path,
                    format!("this removes nothing: no wider level sets {name:?}"),
                );
            }
            continue;
        };
        bills |= limit.reset == Some(Reset::Billing);
        let json = serde_json::to_string(limit).unwrap_or_default();
        for (key, message) in judged
            .entry(json)
            .or_insert_with(|| limit::slips(limit, now))
        {
            warn(name, format!("{path}{key}"), message.clone());
        }
        if let Some(unit) = replaced
            .first()
            .filter(|_| limit.unit.is_none() && !replaced.contains(&Name::requests()))
        {
            warn(
                name,
                path,
                format!("this counts requests, but replaces a limit on {unit}: repeat its unit"),
            );
        }
    }
    for (id, _) in document
        .entities
        .iter()
        .filter(|(_, entity)| !bills && entity.billing.is_some())
    {
        let path = path_to(&path_to("entities", id), "billing");
        warn(
            "",
            path,
            "billing has no effect: no limit has reset: billing".into(),
        );
    }
    for (path, message) in budget::slips(document)
        .into_iter()
        .chain(report.take_doubts())
    {
        warn("", path, message);
    }

    let once = |((_, message), mut places): ((&str, String), BTreeMap<_, _>)| {
        let ((line, column), path) = places.pop_first()?;
        let more = if places.is_empty() {
            String::new()
        } else {
            format!(" (and {} more like it)", places.len())
        };
        Some(Mistake {
            line,
            column,
            path,
            message: message + &more,
        })
    };
    let mut warnings: Vec<_> = found.into_iter().filter_map(once).collect();
    warnings.sort_by_key(|warning| (warning.line, warning.column));
    warnings
}

/// Finds what a mention of a limit replaces or removes.
struct Wider<'a> {
    document: &'a Document,
    /// What each name counts in a plan, or with no plan at the top, on any resource.
    anywhere: HashMap<(Option<&'a Name>, &'a Name), BTreeSet<Name>>,
}

impl<'a> Wider<'a> {
    fn new(document: &'a Document) -> Self {
        let mut anywhere = HashMap::<_, BTreeSet<_>>::new();
        for stated in stated_limits(document).take_while(|stated| stated.entity.is_none()) {
            anywhere
                .entry((stated.plan, stated.name))
                .or_default()
                .extend(stated.limit.map(Limit::unit));
        }
        Self { document, anywhere }
    }

    /// The units of the limits that would be in force without this mention.
    fn units(&self, stated: &Stated<'a>) -> BTreeSet<Name> {
        let policy = &self.document.policy;
        let entity = stated.entity.and_then(|id| self.document.entities.get(id));
        let plan = stated
            .plan
            .or_else(|| policy.plan_of(stated.entity?, entity));
        // From the scope that holds the mention outwards, each with its key in `anywhere`.
        let own = entity.map(|entity| (None, &entity.scope));
        let planned = plan.and_then(|name| Some((plan, policy.plans.get(name)?)));
        let scopes = own
            .into_iter()
            .chain(planned)
            .chain([(None, &policy.scope)]);
        if let Some(resource) = stated.resource {
            let levels =
                scopes.flat_map(|(_, scope)| [scope.resources.get(resource), Some(&scope.rules)]);
            let nearest = levels
                .skip(1)
                .flatten()
                .find_map(|rules| rules.limits.get(stated.name));
            return nearest
                .into_iter()
                .flatten()
                .map(|limit| limit.unit())
                .collect();
        }
        let mut units = BTreeSet::new();
        for (plan, scope) in scopes.skip(1) {
            units.extend(
                self.anywhere
                    .get(&(plan, stated.name))
                    .into_iter()
                    .flatten()
                    .cloned(),
            );
            if scope.rules.limits.contains_key(stated.name) {
                break;
            }
        }
        units
    }
}
