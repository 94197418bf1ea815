//! The mistakes and warnings that one reading collects.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fmt;

use crate::mistake::{MAX_MISTAKES, Mistake, Mistakes, Position};

/// Longer than the path of any key that a policy can have. A patch is checked at any depth, where paths get longer.
const MAX_PATH_BYTES: usize = 2500;

/// Collects mistakes while reading goes on.
#[derive(Default)]
pub(crate) struct Diagnostics {
    mistakes: RefCell<Vec<Mistake>>,
    count: Cell<usize>,
    /// Spellings that are valid but may be misread, by path.
    warnings: RefCell<Vec<(String, String)>>,
    /// Where each record stands, for checks that come after the walk and know only paths.
    positions: RefCell<HashMap<String, Position>>,
    keep: KeepPositions,
}

/// Whose positions are kept. They take more memory than the document, so no reading keeps more than it needs.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum KeepPositions {
    #[default]
    None,
    /// For mistakes that concern several levels.
    Records,
    /// For warnings.
    EveryKey,
}

impl Diagnostics {
    pub fn keeping(keep: KeepPositions) -> Self {
        Self {
            keep,
            ..Self::default()
        }
    }

    pub fn add(&self, position: Position, path: &str, message: impl fmt::Display) {
        self.count.set(self.count() + 1);
        if self.is_full() {
            return;
        }
        let new = Mistake {
            path: path[..path.floor_char_boundary(MAX_PATH_BYTES)].into(),
            ..position.mistake(message)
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

    pub fn remember(&self, path: &str, position: Position) {
        if self.keep != KeepPositions::None {
            self.positions.borrow_mut().insert(path.into(), position);
        }
    }

    pub fn remember_key(&self, path: &str, position: Position) {
        if self.keep == KeepPositions::EveryKey {
            self.remember(path, position);
        }
    }

    pub fn warn(&self, path: &str, message: impl fmt::Display) {
        if self.keep == KeepPositions::EveryKey {
            self.warnings
                .borrow_mut()
                .push((path.into(), message.to_string()));
        }
    }

    pub fn take_warnings(&self) -> Vec<(String, String)> {
        self.warnings.take()
    }

    pub fn position_of(&self, path: &str) -> Position {
        self.positions
            .borrow()
            .get(path)
            .copied()
            .unwrap_or_default()
    }

    /// Adds a mistake at the position remembered for a path.
    pub fn add_at(&self, path: &str, message: impl fmt::Display) {
        self.add(self.position_of(path), path, message);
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
