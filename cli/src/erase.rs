//! What `weir entity erase` and `weir namespace delete` share: the plan, the question and the report.

use std::sync::Arc;

use serde_json::json;
use weir_control::{Control, Erasure, ErasurePlan, Error};
use weir_limiter::{Limiter, Settings};
use weir_rules::Id;
use weir_store::{Trace, Traces};

use crate::client::Table;
use crate::exit::Failure;
use crate::output::confirm::Confirm;
use crate::output::{counted, grouped, progress, terminal};

/// How many ids a plan lists.
const IDS_SHOWN: usize = 5;

/// Shows what is stored of the table's namespace, or of an entity in it, asks, and removes it.
pub async fn run(table: &Table, erasure: Erasure<'_>, confirm: &Confirm) -> Result<(), Failure> {
    let namespace = &table.namespace;
    let limiter = Limiter::new(
        table.store.clone(),
        table.clock.clone(),
        Settings::default(),
    );
    let control = Control::new(table.store.clone(), Arc::new(limiter));
    let (verb, done, subject) = match erasure {
        Erasure::Entity { id, .. } => (
            "Erase",
            "Erased",
            format!("{id:?} in namespace {namespace}"),
        ),
        Erasure::Namespace => ("Delete", "Deleted", format!("namespace {namespace}")),
    };

    let found = progress::scanning("Found");
    let plan = control
        .plan_erasure(namespace, erasure, &|| found.inc(1))
        .await;
    drop(found);
    let plan = plan.map_err(|error| worded(error, "Nothing was changed."))?;
    if plan.is_empty() {
        let lines = [
            format!("Nothing is stored of {subject}."),
            format!("Looked in {}.", table.place),
        ];
        return terminal::print_either(table.json, &json!({"removed": {}}), lines);
    }
    let heading = [
        format!("{verb} {subject}"),
        format!("  from {}:", table.place),
    ];
    let lines = heading.into_iter().chain(plan_lines(&plan, erasure));
    confirm.ask(lines, &format!("This cannot be undone. {verb} it?"))?;

    let control = match erasure {
        Erasure::Entity { .. } => {
            control.acting_as(table.caller().await.as_deref().unwrap_or("unknown"))
        }
        Erasure::Namespace => control,
    };
    let removed = progress::scanning("Removed");
    let erased = control.erase(namespace, erasure, &|| removed.inc(1)).await;
    drop(removed);
    let erased = erased.map_err(|error| worded(error, "Run the same command again to finish."))?;
    let total: u64 = erased.items.values().sum();
    let mut lines = vec![format!("{done} {subject}: {}.", counted(total, "item"))];
    if erased.through >= table.clock.now() {
        lines.push(format!(
            "New usage counts once the clock is past {}.",
            erased.through
        ));
    }
    let report = json!({"removed": erased.items, "through": erased.through});
    terminal::print_either(table.json, &report, lines)
}

fn worded(error: Error, next: &str) -> Failure {
    match error {
        Error::HasChildren { parent, child } => format!(
            "{parent:?} is the parent of {child:?}\nMove its children first, or add --children to erase all that is below it."
        ),
        other => format!("{other}\n{next}"),
    }
    .into()
}

fn plan_lines(plan: &ErasurePlan, erasure: Erasure<'_>) -> Vec<String> {
    let mut lines = item_lines(&plan.items);
    if plan.resumes {
        lines.push("This finishes an earlier run, which stopped.".into());
    }
    let Erasure::Entity { id, .. } = erasure else {
        if plan.revision > 0 {
            lines.push(format!(
                "Its policy, at revision {}, is in force.",
                plan.revision
            ));
        }
        return lines;
    };
    let below = Vec::from_iter(plan.entities.iter().filter(|other| *other != id));
    if !below.is_empty() {
        lines.push(format!("With {} below it:", counted(below.len(), "record")));
        lines.extend(id_lines(&below));
    }
    if plan.is_partial {
        lines.push("There are more below it than these figures count. All are erased.".into());
    }
    if !plan.declared.is_empty() {
        lines.push(format!(
            "warning: revision {} of the policy, which is in force, declares:",
            plan.revision
        ));
        lines.extend(id_lines(&Vec::from_iter(&plan.declared)));
        lines.push("Edit your policy file too, or its next apply makes the records again.".into());
    }
    lines
}

fn id_lines(ids: &[&Id]) -> Vec<String> {
    let mut lines = Vec::from_iter(ids.iter().take(IDS_SHOWN).map(|id| format!("  {id:?}")));
    if ids.len() > IDS_SHOWN {
        lines.push(format!("  and {} more", grouped(ids.len() - IDS_SHOWN)));
    }
    lines
}

fn item_lines(items: &Traces) -> Vec<String> {
    let line = |(trace, count): (&Trace, &u64)| {
        let (one, many) = match trace {
            Trace::Policy => (
                "item of the policy or its revisions",
                "items of the policy and its revisions",
            ),
            Trace::Entity => ("entity record", "entity records"),
            Trace::Link => (
                "link between parent and child",
                "links between parent and child",
            ),
            Trace::Block => ("block", "blocks"),
            Trace::Bucket => (
                "bucket or shard, with its balances and credit",
                "buckets and shards, with their balances and credit",
            ),
            Trace::Usage => ("daily usage snapshot", "daily usage snapshots"),
            Trace::Alert => ("alert or copy of one", "alerts and their copies"),
            Trace::Refusals => ("sheet of refusal counts", "sheets of refusal counts"),
            Trace::Marker => (
                "stored answer or lease marker",
                "stored answers and lease markers",
            ),
            Trace::Audit => (
                "audit entry or copy of one",
                "audit entries and their copies",
            ),
            Trace::Other => (
                "other item, such as a signing key",
                "other items, such as signing keys",
            ),
        };
        let what = if *count == 1 { one } else { many };
        format!("{:>11}  {what}", grouped(count))
    };
    items.iter().map(line).collect()
}
