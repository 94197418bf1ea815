use weir_document::Mistakes;
use weir_store::StoreError;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    InvalidPolicy(#[from] Mistakes),
    #[error("the policy is at revision {current}, not the one that this change expects")]
    RevisionMismatch { current: u64 },
    #[error(transparent)]
    Limiter(#[from] weir_limiter::Error),
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::Limiter(error.into())
    }
}
