//! Words with a structure, which a front end lays out as it likes.

use serde::Serialize;

/// A statement, and those that belong under it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Passage {
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<Passage>,
}

impl Passage {
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            details: vec![],
        }
    }

    /// Adds details.
    pub fn with(mut self, details: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        self.details.extend(details.into_iter().map(Into::into));
        self
    }

    /// As plain text, with each level indented by two spaces.
    pub fn lines(&self) -> Vec<String> {
        let details = self.details.iter().flat_map(Self::lines);
        let indented = details.map(|line| format!("  {line}"));
        [self.text.clone()].into_iter().chain(indented).collect()
    }
}

impl From<String> for Passage {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

impl From<&str> for Passage {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}
