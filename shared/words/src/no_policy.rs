//! The warning for a change in a namespace that has no policy, which was probably mistyped.

use weir_rules::Namespace;

/// `on_default_limit` if the deployment's default limit stands in for a policy, which is a fair way to run.
/// `others` have policies, and may be none for a caller who may not list them.
pub fn no_policy_warning(
    namespace: &Namespace,
    on_default_limit: bool,
    others: &[Namespace],
) -> String {
    let warning = if on_default_limit {
        format!(
            "note: namespace {namespace:?} runs on the default limit, with no policy of its own."
        )
    } else {
        format!("warning: namespace {namespace:?} has no policy.")
    };
    let distance = |other: &&Namespace| strsim::damerau_levenshtein(namespace, other);
    match others.iter().min_by_key(distance) {
        Some(nearest) => format!("{warning} The nearest that has one is {nearest:?}."),
        None => warning,
    }
}
