//! `/policy`. The policy itself is a [`Document`](weir_rules::Document).

use serde::{Deserialize, Serialize};

use super::Change;
use crate::is_default;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct GetPolicyQuery {
    /// Gives this revision as it was applied. Without it, the one in force comes with its entities as they now stand.
    #[serde(skip_serializing_if = "is_default")]
    pub revision: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct PutPolicyQuery {
    /// Lists the changes and applies none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dry_run: bool,
    /// Removes the entities that an earlier document declared and this one omits.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prune: bool,
    /// A dry run's `changes_digest`. Applies only if the changes are still exactly those.
    #[serde(skip_serializing_if = "is_default")]
    pub if_changes: Option<String>,
}

/// What an apply changed, or would change.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct PutPolicyReply {
    /// The revision that holds the document. After a dry run, the one still in force.
    pub revision: u64,
    pub dry_run: bool,
    /// Counts every change, listed or not.
    // The first release gives none.
    #[serde(default)]
    pub change_count: usize,
    /// The first changes, as many as keep the reply within 4 MiB.
    pub changes: Vec<Change>,
    /// Counts the changes that overwrite an edit made through `/entity`, listed or not.
    // The first release gives neither this nor the digest.
    #[serde(default)]
    pub overwrite_count: usize,
    /// Stands for all the changes, in `if_changes`.
    #[serde(skip_serializing_if = "is_default")]
    pub changes_digest: Option<String>,
    /// What the changes do to balances that may surprise.
    // The first release gives none.
    #[serde(default)]
    pub warnings: Vec<PolicyWarning>,
}

/// A limit that will start full, that becomes enforced while it may be in debt, or that is removed with its credit.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct PolicyWarning {
    /// Where the limit stands or stood, such as `resources.chat.limits.tpm`. Empty for the document as a whole.
    pub path: String,
    pub message: String,
}

impl PutPolicyReply {
    /// How many changes there are. A server that gives no `change_count` lists them all.
    pub fn count(&self) -> usize {
        self.change_count.max(self.changes.len())
    }
}
