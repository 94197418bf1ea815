//! What is wrong with a document, and where.

use std::{fmt, ops::Deref};

use serde::Serialize;

/// Reading stops reporting after this many.
pub const MAX_MISTAKES: usize = 100;

/// Counted from 1, in characters. The default stands for no position in the text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub line: usize,
    pub column: usize,
}

impl Position {
    pub const START: Self = Self { line: 1, column: 1 };

    /// The position that follows this text.
    pub fn after(text: &str) -> Self {
        let last_line = text.rsplit('\n').next().unwrap_or_default();
        Self {
            line: text.matches('\n').count() + 1,
            column: last_line.chars().count() + 1,
        }
    }

    /// A mistake in the text itself, which has no path yet.
    pub fn mistake(self, message: impl fmt::Display) -> Mistake {
        Mistake {
            line: self.line,
            column: self.column,
            path: String::new(),
            message: message.to_string(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Mistake {
    /// From 1. It is 0 for something outside the text, such as a stored entity.
    pub line: usize,
    pub column: usize,
    /// Such as `resources.chat.limits.tpm.rate`. Empty for the document as a whole.
    pub path: String,
    pub message: String,
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.line > 0 {
            write!(f, "line {}, column {}: ", self.line, self.column)?;
        }
        if !self.path.is_empty() {
            write!(f, "{}: ", self.path)?;
        }
        f.write_str(&self.message)
    }
}

/// From 1 to 100 mistakes, in the order of the text. Displayed one a line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Mistakes(pub(crate) Vec<Mistake>);

impl Mistakes {
    /// Fails if there are any. Each is a path and a message, and [`locate`](crate::locate) can give it a line.
    pub fn check(found: impl IntoIterator<Item = (String, String)>) -> Result<(), Self> {
        let at_path = |(path, message)| Mistake {
            path,
            ..Position::default().mistake(message)
        };
        let mistakes = Vec::from_iter(found.into_iter().take(MAX_MISTAKES).map(at_path));
        if mistakes.is_empty() {
            Ok(())
        } else {
            Err(Self(mistakes))
        }
    }

    /// For text that its author never saw, such as a record with a patch applied.
    pub fn without_lines(mut self) -> Self {
        for mistake in &mut self.0 {
            mistake.line = 0;
            mistake.column = 0;
        }
        self
    }
}

impl From<Mistake> for Mistakes {
    fn from(mistake: Mistake) -> Self {
        Self(vec![mistake])
    }
}

impl Deref for Mistakes {
    type Target = [Mistake];

    fn deref(&self) -> &[Mistake] {
        &self.0
    }
}

impl fmt::Display for Mistakes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &self
                .iter()
                .map(Mistake::to_string)
                .collect::<Vec<_>>()
                .join("\n"),
        )?;
        if self.len() == MAX_MISTAKES {
            write!(f, "\nstopped after {MAX_MISTAKES} mistakes")?;
        }
        Ok(())
    }
}

impl std::error::Error for Mistakes {}
