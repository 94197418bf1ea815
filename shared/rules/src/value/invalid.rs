/// Why a value was not accepted, in words for whoever wrote it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

impl Invalid {
    /// Quotes the offending text, escaped and cut short, ahead of what is wrong with it.
    pub fn value(text: &str, problem: impl std::fmt::Display) -> Self {
        let shown: String = text.chars().take(80).collect();
        let more = if shown.len() < text.len() { "..." } else { "" };
        Self(format!("{shown:?}{more} {problem}"))
    }
}

pub(crate) fn require(holds: bool, otherwise: impl ToString) -> Result<(), Invalid> {
    if holds {
        Ok(())
    } else {
        Err(Invalid(otherwise.to_string()))
    }
}
