//! What is wrong with a document, and where.

use std::cell::{Cell, RefCell};
use std::{collections::HashMap, fmt, ops::Deref};

use serde::Serialize;

/// Reading stops reporting after this many.
pub const MAX_MISTAKES: usize = 100;

/// Longer than the path of any key that a policy can have. A patch is checked at any depth, where paths get longer.
const MAX_PATH_BYTES: usize = 2500;

/// Counted from 1, in characters. The default stands for no place in the text.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Place {
    pub line: usize,
    pub column: usize,
}

impl Place {
    pub const START: Self = Self { line: 1, column: 1 };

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
pub struct Mistakes(Vec<Mistake>);

impl Mistakes {
    /// For text that its author never saw, such as a record with a patch applied.
    pub fn without_lines(mut self) -> Self {
        self.0
            .iter_mut()
            .for_each(|mistake| (mistake.line, mistake.column) = (0, 0));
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

/// Collects mistakes while reading goes on.
#[derive(Default)]
pub(crate) struct Report {
    mistakes: RefCell<Vec<Mistake>>,
    count: Cell<usize>,
    /// Spellings that are valid but may be misread, by path. They become warnings.
    doubts: RefCell<Vec<(String, String)>>,
    /// Where each record stands, for checks that come after the walk and know only paths.
    places: RefCell<HashMap<String, Place>>,
    placing: Placing,
}

/// Whose places are remembered. They take more memory than the document, so no reading keeps more than it needs.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Placing {
    #[default]
    Nothing,
    /// For mistakes that concern several levels.
    Records,
    /// For warnings.
    EveryKey,
}

impl Report {
    pub fn placing(placing: Placing) -> Self {
        Self {
            placing,
            ..Self::default()
        }
    }

    pub fn add(&self, place: Place, path: &str, message: impl fmt::Display) {
        self.count.set(self.count() + 1);
        if self.is_full() {
            return;
        }
        let new = Mistake {
            path: path[..path.floor_char_boundary(MAX_PATH_BYTES)].into(),
            ..place.mistake(message)
        };
        // A mistake under an anchor is met again at every alias.
        let same = |old: &Mistake| {
            (old.line, old.column, &old.message) == (new.line, new.column, &new.message)
        };
        let mut mistakes = self.mistakes.borrow_mut();
        if new.line == 0 || !mistakes.iter().any(same) {
            mistakes.push(new);
        }
    }

    pub fn remember(&self, path: &str, place: Place) {
        if self.placing != Placing::Nothing {
            self.places.borrow_mut().insert(path.into(), place);
        }
    }

    pub fn remember_key(&self, path: &str, place: Place) {
        if self.placing == Placing::EveryKey {
            self.remember(path, place);
        }
    }

    pub fn doubt(&self, path: &str, message: impl fmt::Display) {
        if self.placing == Placing::EveryKey {
            self.doubts
                .borrow_mut()
                .push((path.into(), message.to_string()));
        }
    }

    pub fn take_doubts(&self) -> Vec<(String, String)> {
        self.doubts.take()
    }

    pub fn place_of(&self, path: &str) -> Place {
        self.places.borrow().get(path).copied().unwrap_or_default()
    }

    /// Adds a mistake at the place remembered for a path.
    pub fn add_at(&self, path: &str, message: impl fmt::Display) {
        self.add(self.place_of(path), path, message);
    }

    /// How many mistakes were met, kept or not.
    pub fn count(&self) -> usize {
        self.count.get()
    }

    pub fn is_full(&self) -> bool {
        self.mistakes.borrow().len() >= MAX_MISTAKES
    }

    pub fn finish<T>(&self, value: T) -> Result<T, Mistakes> {
        let mut mistakes = self.mistakes.take();
        mistakes.sort_by_key(|mistake| (mistake.line, mistake.column));
        if mistakes.is_empty() {
            Ok(value)
        } else {
            Err(Mistakes(mistakes))
        }
    }
}
