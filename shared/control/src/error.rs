//! Why a change was not made.

use weir_document::Mistakes;
use weir_rules::{Id, Invalid};
use weir_store::StoreError;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    InvalidPolicy(#[from] Mistakes),
    #[error("the policy is at revision {current}, not the one that this change expects")]
    RevisionMismatch { current: u64 },
    #[error("the changes are no longer those that the dry run listed: look at them again")]
    OtherChanges,
    #[error("the record of entity {0:?} is not as this change expects: read it again")]
    OtherRecord(Id),
    #[error("entity {0:?} has no record")]
    NoEntity(Id),
    #[error("{parent:?} is the parent of {child:?}: move or delete its children first")]
    HasChildren { parent: Id, child: Id },
    #[error(transparent)]
    Limiter(#[from] weir_limiter::Error),
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::Limiter(error.into())
    }
}

impl From<Invalid> for Error {
    fn from(invalid: Invalid) -> Self {
        Self::Limiter(invalid.into())
    }
}
