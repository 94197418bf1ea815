//! The problem for each way in which a change can fail.

use weir_api::{ErrorCode, Mistake};
use weir_control::Error;
use weir_reply::Failure;

pub(super) fn failure(error: Error) -> Failure {
    match error {
        Error::InvalidPolicy(mistakes) => Failure::new(ErrorCode::InvalidPolicy, &mistakes)
            .with_mistakes(mistakes.iter().map(listed).collect()),
        Error::RevisionMismatch { current } => {
            Failure::new(ErrorCode::RevisionMismatch, error).with_revision(current)
        }
        Error::OtherChanges | Error::OtherRecord(_) => {
            Failure::new(ErrorCode::ChangedMeanwhile, error)
        }
        Error::NoEntity(_) => Failure::new(ErrorCode::NotFound, error),
        Error::HasChildren { .. } => Failure::new(ErrorCode::HasChildren, error),
        Error::Limiter(error) => error.into(),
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
