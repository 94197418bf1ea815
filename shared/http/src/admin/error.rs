//! The problem for each way in which a change can fail.

use weir_api::{ErrorCode, Mistake};
use weir_control::Error;

use crate::reply::Failure;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::InvalidPolicy(mistakes) => Self::new(ErrorCode::InvalidPolicy, &mistakes)
                .with_mistakes(mistakes.iter().map(listed).collect()),
            Error::RevisionMismatch { current } => {
                Self::new(ErrorCode::RevisionMismatch, error).with_revision(current)
            }
            Error::OtherChanges | Error::OtherRecord(_) => {
                Self::new(ErrorCode::ChangedMeanwhile, error)
            }
            Error::NoEntity(_) => Self::new(ErrorCode::NotFound, error),
            Error::HasChildren { .. } => Self::new(ErrorCode::HasChildren, error),
            Error::Limiter(error) => error.into(),
        }
    }
}

fn listed(mistake: &weir_document::Mistake) -> Mistake {
    Mistake {
        line: mistake.line,
        column: mistake.column,
        path: mistake.path.clone(),
        message: mistake.message.clone(),
    }
}
