//! Why an export or an import stops.

use std::io;

use weir_rules::Namespace;
use weir_store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("cannot use a temporary file in {folder:?}: {0}", folder = std::env::temp_dir())]
    Temporary(io::Error),
    #[error("cannot write the export: {0}")]
    Output(io::Error),
    #[error("cannot read the export: {0}")]
    Input(io::Error),
    /// The file is not a whole export that this release can import.
    #[error("{0}")]
    Refused(String),
    #[error("namespace {0} has nothing to export")]
    Empty(Namespace),
    #[error("an apply in namespace {0} has not finished: wait for it, or run it again")]
    Applying(Namespace),
    #[error(
        "each attempt to read namespace {0} met an apply or an erasure: export it when none runs"
    )]
    Unsettled(Namespace),
    #[error(
        "namespace {0} holds an unfinished import: finish that with its own file, or delete the namespace"
    )]
    Importing(Namespace),
    #[error("namespace {0} is being deleted: finish that with `weir namespace delete`")]
    Deleting(Namespace),
    #[error(
        "namespace {0} is in use, since it has {1}: import into another with -n, or delete it first"
    )]
    InUse(Namespace, &'static str),
    #[error(
        "something else changed namespace {0} during the import, which has stopped and overwritten nothing: stop its traffic, delete it, and import again"
    )]
    Disturbed(Namespace),
}
